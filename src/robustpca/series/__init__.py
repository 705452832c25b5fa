"""Rows in time. A reading is replaced only if no real process explains it; the rest is reported.

Start at `review.py`. Throughout, the rows are in order, `times` count the usual step between them,
and a log is held as (columns, rows), so that each series is contiguous.
"""
