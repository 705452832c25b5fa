"""Reproduce both papers, and write the figures and tables of docs/papers.md."""
