"""Recordings: a low-rank background, a model of its noise, and a mask of what moves."""
