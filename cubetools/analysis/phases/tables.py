"""The tables of `phases`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cubetools.analysis.phases.phase import Perturbation, Phase
from cubetools.analysis.phases.representatives.multiplexing import GROUPS
from cubetools.arrays import Floats
from cubetools.results.description import Column, Table
from cubetools.units import Unit

_SHOWN_SHARES = 4
_SMALLEST_SHOWN = 0.03
_SHOWN_ROWS = 10
_PHASE = ("phase", "Phase", Unit.TEXT)
_START, _END = ("start_s", "Start", Unit.SECONDS), ("end_s", "End", Unit.SECONDS)


def describe(
    phases: dict[str, Phase], perturbations: Sequence[Perturbation], samples: dict[str, Floats]
) -> list[Table]:
    return [
        _phases(phases),
        _categories(phases),
        _time_shares(phases),
        _perturbed(perturbations),
        _slow_iterations(phases),
        _intervals(phases),
        _simpoints(phases),
        _iterations(phases),
        Table(
            "signals",
            "Signals",
            [Column(name, name, Unit.NUMBER, values) for name, values in samples.items()],
            shown=[],
            detail=True,
        ),
    ]


def _columns(
    headings: Sequence[tuple[str, str, Unit]], rows: list[tuple[Any, ...]]
) -> list[Column]:
    return [Column(*heading, [row[at] for row in rows]) for at, heading in enumerate(headings)]


def _first(rows: Sequence[Any]) -> range:
    return range(min(len(rows), _SHOWN_ROWS))


def _phases(phases: dict[str, Phase]) -> Table:
    headings = [
        _PHASE,
        ("kind", "Kind", Unit.TEXT),
        _START,
        _END,
        ("iterations", "Iterations", Unit.COUNT),
        ("period_s", "Period", Unit.SECONDS),
        ("load_imbalance", "Imbalance", Unit.RATIO),
        ("busiest_location", "Busiest", Unit.TEXT),
        ("slow_iterations", "Slow", Unit.COUNT),
        ("representative_start_s", "", Unit.SECONDS),
        ("representative_end_s", "", Unit.SECONDS),
        ("representative_error", "", Unit.FRACTION),
        ("communication_efficiency", "", Unit.FRACTION),
        ("parallel_efficiency", "", Unit.FRACTION),
    ]
    rows = []
    for number, phase in phases.items():
        window, balance = phase.representative, phase.balance
        rows.append(
            (
                *(number, phase.kind, phase.start_s, phase.end_s, phase.iterations, phase.period_s),
                balance and balance.imbalance,
                balance and balance.busiest,
                window and len(phase.slow_iterations),
                *((window.start_s, window.end_s, window.error) if window else (None,) * 3),
                balance and balance.communication_efficiency,
                balance and balance.parallel_efficiency,
            )
        )
    has_inner = any("." in number for number in phases)
    note = "An inner loop is shown in one typical iteration of the loop around it."
    columns = [replace(each, optional=each.key == "kind") for each in _columns(headings, rows)]
    return Table("phases", "Phases", columns, note if has_inner else "")


def _categories(phases: dict[str, Phase]) -> Table:
    headings = [
        _PHASE,
        ("category", "Category", Unit.TEXT),
        ("time_s", "Time", Unit.SECONDS),
        ("share", "Share", Unit.FRACTION),
    ]
    rows = [
        (number, category, time_s, time_s / sum(phase.categories.values()))
        for number, phase in phases.items()
        if phase.categories
        for category, time_s in phase.categories.items()
        if time_s
    ]
    title = "Time by category (over all locations)"
    return Table("categories", title, _columns(headings, rows), detail=True)


def _time_shares(phases: dict[str, Phase]) -> Table:
    headings = [
        _PHASE,
        ("region", "Region", Unit.TEXT),
        ("category", "Category", Unit.TEXT),
        ("time_s", "Time", Unit.SECONDS),
        ("share", "Share", Unit.FRACTION),
    ]
    run_s = max(phase.end_s for phase in phases.values()) - phases["1"].start_s
    rows: list[tuple[Any, ...]] = []
    shown = []
    for number, phase in phases.items():
        is_major = "." not in number and (phase.iterations or phase.duration_s >= 0.01 * run_s)
        for rank, each in enumerate(phase.shares):
            if is_major and rank < _SHOWN_SHARES and each.share >= _SMALLEST_SHOWN:
                shown.append(len(rows))
            rows.append((number, each.region, each.category, each.time_s, each.share))
    return Table(
        "time_shares",
        "Where the time goes (exclusive, over all locations)",
        _columns(headings, rows),
        shown=shown,
        # A list of the largest needs no marks for the rows it skips.
        levels=[0] * len(rows),
    )


def _perturbed(perturbations: Sequence[Perturbation]) -> Table:
    headings = [_START, ("duration_s", "Duration", Unit.SECONDS), ("cause", "Cause", Unit.TEXT)]
    rows = [(each.start_s, each.end_s - each.start_s, each.cause) for each in perturbations]
    return Table("perturbed", "Perturbed regions", _columns(headings, rows), shown=_first(rows))


def _slow_iterations(phases: dict[str, Phase]) -> Table:
    headings = [
        _PHASE,
        ("iteration", "Iteration", Unit.COUNT),
        _START,
        ("duration_s", "Duration", Unit.SECONDS),
        ("factor", "Slower", Unit.RATIO),
        ("region", "Extra time in", Unit.TEXT),
        ("perturbed", "", Unit.TEXT),
    ]
    rows = [
        (
            number,
            slow.iteration,
            slow.start_s,
            slow.duration_s,
            slow.factor,
            slow.region,
            slow.perturbed,
        )
        for number, phase in phases.items()
        for slow in sorted(phase.slow_iterations, key=lambda each: -each.factor)
    ]
    columns = _columns(headings, rows)
    return Table("slow_iterations", "Slow iterations", columns, shown=_first(rows), detail=True)


def _intervals(phases: dict[str, Phase]) -> Table:
    headings = [
        _PHASE,
        ("periods", "Periods", Unit.NUMBER),
        ("interval_s", "Interval", Unit.SECONDS),
        ("multiplexing_error", "Multiplexing", Unit.FRACTION),
        ("mean_error", "Any one", Unit.FRACTION),
        ("single_error", "Single", Unit.FRACTION),
        ("long_error", "Long", Unit.FRACTION),
        ("multiple_error", "Multiple", Unit.FRACTION),
    ]
    rows = [
        (number, *(getattr(trial, key) for key, _, _ in headings[1:]))
        for number, phase in phases.items()
        for trial in phase.trials
    ]
    return Table(
        "intervals",
        "The error of multiplexing and of SimPoint's selections, by interval",
        _columns(headings, rows),
        f"Multiplexing is among {GROUPS} sets of counters.",
        detail=True,
    )


def _simpoints(phases: dict[str, Phase]) -> Table:
    headings = [
        _PHASE,
        ("technique", "Technique", Unit.TEXT),
        ("iteration", "Iteration", Unit.COUNT),
        _START,
        _END,
        ("weight", "Weight", Unit.FRACTION),
        ("error", "Error", Unit.FRACTION),
    ]
    rows = [
        (
            number,
            each.technique,
            point.iteration,
            point.start_s,
            point.end_s,
            point.weight,
            each.error,
        )
        for number, phase in phases.items()
        for each in phase.simpoints
        for point in each.points
    ]
    return Table("simpoints", "SimPoints at the period", _columns(headings, rows), detail=True)


def _iterations(phases: dict[str, Phase]) -> Table:
    headings = [
        _PHASE,
        ("iteration", "Iteration", Unit.COUNT),
        _START,
        ("duration_s", "Duration", Unit.SECONDS),
    ]
    blocks = [
        (
            np.full(len(phase.bounds_s[:-1]), number, object),
            *(phase.bound_numbers[:-1], phase.bounds_s[:-1], phase.durations_s),
        )
        for number, phase in phases.items()
    ]
    columns = [
        Column(*heading, np.concatenate([block[at] for block in blocks]))
        for at, heading in enumerate(headings)
    ]
    return Table("iterations", "Iterations", columns, shown=[], detail=True)
