"""The default method's tuned numbers. The figures are from `benchmarks.labelled`."""

# The share of clean rows that the paper's reweighting steps leave out.
USUAL_LEVEL = 0.025

# --- Samples
# A sample has this many rows, or this many for each column: a cluster of 1% is then well seen.
ROWS, ROWS_PER_COLUMN = 2500, 20
# The wide search is cubic in its rows; and its sample stays under 160 MB, unless that leaves too
# few rows to search.
WIDE_ROWS, MOST_CELLS, FEWEST_ROWS = 320, 20_000_000, 100
# A table is wide with fewer rows for each column than this, or with more columns than this: half
# the rows then say too little about a covariance matrix, or it takes more than seconds.
FEWEST_ROWS_PER_COLUMN, MOST_SEARCHED_COLUMNS = 3, 300
# Each pass over all rows removes about nine tenths of what the sample's chance did to the fit.
REFITS = 2

# --- Columns
# A column is discrete once this share of its cells hold one value: a five-point scale's share.
TIED_SHARE = 0.2
# A constant column may wander by this share of its value: more than single precision's rounding.
WANDER = 1e-6

# --- P-values past the cut-off
# A column is skewed from this many standard errors. Its tail starts this many spreads out.
CLEAR_SKEW, TAIL_START = 3, 2
# The far tail is fitted to this share of the rows, or this many. The largest few are censored.
FAR_SHARE, FAR_ROWS, CENSORED = 0.03, 12, 2
# Those rows allow a law within this log-likelihood of the best: the second, with skewed columns.
FAR_DOUBT = (2.0, 1.0)
# This ratio of squared distances is a leap in any tail.
WIDEST_LEAP = 25

# --- The search
# Readmission settles within ten steps on normal data. With long tails it goes on for good.
MOST_STEPS, MOST_CLUSTERS = 15, 5
# Under this many rows a column, concentration finds thin subsets of clean rows by chance, and the
# rows that it left out are tried again at this level, shared among them.
FEW_ROWS, RETRIAL_LEVEL = 12, 0.01
# A fit that leaves out this share of the rows may be a cluster's.
CROWDED_OUT = 0.2

# --- Gaps and tails
# A gap is a stretch with this many times fewer rows than one as long beyond it.
VALLEY = 5
# A shallower one must be this many Poisson deviations deep. Both are sought among the complete
# rows, if those are over this share.
VALLEY_DEVIATIONS, COMPLETE_SHARE = 3, 0.25
# Far rows are the cloud's edge if a tenth of them lie within this share of their median distance.
# The gap before rows apart is at this share of the nearest ones' squared distance.
EDGE, INTO_GAP = 1 / 3, 0.7
# Valleys are sought among the distances' logarithms, in windows that reach this far.
VALLEY_REACHES = (0.15, 0.35)
# Rows lie to one side of the cloud if their directions' mean has this squared length.
ONE_SIDED = 0.05
# A group on one side must be 1 + its share × this as far out as the other rows' tails: the second
# figure if those are long, unless the valley is empty and the group under this share of the rows.
CLEARANCES, LARGE_GROUP = (1.2, 12.0), 1 / 3
# More rows than this share are no outliers, but the other half of the data: a machine at rest.
LARGEST_GROUP = 0.43
# Fewer idle rows are ordinary too, if a twentieth of the others come this much nearer than most.
ADJOINING = 0.25
# Tails are long if a normal fit leaves out more than this share, not counting rows across a gap.
# Where a column is skewed, the second share needs no allowance for chance.
LONG_TAILS, SKEWED_TAILS = 0.05, 0.04
# The rows that fit have no skew under this many standard errors. It takes this many rows to tell
# that from a lognormal column's.
NO_SKEW, ROWS_FOR_SKEW = 2, 300
# The fit to long tails is a Student-t with these degrees of freedom, to this share of the rows.
TAIL_FREEDOM, TAIL_CORE, TAIL_STEPS = 3.0, 0.85, 6
# The cut-off at the usual level lies this many deviations out among the distances' logarithms,
# and past their 85% quantile by at most this many times the way from the 70% one.
LOG_REACH, MOST_REACH = 2.0, 3
# Where a column is skewed, it lies past the 90% quantile by this much of the way from the 70% one.
# That takes this many rows: in fewer, a handful of errors reach that quantile.
PAST_DECILE, ROWS_FOR_DECILE = 0.55, 200
# Where the far rows lie to one side, the deviation is at least this much of the way from the median
# to the 85% quantile.
UPPER_SPREAD = 0.62
# In no direction may over a tenth of the rows lie further than this many deviations from the fit.
WIDEST_DECILE = 3.0
# The components rest on the rows that long tails make likelier than this. At the usual level, the
# mean angle to the untouched components of real matrices is twice as large.
BEYOND_TAILS = 5e-4
# A wide table's tail has a degree of freedom for so many rows, within these bounds: distances from
# a few axes are not well known. With 8, two sound rows of the 39 of octane are clear outliers.
ROWS_A_FREEDOM, WIDE_FREEDOM = 12, (3, 8)
# A group has at least this many rows, and this share of all.
SMALLEST_GROUP, SMALLEST_GROUP_SHARE = 5, 0.01
# Its rows' directions have this cosine or more, and its gap lies past this much of the way.
ALIKE, WAY = 0.49, 0.2
# Its radius is this many of its rows' median distances, plus this share of its own from the centre.
GROUP_WIDTH, GROUP_MARGIN = 1.5, 0.25
