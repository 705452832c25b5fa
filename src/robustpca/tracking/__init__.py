"""Objects in a recording's foreground, linked over time. Start at `tracker.py`."""
