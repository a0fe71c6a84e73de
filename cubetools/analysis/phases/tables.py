"""The tables of `phases`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cubetools.analysis.phases.phase import Perturbation, Phase
from cubetools.analysis.phases.selection import GROUPS
from cubetools.analysis.phases.thresholds import MINOR, NEGLIGIBLE
from cubetools.arrays import Floats
from cubetools.results.description import Column, Table
from cubetools.results.records import Field, columns_of
from cubetools.units import Unit

_SHOWN_SHARES = 4
_SHOWN_ROWS = 10
_PHASE = Field("phase", "Phase", Unit.TEXT)
_ITERATION = Field("iteration", "Iteration", Unit.COUNT)
_START, _END = Field("start_s", "Start", Unit.SECONDS), Field("end_s", "End", Unit.SECONDS)
_DURATION = Field("duration_s", "Duration", Unit.SECONDS)
_EFFICIENCIES = (
    Field("communication_efficiency", "Communication", Unit.FRACTION),
    Field("parallel_efficiency", "Parallel", Unit.FRACTION),
)
_SHARE = (
    Field("category", "Category", Unit.TEXT),
    Field("time_s", "Time", Unit.SECONDS),
    Field("share", "Share", Unit.FRACTION),
)


def describe(
    phases: dict[str, Phase], perturbations: Sequence[Perturbation], samples: dict[str, Floats]
) -> list[Table]:
    signals = [Column(name, name, Unit.NUMBER, values) for name, values in samples.items()]
    outermost = [number for number in phases if "." not in number]
    longest = sorted(outermost, key=lambda each: -phases[each].duration_s)[:_SHOWN_ROWS]
    rows = [phase.data() | {"phase": number} for number, phase in phases.items()]
    shown = [at for at, number in enumerate(phases) if number.partition(".")[0] in longest]
    return [
        _phases(rows, shown),
        _efficiencies(rows, shown),
        _categories(phases),
        _time_shares(phases, longest[:_SHOWN_SHARES]),
        _perturbed(perturbations),
        _slow_iterations(phases),
        _intervals(phases),
        _simpoints(phases),
        _iterations(phases),
        Table("signals", "Signals", signals, shown=[], detail=True),
    ]


def _phases(rows: list[dict[str, Any]], shown: list[int]) -> Table:
    fields = (
        _PHASE,
        Field("kind", "Kind", Unit.TEXT, optional=True),
        _START,
        _END,
        Field("iterations", "Iterations", Unit.COUNT),
        Field("period_s", "Period", Unit.SECONDS),
        Field("load_imbalance", "Imbalance", Unit.RATIO),
        Field("busiest_location", "Busiest", Unit.TEXT),
        Field("slow_iterations", "Slow", Unit.COUNT),
        Field("representative_start_s", "", Unit.SECONDS),
        Field("representative_end_s", "", Unit.SECONDS),
        Field("representative_error", "", Unit.FRACTION),
        *(field._replace(title="") for field in _EFFICIENCIES),
    )
    for row in rows:
        row["slow_iterations"] = len(row["slow_iterations"]) if row["iterations"] else None
        for key in ("start_s", "end_s", "error"):
            row[f"representative_{key}"] = getattr(row["representative"], key, None)
    # That a run has no iterations, or no known balance, is an answer too.
    columns = zip(columns_of(rows, *fields), fields, strict=True)
    titled = [replace(column, title=field.title) for column, field in columns]
    has_inner = any("." in row["phase"] for row in rows)
    note = "An inner loop is shown in one typical iteration of the loop around it."
    return Table("phases", "Phases", titled, note if has_inner else "", shown)


def _efficiencies(rows: list[dict[str, Any]], shown: list[int]) -> Table:
    known = [at for at, row in enumerate(rows) if row["load_balance"]]
    columns = columns_of(
        [rows[at] for at in known],
        _PHASE,
        Field("load_balance", "Load balance", Unit.FRACTION),
        *_EFFICIENCIES,
        Field("iteration_imbalance", "Imbalance by iteration", Unit.RATIO, optional=True),
        Field("imbalance_region", "", Unit.TEXT),
    )
    return Table(
        "efficiencies", "POP efficiencies", columns, shown=np.flatnonzero(np.isin(known, shown))
    )


def _categories(phases: dict[str, Phase]) -> Table:
    rows = [
        {"phase": number, "category": key, "time_s": time_s, "share": time_s / sum(times.values())}
        for number, phase in phases.items()
        if (times := phase.categories)
        for key, time_s in times.items()
        if time_s
    ]
    title = "Time by category (over all locations)"
    return Table("categories", title, columns_of(rows, _PHASE, *_SHARE), detail=True)


def _time_shares(phases: dict[str, Phase], longest: list[str]) -> Table:
    least_s = NEGLIGIBLE * (max(phase.end_s for phase in phases.values()) - phases["1"].start_s)
    rows: list[dict[str, Any]] = []
    shown = []
    for number, phase in phases.items():
        is_major = number in longest and (phase.iterations or phase.duration_s >= least_s)
        for rank, each in enumerate(phase.shares):
            if is_major and rank < _SHOWN_SHARES and each.share >= MINOR / 2:
                shown.append(len(rows))
            rows.append({"phase": number, **vars(each)})
    return Table(
        "time_shares",
        "Where the time goes (exclusive, over all locations)",
        columns_of(rows, _PHASE, Field("region", "Region", Unit.TEXT), *_SHARE),
        shown=shown,
        # A list of the largest needs no marks for the rows it skips.
        levels=[0] * len(rows),
    )


def _perturbed(perturbations: Sequence[Perturbation]) -> Table:
    rows = [{"duration_s": each.end_s - each.start_s, **vars(each)} for each in perturbations]
    columns = columns_of(rows, _START, _DURATION, Field("cause", "Cause", Unit.TEXT))
    return Table("perturbed", "Perturbed regions", columns, shown=range(len(rows))[:_SHOWN_ROWS])


def _slow_iterations(phases: dict[str, Phase]) -> Table:
    rows = [
        {"phase": number, **vars(slow)}
        for number, phase in phases.items()
        for slow in sorted(phase.slow_iterations, key=lambda each: -each.factor)
    ]
    columns = columns_of(
        rows,
        _PHASE,
        _ITERATION,
        _START,
        _DURATION,
        Field("factor", "Slower", Unit.RATIO),
        Field("region", "Extra time in", Unit.TEXT),
        Field("perturbed", "", Unit.TEXT),
    )
    shown = range(len(rows))[:_SHOWN_ROWS]
    return Table("slow_iterations", "Slow iterations", columns, shown=shown, detail=True)


def _intervals(phases: dict[str, Phase]) -> Table:
    columns = columns_of(
        [{"phase": number, **vars(each)} for number in phases for each in phases[number].intervals],
        _PHASE,
        Field("periods", "Periods", Unit.NUMBER),
        Field("interval_s", "Interval", Unit.SECONDS),
        Field("multiplexing_error", "Multiplexing", Unit.FRACTION),
        Field("mean_error", "Any one", Unit.FRACTION),
        Field("single_error", "Single", Unit.FRACTION),
        Field("long_error", "Long", Unit.FRACTION),
        Field("multiple_error", "Multiple", Unit.FRACTION),
    )
    title = "The error of multiplexing and of SimPoint's selections, by interval"
    note = f"Multiplexing is among {GROUPS} sets of counters."
    return Table("intervals", title, columns, note, detail=True)


def _simpoints(phases: dict[str, Phase]) -> Table:
    rows = [
        {"phase": number, **vars(each), **vars(point)}
        for number, phase in phases.items()
        for each in phase.simpoints
        for point in each.points
    ]
    columns = columns_of(
        rows,
        _PHASE,
        Field("technique", "Technique", Unit.TEXT),
        _ITERATION,
        _START,
        _END,
        Field("weight", "Weight", Unit.FRACTION),
        Field("error", "Error", Unit.FRACTION),
    )
    return Table("simpoints", "SimPoints at the period", columns, detail=True)


def _iterations(phases: dict[str, Phase]) -> Table:
    """From arrays, since it can have a million rows."""
    blocks: dict[Field, list[Any]] = {
        _PHASE: [np.full(len(each.durations_s), number, object) for number, each in phases.items()],
        _ITERATION: [each.bound_numbers[:-1] for each in phases.values()],
        _START: [each.bounds_s[:-1] for each in phases.values()],
        _DURATION: [each.durations_s for each in phases.values()],
    }
    columns = [
        Column(field.key, field.title, field.unit, np.concatenate(values))
        for field, values in blocks.items()
    ]
    return Table("iterations", "Iterations", columns, shown=[], detail=True)
