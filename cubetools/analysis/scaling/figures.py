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


def figures_of(study: Sequence[ScalingSeries]) -> Iterator[Figure]:
    if curves := [series for series in study if len(series.fastest) > 1]:
        yield _speedup(curves)
    if over_size := [series for series in study if series.parameter]:
        yield _growth(over_size)
    for number, series in enumerate(study[:_MOST_SERIES_IN_DETAIL], 1):
        suffix = f"_{number}" if number > 1 else ""
        if len(series.fastest) > 1 and all(map(series.pop, series.fastest)):
            yield _pop(series, f"efficiencies{suffix}")
        if (load := series.largest.load) and len(load.useful_s) > 1:
            yield _load(series.name, load, f"load{suffix}")


def _speedup(study: Sequence[ScalingSeries]) -> Figure:
    curves = []
    ideals: dict[int, int] = {}
    for series in study:
        workers = [run.workers for run in series.fastest]
        speedups = [series.speedup(run) for run in series.fastest]
        ideals[workers[0]] = max(workers[-1], ideals.get(workers[0], 0))
        curves.append(Series(series.name, workers, speedups, "joined points"))
        if series.fit and series.fit.holds:
            smooth = np.geomspace(workers[0], workers[-1], 48)
            label = f"{series.fit.law.title()}, α = {series.fit.alpha:.3g}"
            curves.append(Series(label, smooth, series.fit.speedup(smooth), "reference"))
    for first, last in ideals.items():
        label = "Ideal" if len(ideals) == 1 else f"Ideal from {first}"
        curves.append(Series(label, [first, last], [1, last / first], "reference"))
    title = "Scaled speedup" if all(series.weak for series in study) else "Speedup"
    y = Axis("Speedup over the smallest run", log=True)
    caption = "A law is drawn only where it fits."
    return Figure("speedup", title, _WORKERS, y, curves, caption=caption)


def _growth(study: Sequence[ScalingSeries]) -> Figure:
    curves = []
    for series in study:
        sizes, times_s = [run.size for run in series.runs], [run.time_s for run in series.runs]
        curves.append(Series(series.name, sizes, times_s, "joined points"))
    x, y = Axis(study[0].parameter, log=True), Axis("Time", Unit.SECONDS, log=True)
    return Figure("growth", "Time by size", x, y, curves, caption="The slope is the exponent.")


def _pop(series: ScalingSeries, key: str) -> Figure:
    workers, pops = [run.workers for run in series.fastest], list(map(series.pop, series.fastest))
    curves = [
        Series(label, workers, values, "joined points")
        for name, label in _POP_CURVES.items()
        if None not in (values := [pop[name] for pop in pops])
    ]
    title, y = f"POP efficiencies of {series.name}", Axis("Efficiency", Unit.FRACTION)
    goal = Mark("Goal", series.target_efficiency, axis="y")
    caption = "Global efficiency is the product of the others, so the lowest is to blame."
    return Figure(key, title, _WORKERS, y, curves, [goal], caption)


def _load(name: str, load: RunLoad, key: str) -> Figure:
    where = np.arange(len(load.useful_s))
    curves = [Series("Useful time", where, load.useful_s, "line")]
    if len(where) <= _MOST_BARS:
        parts = {"Parallel work": load.useful_s - load.serial_s, "Serial work": load.serial_s}
        if load.threads == 1 or not load.serial_s.any():
            parts = {"Useful time": load.useful_s}
        curves = [Series(label, where, times, "stacked bars") for label, times in parts.items()]
    title = f"Load of {name} on {counted(load.workers, 'worker')}"
    x, y = Axis("Location, by rank and thread", Unit.INDEX), Axis("Useful time", Unit.SECONDS)
    marks = [Mark("Mean", float(load.useful_s.mean()), axis="y")]
    if load.knows_threads:
        marks.append(Mark("Run time", load.time_s, axis="y"))
    caption = "Waiting, MPI, file I/O and creating tasks are not useful time."
    return Figure(key, title, x, y, curves, marks, caption)
