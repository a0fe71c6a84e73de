"""Which method reaches an accuracy first."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from cubetools.analysis.tas.series import TasSeries

_ROUNDING_DIGITS = 1e-9
_SHORTEST_LEAD_DIGITS = 0.1
_LEAD_STEPS = 400


class _Level(NamedTuple):
    doa: float
    time_s: float
    dofs: float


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
class Race:
    field: int | str
    error: float
    first: str | None
    arrivals: list[Arrival]
    leads: list[dict[str, Any]]


def race(series: Sequence[TasSeries], error: float | None) -> Race:
    """Without an error to reach, takes the smallest that every method reaches."""
    fronts = {each.method: _front(each) for each in series}
    digits = -math.log10(error) if error else min(each[-1].doa for each in fronts.values())
    arrivals = _ranked(fronts, digits)
    first = arrivals[0].method if arrivals[0].time_s else None
    return Race(series[0].field, error or 10**-digits, first, arrivals, _leads(fronts))


def can_race(series: TasSeries) -> bool:
    """Errors that give no slope are not trusted for a race either."""
    is_trusted = series.convergence_slope is not None or len(series.points) == 1
    return is_trusted and bool(_front(series))


def _front(series: TasSeries) -> list[_Level]:
    """By rising accuracy, the levels that no other beats in both time and accuracy."""
    front: list[_Level] = []
    for point in sorted(series.points, key=lambda each: (-(each.doa or 0), each.time_s or 0)):
        fastest_s = front[-1].time_s if front else math.inf
        if point.doa is not None and point.time_s and point.time_s < fastest_s:
            front.append(_Level(point.doa, point.time_s, point.dofs))
    return front[::-1]


def _arrival(method: str, front: list[_Level], digits: float) -> Arrival:
    best_error = 10 ** -front[-1].doa
    at = bisect_left(front, digits - _ROUNDING_DIGITS, key=lambda level: level.doa)
    if at == len(front):
        return Arrival(method, None, False, None, None, best_error)
    doa, time_s, dofs = front[at]
    if at == 0:
        return Arrival(method, time_s, doa > digits + _ROUNDING_DIGITS, dofs, time_s, best_error)
    below, earlier_s, _ = front[at - 1]
    between_s = earlier_s * (time_s / earlier_s) ** min(1, (digits - below) / (doa - below))
    return Arrival(method, between_s, False, dofs, time_s, best_error)


def _ranked(fronts: dict[str, list[_Level]], digits: float) -> list[Arrival]:
    arrivals = (_arrival(method, front, digits) for method, front in fronts.items())
    return sorted(arrivals, key=lambda each: (each.time_s or math.inf, each.best_error))


def _leads(fronts: dict[str, list[_Level]]) -> list[dict[str, Any]]:
    """Who is fastest, as the accuracy rises."""
    start = min(front[0].doa for front in fronts.values())
    end = max(front[-1].doa for front in fronts.values())
    grid = [start + (end - start) * step / _LEAD_STEPS for step in range(_LEAD_STEPS + 1)]
    leaders = groupby(grid, lambda digits: _ranked(fronts, digits)[0].method)
    ends = [(method, max(stretch)) for method, stretch in leaders]
    leads: list[dict[str, Any]] = []
    for method, digits in ends:
        if digits - start >= _SHORTEST_LEAD_DIGITS or len(ends) == 1:
            if leads and leads[-1]["method"] == method:
                leads.pop()
            leads.append({"method": method, "down_to_error": 10**-digits})
        start = digits
    return leads
