"""The solver's tuned numbers. The line kernels keep their own, as numba's cache needs."""

# --- Samples and cores
# A sample of rows has at least this many cells, and twice the rows of a core.
SAMPLE_CELLS = 2**17
# The sides of the consensus solver's cores: each has some ten times the cells, up to rank 160.
CORE_GROWTH, LARGEST_CORE, MOST_CORES = 3.25, 1024, 4
# A core has room for one component for every so many cells of its shorter side.
CELLS_A_COMPONENT = 6
# The factor model's core has at least this many columns, and at most this many rows.
NOISY_COLUMNS, NOISY_ROWS = 512, 2048
# Loadings from this many rows for each column add under 6% to the error, and need no polish.
ROWS_A_COLUMN = 8
# A sample keeps this many idle rows for each working one: enough to lie in the fit.
IDLE_SHARE = 0.2
# The most rows of each kind that a pass names: enough to join a core.
NAMED_ROWS = 128

# --- Consensus
# Agreement "to rounding", relative to a line's size: well above the error of a fit in each type.
ROUNDING_64, ROUNDING_32 = 1e-9, 3e-6
# A descent assumes that this share of a line is clean; and next, if most cells look like errors.
USUAL_CLEAN_SHARE, MINORITY_SHARES = 0.4, (0.2, 0.11)
# Multiplications that one line's search may spend: about 2 ms where success is certain to show,
# and 50 µs in a first try.
THOROUGH_EFFORT, QUICK_EFFORT = 4e6, 1e5
# With 30% errors a fit of rank 50 still succeeds on this many entries for each coefficient.
ENTRIES_A_COEFFICIENT = 7
# In a core of so few cells, the spectrum cannot tell several equal components from noise.
TINY_CORE = 2000
# A component must beat the largest singular value that noise would give by this factor.
MARGIN = 1.15
# The data is exact if a consensus identifies these shares of the columns that vary and of the rows.
# With less, some columns are only derived from others.
EXACT_COLUMNS, EXACT_ROWS = 0.85, 0.7

# --- Verdicts
# A fit is confirmed when this many cells agree for each of its parameters: with noise, and exactly.
SURPLUS, EXACT_SURPLUS = 1.3, 1.1
# A noisy fit that rejects this share of the rows, or of the other rows' cells, is unreliable.
MOST_REJECTED = 1 / 3
