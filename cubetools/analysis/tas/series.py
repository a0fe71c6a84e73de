"""Digits of accuracy, size and efficacy of one field, and their slopes."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import linear_regression

from cubetools.formats.refinements import Level, Refinements

FINEST_LEVELS = 3
"""Coarse levels mostly time the set-up, so verdicts on the solver rest on this many finest ones."""


class Point:
    """Its attributes are its JSON record, as are those of a series."""

    def __init__(self, level: Level) -> None:
        is_count = level.dofs.is_integer() and level.dofs < 2**53
        self.dofs, self.error = int(level.dofs) if is_count else level.dofs, level.error
        self.time_s = time_s = level.time_s if level.time_s and level.time_s > 0 else None
        self.doa = -math.log10(level.error) if level.error and level.error > 0 else None
        self.dos = math.log10(level.dofs)
        self.doe = self.doa - math.log10(time_s) if self.doa is not None and time_s else None
        self.dofs_per_s = level.dofs / time_s if time_s else None


class TasSeries:
    def __init__(
        self, study: Refinements, name: str, method: str, file: str, dim: int | None
    ) -> None:
        self.name, self.method, self.file = name, method, file
        self.path, self.field, self.ranks = str(study.path), study.field, study.ranks
        self.points = points = [Point(level) for level in study.levels]
        log_time = [math.log10(point.time_s) if point.time_s else None for point in points]
        log_rate = [math.log10(point.dofs_per_s) if point.dofs_per_s else None for point in points]
        dos, doa = [point.dos for point in points], [point.doa for point in points]
        self.convergence_slope = slope = _slope(dos, doa)
        self.last_slope = _slope(dos[-2:], doa[-2:])
        self.order = dim * slope if dim and slope is not None else None
        self.static_slope = _slope(log_time, log_rate)
        self.efficacy_slope = _slope(log_time, [point.doe for point in points])
        # The b in T ~ N^b.
        self.cost_exponent = _slope(dos[-FINEST_LEVELS:], log_time[-FINEST_LEVELS:])


def _slope(xs: Sequence[float | None], ys: Sequence[float | None]) -> float | None:
    known = [(x, y) for x, y in zip(xs, ys, strict=True) if x is not None and y is not None]
    # Two points always lie on a line. Where other levels failed, that is no evidence.
    if len({x for x, _ in known}) < (2 if len(known) == len(xs) else 3):
        return None
    return linear_regression([x for x, _ in known], [y for _, y in known]).slope


def named_series(studies: Sequence[Refinements], dim: int | None) -> Iterator[TasSeries]:
    """Gives each series the shortest name that tells it from the others."""
    paths = {study.path for study in studies}
    stems, names = Counter(path.stem for path in paths), Counter(path.name for path in paths)
    methods = Counter(method for _, method in {(study.path, study.method) for study in studies})
    fields = Counter((study.path, study.method) for study in studies)
    for study in studies:
        file = study.path.name if names[study.path.name] == 1 else str(study.path)
        short = study.path.stem if stems[study.path.stem] == 1 else file
        is_enough = study.method and methods[study.method] == 1 and study.method not in stems
        method = study.method if is_enough else f"{short} {study.method}".strip()
        field = f" field {study.field}" if isinstance(study.field, int) else f" {study.field}"
        name = method + (field if fields[study.path, study.method] > 1 else "")
        yield TasSeries(study, name, method, file, dim)
