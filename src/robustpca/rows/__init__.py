"""Bad rows: robust location and scatter, and PCA on the clean rows."""
