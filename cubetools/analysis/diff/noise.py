"""Values in both sides' runs, and whether their difference stands out from the noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubetools.arrays import Floats, Ints, Mask

_STANDARD_ERRORS = 3
_OUTLIER = 6
"""A run counts as at most this many typical deviations away from the median."""


@dataclass(frozen=True, eq=False)
class Change:
    """Each array has one entry for each item that was compared."""

    base: Floats
    other: Floats
    noise: Floats
    """The largest difference that the repeats' scatter explains. NaN without repeats."""

    @cached_property
    def delta(self) -> Floats:
        return self.other - self.base

    @property
    def relative(self) -> Floats:
        return self.delta / np.where(self.base > 0, self.base, np.nan)

    @property
    def is_noise(self) -> Mask:
        return np.abs(self.delta) <= self.noise

    @property
    def significant(self) -> list[bool | None]:
        """None where there are no repeats to tell."""
        known = ~np.isnan(self.noise + self.delta)
        verdicts: list[bool | None] = np.where(known, ~self.is_noise, np.array(None)).tolist()
        return verdicts

    def __getitem__(self, items: Ints) -> Change:
        return Change(self.base[items], self.other[items], self.noise[items])


@dataclass(frozen=True, eq=False)
class Repeats:
    """Values come from each side's run of median wall time, so that they still add up."""

    base_runs: int
    middles: tuple[Ints, Ints]

    @classmethod
    def of(cls, wall_times: Floats, base_runs: int) -> Repeats:
        return cls(base_runs, (_middle(wall_times[:base_runs]), _middle(wall_times[base_runs:])))

    def compare(self, values: Floats) -> Change:
        """`values` has a row for each run, the base's first."""
        base, other = values[: self.base_runs], values[self.base_runs :]
        return Change(
            base[self.middles[0]].mean(axis=0),
            other[self.middles[1]].mean(axis=0),
            _noise(base, other),
        )


def _middle(times: Floats) -> Ints:
    return np.argsort(times, kind="stable")[(len(times) - 1) // 2 : len(times) // 2 + 1]


def _noise(base: Floats, other: Floats) -> Floats:
    if len(base) == len(other) == 1:
        return np.full(base.shape[1], np.nan)
    # A single run is taken to scatter like the other side's repeats.
    ours = _variance(base if len(base) > 1 else other)
    theirs = _variance(other if len(other) > 1 else base)
    return _STANDARD_ERRORS * np.sqrt(ours / len(base) + theirs / len(other))


def _variance(runs: Floats) -> Floats:
    """Around the median, and with outliers pulled in: one disturbed run must hide no change."""
    deviations = np.sort(np.abs(runs - np.median(runs, axis=0)), axis=0)
    clipped = np.minimum(deviations, _OUTLIER * deviations[len(runs) // 2])
    variance: Floats = (clipped**2).sum(axis=0) / (len(runs) - 1)
    return variance
