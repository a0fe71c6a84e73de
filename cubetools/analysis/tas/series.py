"""Digits of accuracy, size and efficacy of one field, and their slopes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import linear_regression

from cubetools.formats.refinements import Level, Refinements

FINEST_LEVELS = 3
"""Coarse levels mostly time the set-up, so verdicts on the solver rest on this many finest ones."""


@dataclass(frozen=True)
class Point:
    dofs: float
    error: float | None
    time_s: float | None
    doa: float | None
    dos: float
    doe: float | None
    dofs_per_s: float | None


@dataclass(frozen=True)
class TasSeries:
    name: str
    method: str
    file: str
    path: Path
    field: int | str
    ranks: int | None
    points: tuple[Point, ...]
    convergence_slope: float | None
    """Of digits of accuracy on digits of size."""
    last_slope: float | None
    """The same, over the last refinement alone."""
    order: float | None
    static_slope: float | None
    """Of log(N/T) on log T."""
    efficacy_slope: float | None
    """Of digits of efficacy on log T."""
    cost_exponent: float | None
    """The b in T ~ N^b, over the finest levels."""

    @property
    def complete(self) -> list[tuple[float, float, float]]:
        """Digits of accuracy, seconds and size of the levels that have all three."""
        return [(p.doa, p.time_s, p.dofs) for p in self.points if p.doa is not None and p.time_s]


def analyse_series(
    study: Refinements, name: str, method: str, file: str, dim: int | None
) -> TasSeries:
    points = tuple(map(_point, study.levels))
    log_time = [math.log10(point.time_s) if point.time_s else None for point in points]
    dos, doa = [point.dos for point in points], [point.doa for point in points]
    log_rate = [math.log10(point.dofs_per_s) if point.dofs_per_s else None for point in points]
    convergence = _slope(dos, doa)
    return TasSeries(
        name=name,
        method=method,
        file=file,
        path=study.path,
        field=study.field,
        ranks=study.ranks,
        points=points,
        convergence_slope=convergence,
        last_slope=_slope(dos[-2:], doa[-2:]),
        order=dim * convergence if dim and convergence is not None else None,
        static_slope=_slope(log_time, log_rate),
        efficacy_slope=_slope(log_time, [point.doe for point in points]),
        cost_exponent=_slope(dos[-FINEST_LEVELS:], log_time[-FINEST_LEVELS:]),
    )


def _point(level: Level) -> Point:
    doa = -math.log10(level.error) if level.error and level.error > 0 else None
    time_s = level.time_s if level.time_s and level.time_s > 0 else None
    return Point(
        dofs=int(level.dofs) if level.dofs.is_integer() and level.dofs < 2**53 else level.dofs,
        error=level.error,
        time_s=time_s,
        doa=doa,
        dos=math.log10(level.dofs),
        doe=doa - math.log10(time_s) if doa is not None and time_s else None,
        dofs_per_s=level.dofs / time_s if time_s else None,
    )


def _slope(xs: Sequence[float | None], ys: Sequence[float | None]) -> float | None:
    known = [(x, y) for x, y in zip(xs, ys, strict=True) if x is not None and y is not None]
    # Two points always lie on a line. Where other levels failed, that is no evidence.
    if len({x for x, _ in known}) < (2 if len(known) == len(xs) else 3):
        return None
    return linear_regression([x for x, _ in known], [y for _, y in known]).slope
