"""What several packages share: medians, spreads, rounding, columns' units, linear algebra."""
