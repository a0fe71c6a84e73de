"""The result of `tas`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from cubetools.analysis.tas.findings import race_finding, series_finding
from cubetools.analysis.tas.race import Race
from cubetools.analysis.tas.series import TasSeries
from cubetools.results.description import Axis, Description, Figure, Series, Table
from cubetools.results.records import Field, columns_of
from cubetools.results.result import Frame, Result
from cubetools.units import Unit, counted

_SLOPES = (
    Field("name", "Series", Unit.TEXT),
    Field("convergence_slope", "Convergence", Unit.NUMBER),
    Field("order", "Order", Unit.NUMBER),
    Field("static_slope", "Static scaling", Unit.NUMBER),
    Field("efficacy_slope", "Efficacy", Unit.NUMBER),
    "cost_exponent",
)
_POINTS = (
    "file field",
    Field("dofs", "Size", Unit.COUNT),
    Field("error", "Error", Unit.NUMBER),
    Field("time_s", "Time", Unit.SECONDS),
    Field("doa", "DoA", Unit.NUMBER),
    Field("dos", "DoS", Unit.NUMBER),
    Field("doe", "DoE", Unit.NUMBER),
    Field("dofs_per_s", "Size/s", Unit.COUNT, optional=True),
)
_ARRIVALS = (
    Field("field", "Field", Unit.TEXT),
    Field("error", "Error", Unit.NUMBER),
    Field("method", "Method", Unit.TEXT),
    Field("time_s", "Reached in", Unit.SECONDS),
    Field("measured_dofs", "Next level", Unit.COUNT),
    Field("measured_time_s", "Its time", Unit.SECONDS),
    "at_most",
)
_AXES = {
    "dos": Axis("Digits of size"),
    "doa": Axis("Digits of accuracy"),
    "doe": Axis("Digits of efficacy"),
    "time_s": Axis("Time to solve", Unit.SECONDS, log=True),
    "dofs_per_s": Axis("Unknowns per second", Unit.COUNT, log=True),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TasResult(Result):
    series: tuple[TasSeries, ...]
    comparisons: tuple[Race, ...]
    dim: int | None

    points = Frame()
    slopes = Frame()

    def data(self) -> dict[str, Any]:
        series = [vars(each) | {"points": list(map(vars, each.points))} for each in self.series]
        races = [asdict(each) for each in self.comparisons]
        return {"dim": self.dim, "series": series, "comparisons": races}

    def describe(self) -> Description:
        fields = {each.field for each in self.series}
        methods = {each.method for each in self.series}
        races = [race_finding(each, len(fields) > 1) for each in self.comparisons]
        return Description(
            title="Time, accuracy and size",
            subject=f"{counted(len(methods), 'method')}, {counted(len(fields), 'field')}",
            findings=races + [series_finding(each) for each in self.series],
            tables=list(self._tables()),
            figures=[figure for figure in self._figures() if figure.series],
            main_table="points",
        )

    def _tables(self) -> Iterator[Table]:
        note = "" if self.dim else "The order of convergence needs the dimension: give --dim."
        yield Table("slopes", "Slopes over all levels", columns_of(self.series, *_SLOPES), note)
        rows = [vars(each) | vars(point) for each in self.series for point in each.points]
        name = Field("name", "Series" if len(self.series) > 1 else "", Unit.TEXT)
        note = "Digits of accuracy, size and efficacy: -log E, log N and -log(E × T)."
        yield Table("points", "Levels", columns_of(rows, name, *_POINTS), note)
        rows = [vars(each) | vars(one) for each in self.comparisons for one in each.arrivals]
        columns = columns_of(rows, *_ARRIVALS)
        yield Table("arrivals", "Time to reach the accuracy", columns, detail=True)

    def _figures(self) -> Iterator[Figure]:
        caption = "The slope is the order of convergence divided by the dimension."
        yield self._figure("Mesh convergence", "dos", "doa", caption)
        caption = (
            "An optimal solver is flat. Fixed costs bend the left end down, and growing iteration "
            "counts or cache misses the right end."
        )
        yield self._figure("Static scaling", "time_s", "dofs_per_s", caption)
        caption = "At any given time, the highest curve has the smallest error."
        yield self._figure("Efficacy", "time_s", "doe", caption)

    def _figure(self, title: str, x: str, y: str, caption: str) -> Figure:
        curves = []
        for each in self.series:
            pairs = [(getattr(point, x), getattr(point, y)) for point in each.points]
            if known := [pair for pair in pairs if None not in pair]:
                xs, ys = zip(*known, strict=True)
                curves.append(Series(each.name, xs, ys, "joined points"))
        key = title.lower().replace(" ", "_")
        return Figure(key, title, _AXES[x], _AXES[y], curves, caption=caption)
