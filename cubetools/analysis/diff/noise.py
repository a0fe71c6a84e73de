"""Values in both sides' runs, and whether their difference stands out from the noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubetools.analysis.runs.repeats import gate_noise, middle
from cubetools.arrays import Floats, Ints, Mask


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
class Comparison:
    """Values come from each side's run of median wall time, so that they still add up."""

    base_runs: int
    middles: tuple[Ints, Ints]

    @classmethod
    def of(cls, wall_times: Floats, base_runs: int) -> Comparison:
        return cls(base_runs, (middle(wall_times[:base_runs]), middle(wall_times[base_runs:])))

    def compare(self, values: Floats) -> Change:
        """`values` has a row for each run, the base's first."""
        base, other = values[: self.base_runs], values[self.base_runs :]
        return Change(
            base[self.middles[0]].mean(axis=0),
            other[self.middles[1]].mean(axis=0),
            gate_noise(base, other),
        )
