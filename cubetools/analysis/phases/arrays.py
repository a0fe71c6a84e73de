"""Array types and small operations that the steps share."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cubetools.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Span: TypeAlias = tuple[int, int]
"""A start, and an end that is not included."""

_MAD_TO_SIGMA = 1.4826
MOST = 0.7
# Steps of the golden ratio fall in step with no period.
_SAMPLE = np.arange(1024) * 0.6180339887498949 % 1


def as_signal(values: ArrayLike) -> Floats:
    signal = np.asarray(values, dtype=np.float64)
    if signal.ndim != 1:
        raise InputError(f"A signal has one dimension, not {signal.ndim}.")
    if not np.isfinite(signal).all():
        raise InputError("The signal holds NaN or infinity. Fill those samples or cut them off.")
    return signal


def runs(flags: Flags) -> list[Span]:
    """The stretches in which `flags` is true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def between(spans: list[Span], start: int, end: int) -> list[Span]:
    """What sorted spans leave free from `start` to `end`."""
    starts = [start, *(max(span[1], start) for span in spans)]
    ends = [*(min(span[0], end) for span in spans), end]
    return [(low, high) for low, high in zip(starts, ends, strict=True) if low < high]


def running_total(values: ArrayLike) -> Floats:
    """Sums along the first axis, from a leading zero: total[b] - total[a] is a slice's sum."""
    rows = np.asarray(values)
    total = np.zeros((len(rows) + 1, *rows.shape[1:]))
    np.cumsum(rows, axis=0, dtype=np.float64, out=total[1:])
    return total


def moving_mean(signal: Floats, width: int) -> Floats:
    """The mean of the `width` samples around each, and of fewer near the ends."""
    total = running_total(signal)
    first = np.arange(len(signal)) - width // 2
    low, high = np.maximum(first, 0), np.minimum(first + width, len(signal))
    mean: Floats = (total[high] - total[low]) / (high - low)
    return mean


def local_median(values: Floats, width: int) -> Floats:
    """A level that follows drift and ignores outliers: the medians of blocks, joined by lines."""
    blocks = len(values) // width
    if blocks < 2:
        return np.full(len(values), np.median(values))
    medians = np.sort(values[: blocks * width].reshape(blocks, width))[:, width // 2]
    return np.interp(np.arange(len(values)), np.arange(blocks) * width + width // 2, medians)


def robust_sigma(deviations: Floats) -> float:
    """The standard deviation of values around zero, as it would be without their outliers."""
    return _MAD_TO_SIGMA * float(np.median(np.abs(deviations)))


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
