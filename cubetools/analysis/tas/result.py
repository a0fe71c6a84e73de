"""The result of `tas`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from cubetools.analysis.tas.findings import race_finding, series_finding
from cubetools.analysis.tas.race import Race, race
from cubetools.analysis.tas.series import TasSeries, analyse_series
from cubetools.formats.refinements import Refinements
from cubetools.results.description import Axis, Description, Figure, Series, Table
from cubetools.results.records import Field, columns_of, listed
from cubetools.results.result import Result
from cubetools.units import Unit, count, counted

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TasResult(Result):
    series: tuple[TasSeries, ...]
    comparisons: tuple[Race, ...]
    dim: int | None

    @property
    def points(self) -> pd.DataFrame:
        return self.tables["points"]

    @property
    def slopes(self) -> pd.DataFrame:
        return self.tables["slopes"]

    def data(self) -> dict[str, Any]:
        return {
            "dim": self.dim,
            "series": [asdict(each) | {"path": str(each.path)} for each in self.series],
            "comparisons": [asdict(each) for each in self.comparisons],
        }

    def describe(self) -> Description:
        fields = {each.field for each in self.series}
        methods = {each.method for each in self.series}
        return Description(
            title="Time, accuracy and size",
            subject=f"{counted(len(methods), 'method')}, {counted(len(fields), 'field')}",
            findings=[
                *(race_finding(each, len(fields) > 1) for each in self.comparisons),
                *map(series_finding, self.series),
            ],
            tables=[self._slopes(), self._points(), self._arrivals()],
            figures=self._figures(),
            main_table="points",
        )

    def _slopes(self) -> Table:
        columns = columns_of(
            [vars(each) for each in self.series],
            Field("name", "Series", Unit.TEXT),
            Field("convergence_slope", "Convergence", Unit.NUMBER),
            Field("order", "Order", Unit.NUMBER),
            Field("static_slope", "Static scaling", Unit.NUMBER),
            Field("efficacy_slope", "Efficacy", Unit.NUMBER),
            Field("cost_exponent", "", Unit.NUMBER),
        )
        note = "" if self.dim else "The order of convergence needs the dimension: give --dim."
        return Table("slopes", "Slopes over all levels", columns, note)

    def _points(self) -> Table:
        columns = columns_of(
            [vars(each) | vars(point) for each in self.series for point in each.points],
            Field("name", "Series" if len(self.series) > 1 else "", Unit.TEXT),
            Field("file", "", Unit.TEXT),
            Field("field", "", Unit.TEXT),
            Field("dofs", "Size", Unit.COUNT),
            Field("error", "Error", Unit.NUMBER),
            Field("time_s", "Time", Unit.SECONDS),
            Field("doa", "DoA", Unit.NUMBER),
            Field("dos", "DoS", Unit.NUMBER),
            Field("doe", "DoE", Unit.NUMBER),
            Field("dofs_per_s", "Size/s", Unit.COUNT, optional=True),
        )
        note = "Digits of accuracy, size and efficacy: -log E, log N and -log(E × T)."
        return Table("points", "Levels", columns, note)

    def _arrivals(self) -> Table:
        columns = columns_of(
            [vars(each) | vars(one) for each in self.comparisons for one in each.arrivals],
            Field("field", "Field", Unit.TEXT),
            Field("error", "Error", Unit.NUMBER),
            Field("method", "Method", Unit.TEXT),
            Field("time_s", "Reached in", Unit.SECONDS),
            Field("measured_dofs", "Next level", Unit.COUNT),
            Field("measured_time_s", "Its time", Unit.SECONDS),
            Field("at_most", "", Unit.TEXT),
        )
        return Table("arrivals", "Time to reach the accuracy", columns, detail=True)

    def _figures(self) -> list[Figure]:
        time = Axis("Time to solve", Unit.SECONDS, log=True)
        figures = [
            Figure(
                "mesh_convergence",
                "Mesh convergence",
                Axis("Digits of size"),
                Axis("Digits of accuracy"),
                self._curves("dos", "doa"),
                caption="The slope is the order of convergence divided by the dimension.",
            ),
            Figure(
                "static_scaling",
                "Static scaling",
                time,
                Axis("Unknowns per second", Unit.COUNT, log=True),
                self._curves("time_s", "dofs_per_s"),
                caption="An optimal solver is flat. Fixed costs bend the left end down, and "
                "growing iteration counts or cache misses the right end.",
            ),
            Figure(
                "efficacy",
                "Efficacy",
                time,
                Axis("Digits of efficacy"),
                self._curves("time_s", "doe"),
                caption="At any given time, the highest curve has the smallest error.",
            ),
        ]
        return [figure for figure in figures if figure.series]

    def _curves(self, x: str, y: str) -> list[Series]:
        curves = []
        for each in self.series:
            pairs = [(getattr(point, x), getattr(point, y)) for point in each.points]
            if known := [pair for pair in pairs if None not in pair]:
                xs, ys = zip(*known, strict=True)
                curves.append(Series(each.name, xs, ys, "joined points"))
        return curves


def analyse_tas(
    studies: Sequence[Refinements], dim: int | None, accuracy: float | None, warnings: Sequence[str]
) -> TasResult:
    series = tuple(_named(studies, dim))
    by_field: dict[int | str, list[TasSeries]] = {}
    for each in series:
        # Errors that give no slope are not trusted for a race either.
        if each.complete and (each.convergence_slope is not None or len(each.points) == 1):
            by_field.setdefault(each.field, []).append(each)
    rivals = [each for each in by_field.values() if accuracy or len(each) > 1]
    return TasResult(
        series=series,
        comparisons=tuple(race(each, accuracy) for each in rivals),
        dim=dim,
        warnings=tuple(dict.fromkeys((*warnings, *_warnings(series, rivals)))),
    )


def _named(studies: Sequence[Refinements], dim: int | None) -> Iterator[TasSeries]:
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
        yield analyse_series(study, name, method, file, dim)


def _warnings(series: Sequence[TasSeries], rivals: list[list[TasSeries]]) -> Iterator[str]:
    for each in series:
        for key, lack in (("doa", "no finite error above 0"), ("time_s", "no time to solve")):
            if sizes := [count(p.dofs) for p in each.points if getattr(p, key) is None]:
                yield f"{each.name} has {lack} at size {listed(sizes)}."
    for group in rivals:
        if len(ranks := sorted({each.ranks for each in group if each.ranks})) > 1:
            yield (
                f"The logs ran on {listed(list(map(str, ranks)))} ranks, so their times compare "
                "the hardware as well as the methods."
            )
