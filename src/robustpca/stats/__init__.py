"""What several packages share: medians, the description of a column, idle rows, linear algebra."""
