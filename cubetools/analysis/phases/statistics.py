"""Statistics of iterations that neither outliers nor drift upset."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Floats, Ints

MOST = 0.7
FEWEST_ROBUST = 8
"""One in so many values may be an outlier. Among fewer, none can be told."""
_MAD_TO_SIGMA = 1.4826
# Steps of the golden ratio fall in step with no period.
_SAMPLE = np.arange(1024) * 0.6180339887498949 % 1
DRIFT_WINDOW = 16
# What is left of a normal distribution's deviation when its largest eighth is dropped.
_TRIMMED = 0.76
_MOST_SAMPLES = 8192
# Of unrelated durations, six are this well ordered once in 360 times, and seven as rarely.
_FEWEST_GRADUAL = 6
_ORDERED = 0.95
_MOST_RANKED = 256


def usual(values: Ints | Floats) -> float:
    """The median of a sample. It is one of the values, and the commonest if most are equal."""
    if len(values) > 2 * len(_SAMPLE):
        values = values[(_SAMPLE * len(values)).astype(np.int64)]
    median: float = np.sort(values)[(len(values) - 1) // 2].item()
    return median


def quartile_dispersion(values: Ints) -> float:
    low, high = np.quantile(values, [0.25, 0.75])
    return float((high - low) / max(high + low, 1))


def mostly_equal(values: Ints) -> bool:
    return bool(np.mean(values == usual(values)) >= MOST)


def robust_sigma(deviations: Floats) -> float:
    """The standard deviation of values around zero, as it would be without their outliers."""
    return _MAD_TO_SIGMA * float(np.median(np.abs(deviations)))


def logarithm(durations: Ints | Floats) -> Floats:
    logs: Floats = np.maximum(durations, 1, dtype=np.float64)
    return np.log(logs, out=logs)


def deviations(logs: Floats) -> Floats:
    """How far each lies from its neighbours' level. Drift is no deviation."""
    if FEWEST_ROBUST <= len(logs) < 2 * DRIFT_WINDOW:
        return logs - _local_median(logs, len(logs) // 2)
    return logs - _local_median(logs, DRIFT_WINDOW)


def scatter(logs: Floats) -> float:
    """How much durations vary, given their logarithms, apart from drift and outliers."""
    if len(logs) < FEWEST_ROBUST:
        return float(np.std(logs, ddof=1)) if len(logs) > 1 else math.inf
    squares = np.sort(deviations(middle_part(logs)) ** 2)
    trimmed = squares[: len(squares) - len(squares) // FEWEST_ROBUST].mean() / _TRIMMED**2
    return math.sqrt(min(trimmed, squares.mean()))


def is_gradual(durations: Ints | Floats) -> bool:
    """Whether they keep shrinking or growing, as the steps of a factorisation do."""
    if len(durations) < _FEWEST_GRADUAL:
        return False
    ranks = np.argsort(np.argsort(durations[:: len(durations) // _MOST_RANKED + 1]))
    is_ordered = abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= _ORDERED
    return bool(is_ordered and durations.max() >= 2 * durations.min())


def middle_part(values: NDArray[Any]) -> NDArray[Any]:
    skipped = max(len(values) - _MOST_SAMPLES, 0) // 2
    return values[skipped : skipped + _MOST_SAMPLES]


def _local_median(values: Floats, width: int) -> Floats:
    """A level that follows drift and ignores outliers: the medians of blocks, joined by lines."""
    blocks = len(values) // width
    if blocks < 2:
        return np.full(len(values), np.median(values))
    medians = np.sort(values[: blocks * width].reshape(blocks, width))[:, width // 2]
    return np.interp(np.arange(len(values)), np.arange(blocks) * width + width // 2, medians)
