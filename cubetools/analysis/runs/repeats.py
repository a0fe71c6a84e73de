"""Repeated runs: their median and their noise. One disturbed run moves neither."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubetools.arrays import Floats, Ints

_SIGMAS_PER_MEDIAN_DEVIATION = 1.4826
_ERROR_OF_A_MEDIAN = math.sqrt(math.pi / 2)
_STANDARD_ERRORS = 3
_OUTLIER = 6
"""A run counts as at most this many typical deviations away from the median."""


def middle(times: Sequence[float] | Floats) -> Ints:
    """The position of the median run or, faster first, of the two in the middle."""
    return np.argsort(times, kind="stable")[(len(times) - 1) // 2 : len(times) // 2 + 1]


def gate_noise(base: Floats, other: Floats) -> Floats:
    """The largest difference that the scatter explains, for each column. NaN without repeats.

    Each side has a row for each run. A single run is taken to scatter like the other side's.
    It is wider than `ratio_noise`, with which three repeats would too often fail a CI gate.
    """
    if len(base) == len(other) == 1:
        return np.full(base.shape[1:], np.nan)
    ours = _variance(base if len(base) > 1 else other)
    theirs = _variance(other if len(other) > 1 else base)
    return _STANDARD_ERRORS * np.sqrt(ours / len(base) + theirs / len(other))


def _median(runs: Floats) -> Floats:
    # np.median imports numpy.ma, which takes longer than a small study does.
    ordered = np.sort(runs, axis=0)
    return np.asarray((ordered[(len(runs) - 1) // 2] + ordered[len(runs) // 2]) / 2)


def _variance(runs: Floats) -> Floats:
    deviations = np.sort(np.abs(runs - _median(runs)), axis=0)
    clipped = np.minimum(deviations, _OUTLIER * deviations[len(runs) // 2])
    return np.asarray((clipped**2).sum(axis=0) / (len(runs) - 1))


@dataclass(frozen=True)
class Repeats:
    times_s: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.times_s)

    @cached_property
    def median_s(self) -> float:
        return float(_median(np.array(self.times_s)))

    @cached_property
    def spread(self) -> float | None:
        """A standard deviation from the median absolute one, as a fraction of the median."""
        deviation = float(_median(np.abs(np.array(self.times_s) - self.median_s)))
        return _SIGMAS_PER_MEDIAN_DEVIATION * deviation / self.median_s if len(self) > 1 else None

    @property
    def error(self) -> float | None:
        """The standard error of the median, as a fraction of it."""
        spread = self.spread
        return None if spread is None else _ERROR_OF_A_MEDIAN * spread / math.sqrt(len(self))


def ratio_noise(one: Repeats, other: Repeats) -> float | None:
    """Two standard errors of the ratio of two medians, as a fraction of that ratio."""
    first, second = one.error, other.error
    return None if first is None or second is None else 2 * math.hypot(first, second)
