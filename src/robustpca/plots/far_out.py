"""Tell the outliers that chance cannot explain from those near the cut-off."""

# A row is far out from this multiple of the cut-off: chance never takes one there.
FAR_OUT = 3
