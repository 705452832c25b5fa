"""Robust statistics, and the factor model that matrices, tables and recordings share."""
