"""Low rank + sparse with no noise: solve a sampled core by consensus. Start at `learn.py`."""
