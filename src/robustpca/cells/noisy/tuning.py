"""The tuned numbers for matrices. The figures are from `benchmarks.matrices`."""

# No column's noise is under this share of its unit: its square must stay clear of rounding.
LEAST_NOISE = 1e-8

# A fit leaves a cell out past a cut on its squared deviations. The cut is twice the log odds
# against an error, but at least this much...
LEAST_CUT = 6.0
# ...and rises by this for each factor e by which its prediction narrows the variance. Bayes' rule
# gives 1 for normal noise; real noise has longer tails (F 0.92 with 1, 0.94 with 4).
CUT_SLOPE = 4.0
# It stops at 3.5 deviations for normal noise, at 4 if errors are rare, and at up to 8 as the
# noise's kurtosis grows.
USUAL_CUT, NORMAL_CUT, MOST_CUT, CUT_PER_KURTOSIS = 12.25, 16.0, 64.0, 40.0

# The degrees of freedom of the prior on a row's scale lie in this range.
FREEDOM = (3.0, 30.0)
# A row is outlying if its noise's variance is this many times the usual one, and this many
# deviations out among the rows' logarithms.
LEAST_OUTLYING, OUTLYING_DEVIATIONS = 9.0, 4.0
# But it is only bright if its noise, for its scores, has under this share of the usual variance.
BRIGHT = 0.03

# A component must pass the largest singular value of noise by this much: 3 of that value's own
# deviations (Tracy and Widom).
EDGE_MARGIN = 1.0
# Past this rank, a component must be this many times the edge. Fading real spectra gain 0.002 of a
# deviation in repairs from rank 20 to 30, at twice the time.
MODEST_RANK, CLEAR_EDGES = 20, 1.35

# Noise may hide dense errors if it is over this share of the unit, and its 35% quantile is under
# this share of its 85% one. That is 0.315 for normal noise, and 0.18 to 0.29 with such errors.
LOUD, PEAKED = 0.12, 0.3
# A fit without those errors is kept if its noise is under this share of the first fit's.
ANNEALED = 0.4

# Noise is even, as a camera's is, within this share. Then a fit with half the components wins
# if it keeps that share of the cells that agree with the other.
EVEN_NOISE, SIMPLER_KEEPS = 0.2, 0.8

# A block of errors is flat if its heights spread by under this share, along its rows and columns.
FLAT = 0.1
# A column's ties have set its noise if the fit leaves out this share of its other cells.
CROWDED_OUT = 0.15

# A stage ends when a round lowers the noise by less than this factor.
SETTLED = 0.93
MOST_ROUNDS, MOST_STAGES = 40, 8
# A row's cells settle in 2 to 5 steps. In a few rows they never do.
ROW_STEPS = 12
# A row that fits nowhere is tried again from this many random subsets of its cells.
RESTARTS = 6
# Under this leverage, a cell's is taken from that in a complete row: the same F, and at
# rank 50 half the time.
HEAVY_LEVERAGE = 0.15

# From this rank, with this many cells for each score, steps that rows share are the quicker start.
# They end when a row's residuals fall by less than the third figure.
HIGH_RANK, CELLS_A_SCORE, STALLED, MOST_DESCENTS = 24, 6, 0.97, 30
# A matrix of this many cells gets its first rounds by such steps too, at a high rank or where the
# new components pass the noise this many times.
MANY_CELLS, WARM_CLEARANCE = 50_000, 1.5

# A polishing pass assumes at least this clean share, as a smaller one could overshoot.
SAFE_SHARE, MOST_POLISHES = 0.6, 7

# The curvature has at most this many centroids, each for so many rows; its bandwidth, in mean
# squared distances to them; and its ridge. Its folds hold this many columns in all.
CENTROIDS, ROWS_A_CENTROID, BANDWIDTH, RIDGE, HIDDEN_COLUMNS = 80, 7, 0.4, 1.5, 80

# --- The evidence for a repair
# Errors are gross from this many units of their column. Smaller ones have this density for each
# factor e in size, down to this many widths of the noise.
GROSS, SMALL_ERRORS, SMALLEST = 2.25, 0.02, 5
# That unit is at most this many of the deviations that the fit gives the column.
WIDEST_UNIT = 1.25
# Where errors are common, to miss one costs more than to replace a good cell: the odds grow by
# their share times this (repair error 0.348 without, 0.339 with).
COST_OF_A_MISS = 70
# The noise's tails are judged by the residuals within this many widths, in so many rounds of EM.
INNER, MIXTURE_ROUNDS = 4.5, 4
# Errors show themselves if this share of the far cells lie where no long tail reaches.
SURE_ERRORS = 0.15
# No tail is trusted past this many widths.
FARTHEST_NOISE = 30
# With more degrees of freedom than this, noise is normal.
NORMAL_FREEDOM = 25
# A column is clearly skewed from this many standard errors; among thousands, from the second.
CLEAR_SKEW, WIDE_SKEW = 2, 4
# A log scale is tried at these shares of its rate.
BENDS = (1, 0.2)
# A prediction is loose if its noise is over this share of the column's unit; or over the second, if
# most columns have a mass.
LOOSE = (0.2, 0.05)
