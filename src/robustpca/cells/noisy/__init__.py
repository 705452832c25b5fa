"""Low rank + sparse + noise: the robust factor model. Start at `learn.py`."""
