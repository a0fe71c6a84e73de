"""The result of `scaling`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from cubetools.analysis.scaling.figures import figures_of
from cubetools.analysis.scaling.findings import findings_of
from cubetools.analysis.scaling.records import series_data
from cubetools.analysis.scaling.series import ScalingSeries
from cubetools.analysis.scaling.tables import tables_of
from cubetools.results.description import Description
from cubetools.results.records import listed
from cubetools.results.result import Result
from cubetools.units import count, counted

if TYPE_CHECKING:
    import pandas as pd

_UNLIKE_REPEATS = 0.2


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScalingResult(Result):
    series: tuple[ScalingSeries, ...]
    efficiency: float

    @property
    def runs(self) -> pd.DataFrame:
        return self.tables["runs"]

    @property
    def laws(self) -> pd.DataFrame:
        return self.tables["laws"]

    @property
    def pop(self) -> pd.DataFrame:
        return self.tables["pop"]

    @property
    def losses(self) -> pd.DataFrame:
        return self.tables["losses"]

    def data(self) -> dict[str, Any]:
        return {
            "target_efficiency": self.efficiency,
            "series": [series_data(each, self.efficiency) for each in self.series],
        }

    def describe(self) -> Description:
        runs = sum(len(point.repeats) for each in self.series for point in each.points)
        curves = [each for each in self.series if len(each.fastest) > 1 and not each.looks_weak]
        kinds = listed(sorted({"weak" if each.weak else "strong" for each in curves}))
        subject = counted(runs, "run")
        subject += f" in {len(self.series)} series" if len(self.series) > 1 else ""
        return Description(
            title="Scaling",
            subject=f"{kinds.capitalize()} scaling, {subject}" if kinds else subject,
            findings=[one for each in self.series for one in findings_of(each, self.efficiency)],
            tables=tables_of(self.series, self.efficiency),
            figures=list(figures_of(self.series, self.efficiency)),
        )


def series_warnings(study: Sequence[ScalingSeries]) -> Iterator[str]:
    lone = sorted(
        (run.workers, run.size)
        for series in study
        if len(series.points) == 1 and (run := series.points[0].run).size
    )
    if len(lone) > 1 and all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(lone)):
        yield (
            "The size grows with the workers, but not in step, so each size is a series of its "
            "own. If this is a weak study, add --weak."
        )
    for series in study:
        points = series.points
        if unlike := [
            count(p.workers) for p in points if (p.repeats.spread or 0) > _UNLIKE_REPEATS
        ]:
            yield (
                f"The repeats of {series.name} on {listed(unlike)} workers differ widely. If they "
                "are different programs or inputs, list them in a table with a column 'series'."
            )
        if not series.is_fair:
            yield (
                f"The size of {series.name} does not grow in step with its workers, as its scaled "
                "speedups assume, so no law is fitted."
            )
        if any(point.run.load and not point.run.load.knows_threads for point in points):
            yield (
                f"Score-P merged the threads of {series.name}, so its load balance is unknown. "
                "Measure with SCOREP_PROFILING_FORMAT=cube4."
            )
