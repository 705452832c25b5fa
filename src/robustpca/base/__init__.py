"""What every layer shares: errors, compiled kernels, threads."""
