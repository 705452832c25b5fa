"""Bad cells: split a matrix into a low-rank part and sparse errors."""
