"""Which method reaches an accuracy first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cubetools.analysis.tas.series import TasSeries

_ROUNDING_DIGITS = 1e-9
_SHORTEST_LEAD_DIGITS = 0.1
_LEAD_STEPS = 400


@dataclass(frozen=True)
class Arrival:
    method: str
    time_s: float | None
    """Interpolated between levels. None if no level is accurate enough."""
    at_most: bool
    """Whether its cheapest level is already more accurate, so that a coarser one might do."""
    measured_dofs: float | None
    measured_time_s: float | None
    best_error: float


@dataclass(frozen=True)
class Lead:
    method: str
    down_to_error: float


@dataclass(frozen=True)
class Race:
    field: int | str
    error: float
    first: str | None
    arrivals: tuple[Arrival, ...]
    """The fastest comes first."""
    leads: tuple[Lead, ...]
    """Who is fastest, as the accuracy rises."""


@dataclass(frozen=True)
class _Front:
    """A method's levels that no other of its levels beats in both time and accuracy."""

    method: str
    levels: list[tuple[float, float, float]]

    @classmethod
    def of(cls, series: TasSeries) -> "_Front":
        levels: list[tuple[float, float, float]] = []
        for level in sorted(series.complete, key=lambda each: (-each[0], each[1])):
            if not levels or level[1] < levels[-1][1]:
                levels.append(level)
        return cls(series.method, levels[::-1])

    def arrival(self, digits: float) -> Arrival:
        best_error = 10 ** -self.levels[-1][0]
        for index, (doa, time_s, dofs) in enumerate(self.levels):
            if doa < digits - _ROUNDING_DIGITS:
                continue
            if index == 0:
                at_most = doa > digits + _ROUNDING_DIGITS
                return Arrival(self.method, time_s, at_most, dofs, time_s, best_error)
            below, earlier_s, _ = self.levels[index - 1]
            between = earlier_s * (time_s / earlier_s) ** min(1, (digits - below) / (doa - below))
            return Arrival(self.method, between, False, dofs, time_s, best_error)
        return Arrival(self.method, None, False, None, None, best_error)


def race(series: Sequence[TasSeries], error: float | None) -> Race:
    """Without an error to reach, takes the smallest that every method reaches."""
    fronts = [_Front.of(each) for each in series]
    digits = -math.log10(error) if error else min(front.levels[-1][0] for front in fronts)
    arrivals = _ranked(fronts, digits)
    first = arrivals[0].method if arrivals[0].time_s else None
    return Race(series[0].field, error or 10**-digits, first, tuple(arrivals), _leads(fronts))


def _ranked(fronts: list[_Front], digits: float) -> list[Arrival]:
    arrivals = (front.arrival(digits) for front in fronts)
    return sorted(arrivals, key=lambda each: (each.time_s or math.inf, each.best_error))


def _leads(fronts: list[_Front]) -> tuple[Lead, ...]:
    lowest = min(front.levels[0][0] for front in fronts)
    highest = max(front.levels[-1][0] for front in fronts)
    grid = [lowest + (highest - lowest) * step / _LEAD_STEPS for step in range(_LEAD_STEPS + 1)]
    leaders = [(_ranked(fronts, digits)[0].method, digits) for digits in grid]
    ends = [here for here, after in pairwise(leaders) if here[0] != after[0]] + leaders[-1:]
    leads: list[Lead] = []
    start = lowest
    for method, digits in ends:
        if digits - start >= _SHORTEST_LEAD_DIGITS or len(ends) == 1:
            if leads and leads[-1].method == method:
                leads.pop()
            leads.append(Lead(method, 10**-digits))
        start = digits
    return tuple(leads)
