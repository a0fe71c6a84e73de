"""The result of `scaling`."""

from dataclasses import dataclass
from typing import Any

from cubetools.analysis.scaling.figures import figures_of
from cubetools.analysis.scaling.findings import findings_of
from cubetools.analysis.scaling.series import ScalingSeries
from cubetools.analysis.scaling.tables import tables_of
from cubetools.results.description import Description
from cubetools.results.records import listed
from cubetools.results.result import Frame, Result
from cubetools.units import counted


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScalingResult(Result):
    series: tuple[ScalingSeries, ...]
    efficiency: float

    runs = Frame()
    laws = Frame()
    pop = Frame()
    losses = Frame()

    def data(self) -> dict[str, Any]:
        return {
            "target_efficiency": self.efficiency,
            "series": [each.record for each in self.series],
        }

    def describe(self) -> Description:
        runs = sum(len(run.repeats) for each in self.series for run in each.runs)
        curves = [each for each in self.series if len(each.fastest) > 1 and not each.looks_weak]
        kinds = listed(sorted({"weak" if each.weak else "strong" for each in curves}))
        subject = counted(runs, "run")
        subject += f" in {len(self.series)} series" if len(self.series) > 1 else ""
        return Description(
            title="Scaling",
            subject=f"{kinds.capitalize()} scaling, {subject}" if kinds else subject,
            findings=[finding for each in self.series for finding in findings_of(each)],
            tables=list(tables_of(self.series)),
            figures=list(figures_of(self.series)),
        )
