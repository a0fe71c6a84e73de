"""Every threshold of `phases`, with its reason. Those in the first group decide the structure."""

# The order of calls

ALIKE = 2 / 3
"""Two stretches are alike if they share this much. A call that differs takes a name and a place
to describe, twice what it takes to write out, so this is where a loop starts to save."""
FEWEST_INEXACT = 4
"""Fewer iterations than this must repeat exactly: in any long sequence, three stretches agree."""
BEYOND_CHANCE = 8
"""So many iterations are a loop wherever they lie, and one of them can be told as an outlier."""
FEWEST_STEPS = 5
"""What comes more often than every fifth time belongs to the step, and between lie sweeps or
stages. Likewise, a sweep calls fewer functions than this."""

# Weighing the loops

CONVINCING_BITS = 15
"""A loop that saves less can be unrelated blocks that end alike, so its times must agree.
Two iterations need twice as much, since programs often run their set-up twice."""
SCATTER_AN_ITERATION = 0.04
MOST_SCATTER = 0.2
"""How far those times may scatter: less the fewer they are, as few agree by chance."""
GRADUAL = 0.95
"""The rank correlation of a trend. Six unrelated durations reach it once in 360 times."""
FEWEST_INNER = 3
"""Inside an iteration, two calls in a row are mostly the two sides of an exchange."""
SHORTEST_LOOP = 1 / 1000
"""Of the run or the outer iteration. It also bounds the loops that are measured and listed."""
WITHOUT_MESSAGES = 0.1
"""What a loop without MPI counts towards being the main one. Beside others, it is mostly set-up."""
MINOR = 0.05
"""A share that users would not act on: of short loops together, of a loss, of a window's error."""
NEGLIGIBLE = 0.01
"""A share of some time that changes no answer."""

# Signals

FEWEST_PERIODS = 4
"""The autocorrelation needs so many to show a peak and its harmonics."""
FEWEST_SAMPLES = 8
"""A period of fewer samples may be a faint beat of something faster."""
COMPETING = 0.9
"""Casas's: a maximum this near the highest competes with it. Also a correlation beyond doubt."""
SAME_PERIOD = 0.1
"""Periods this near are the same. Iterations drift by about as much."""
OUTLIERS = 0.02
"""The share of samples that is clipped at either end, so that no spike outweighs the pattern."""
WEAKEST_PEAK = 0.3
"""The variance, apart from white noise, that a period must explain. Also a poor fit."""
STANDARD_ERRORS = 6.0
"""How far above chance a peak must stand. Thousands of lags are tried, in many regions."""
REACH = 0.3
"""How far from a period on the next iteration is sought. Half would reach the wrong one."""
MOST_MISSES = 3
"""So many iterations that fit nothing end a loop. A perturbation spoils one or two."""
STRONG_DETAIL = 0.2
"""Of the largest wavelet details. Spectral's cut-off comes to about the same."""
ABOVE_NOISE = 4.5
"""Standard deviations, for a wavelet detail or a slow iteration. Noise gives 1 in 100,000."""
WIDEST_GAP, SHORTEST_REGION = 6, 16
"""In wavelet coefficients: the gap between two edges of a period, and a few periods."""

# Perturbations

DIAMETER = 1 / 1000
"""Casas's: the share of a run below which a perturbation, or a gap between two, does not count."""
TIME_SLICE_S = 1e-3
"""A scheduler takes the processor away for at least this long. Most system calls are shorter."""
PREEMPTED = 0.5
"""Of the usual cycle rate. Frequency scaling does not go so low under load."""
STALL_OVER_FLIGHT = 20
"""A stall lasts so many times a message's mean flight, which large messages alone do not."""

# Findings

MOST_DESCRIBED = 3
"""So many loops, and so many losses, get a finding or a figure."""
IMBALANCED = 1.1
"""The most work over the mean. Noise alone gives a few percent."""
SLOW = 1.25
"""An iteration's length over its neighbours'. Caches and the clock rate explain less."""
NEIGHBOURS = 16
"""The iterations that set the usual length. They outvote outliers, and still follow drift."""
WIDEST_WINDOW = 1 / 8
"""Of a loop. A window is not widened beyond it for its length's sake: a cut would save little."""
LONG_ITERATION = 1_000_000
"""Events. A window starts from one such iteration and not three, which a viewer could not open."""
