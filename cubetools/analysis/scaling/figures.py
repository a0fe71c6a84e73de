"""The figures of a scaling study."""

from collections.abc import Iterator, Sequence

import numpy as np

from cubetools.analysis.runs.run_load import RunLoad
from cubetools.analysis.scaling.series import ScalingSeries
from cubetools.results.description import Axis, Figure, Mark, Series
from cubetools.units import Unit, counted

_WORKERS = Axis("Workers", Unit.COUNT, log=True)
_MOST_BARS = 128
_MOST_SERIES_IN_DETAIL = 6
_POP_CURVES = {
    "global_efficiency": "Global efficiency",
    "load_balance": "Load balance",
    "communication_efficiency": "Communication",
    "io_efficiency": "File I/O",
    "computation_scalability": "Computation",
}


def figures_of(study: Sequence[ScalingSeries], efficiency: float) -> Iterator[Figure]:
    if curves := [series for series in study if len(series.fastest) > 1]:
        yield _speedup(curves)
    if over_size := [series for series in study if series.parameter]:
        yield _growth(over_size)
    for number, series in enumerate(study[:_MOST_SERIES_IN_DETAIL]):
        suffix = f"_{number + 1}" if number else ""
        if len(series.fastest) > 1 and all(point.pop for point in series.fastest):
            yield _pop(series, efficiency, f"efficiencies{suffix}")
        if (load := series.fastest[-1].run.load) and len(load.useful_s) > 1:
            yield _load(series.name, load, f"load{suffix}")


def _speedup(study: Sequence[ScalingSeries]) -> Figure:
    curves = []
    ideals: dict[int, int] = {}
    for series in study:
        workers = [point.workers for point in series.fastest]
        speedup = [point.speedup for point in series.fastest]
        ideals[workers[0]] = max(workers[-1], ideals.get(workers[0], 0))
        curves.append(Series(series.name, workers, speedup, "joined points"))
        if series.fit and series.fit.holds:
            smooth = np.geomspace(workers[0], workers[-1], 48)
            label = f"{series.fit.law.title()}, α = {series.fit.alpha:.3g}"
            curves.append(Series(label, smooth, series.fit.speedup(smooth), "reference"))
    for first, last in ideals.items():
        label = "Ideal" if len(ideals) == 1 else f"Ideal from {first}"
        curves.append(Series(label, [first, last], [1, last / first], "reference"))
    is_weak = all(series.weak for series in study)
    return Figure(
        "speedup",
        "Scaled speedup" if is_weak else "Speedup",
        _WORKERS,
        Axis("Speedup over the smallest run", log=True),
        curves,
        caption="A law is drawn only where it fits.",
    )


def _growth(study: Sequence[ScalingSeries]) -> Figure:
    curves = [
        Series(
            series.name,
            [point.run.size for point in series.points],
            [point.time_s for point in series.points],
            "joined points",
        )
        for series in study
    ]
    size, time = Axis(study[0].parameter, log=True), Axis("Time", Unit.SECONDS, log=True)
    return Figure(
        "growth", "Time by size", size, time, curves, caption="The slope is the exponent."
    )


def _pop(series: ScalingSeries, efficiency: float, key: str) -> Figure:
    workers = [point.workers for point in series.fastest]
    values = {
        label: [getattr(point.pop, name) for point in series.fastest]
        for name, label in _POP_CURVES.items()
    }
    return Figure(
        key,
        f"POP efficiencies of {series.name}",
        _WORKERS,
        Axis("Efficiency", Unit.FRACTION),
        [
            Series(label, workers, y, "joined points")
            for label, y in values.items()
            if None not in y
        ],
        marks=[Mark("Goal", efficiency, axis="y")],
        caption="Global efficiency is the product of the others, so the lowest is to blame.",
    )


def _load(name: str, load: RunLoad, key: str) -> Figure:
    where = np.arange(len(load.useful_s))
    curves = [Series("Useful time", where, load.useful_s, "line")]
    if len(where) <= _MOST_BARS:
        parts = {"Parallel work": load.useful_s - load.serial_s, "Serial work": load.serial_s}
        if load.threads == 1 or not load.serial_s.any():
            parts = {"Useful time": load.useful_s}
        curves = [Series(label, where, times, "stacked bars") for label, times in parts.items()]
    return Figure(
        key,
        f"Load of {name} on {counted(load.workers, 'worker')}",
        Axis("Location, by rank and thread", Unit.INDEX),
        Axis("Useful time", Unit.SECONDS),
        curves,
        marks=[
            Mark("Mean", float(load.useful_s.mean()), axis="y"),
            *([Mark("Run time", load.time_s, axis="y")] if load.knows_threads else []),
        ],
        caption="Waiting, MPI, file I/O and creating tasks are not useful time.",
    )
