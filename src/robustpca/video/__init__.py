"""Recordings: background, noise model and mask."""
