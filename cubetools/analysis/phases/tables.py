"""The tables of `phases`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cubetools.analysis.phases.phase import EFFICIENCIES, Perturbation, Phase, Row
from cubetools.analysis.phases.selection import GROUPS
from cubetools.analysis.phases.thresholds import MINOR, NEGLIGIBLE
from cubetools.arrays import Floats
from cubetools.results.description import Column, Table
from cubetools.results.records import Field, columns_of
from cubetools.units import Unit

_SHOWN_SHARES, _SHOWN_ROWS = 4, 10
_FIELDS = (
    Field("phase", "Phase", Unit.TEXT),
    Field("kind", "Kind", Unit.TEXT, optional=True),
    Field("technique", "Technique", Unit.TEXT),
    Field("iteration", "Iteration", Unit.COUNT),
    Field("start_s", "Start", Unit.SECONDS),
    Field("end_s", "End", Unit.SECONDS),
    Field("duration_s", "Duration", Unit.SECONDS),
    Field("iterations", "Iterations", Unit.COUNT),
    Field("period_s", "Period", Unit.SECONDS),
    Field("load_imbalance", "Imbalance", Unit.RATIO),
    Field("busiest_location", "Busiest", Unit.TEXT),
    Field("slow_iterations", "Slow", Unit.COUNT),
    Field("representative_start_s", "", Unit.SECONDS),
    Field("representative_end_s", "", Unit.SECONDS),
    Field("representative_error", "", Unit.FRACTION),
    Field("load_balance", "Load balance", Unit.FRACTION),
    Field("communication_efficiency", "Communication", Unit.FRACTION),
    Field("serialisation_efficiency", "Serialisation", Unit.FRACTION),
    Field("transfer_efficiency", "Transfer", Unit.FRACTION),
    Field("parallel_efficiency", "Parallel", Unit.FRACTION),
    Field("iteration_imbalance", "Imbalance by iteration", Unit.RATIO, optional=True),
    Field("imbalance_region", "", Unit.TEXT),
    Field("factor", "Slower", Unit.RATIO),
    Field("region", "Region", Unit.TEXT),
    Field("category", "Category", Unit.TEXT),
    Field("time_s", "Time", Unit.SECONDS),
    Field("share", "Share", Unit.FRACTION),
    Field("cause", "Cause", Unit.TEXT),
    Field("perturbed", "", Unit.TEXT),
    Field("periods", "Periods", Unit.NUMBER),
    Field("interval_s", "Interval", Unit.SECONDS),
    Field("multiplexing_error", "Multiplexing", Unit.FRACTION),
    Field("mean_error", "Any one", Unit.FRACTION),
    Field("single_error", "Single", Unit.FRACTION),
    Field("long_error", "Long", Unit.FRACTION),
    Field("multiple_error", "Multiple", Unit.FRACTION),
    Field("weight", "Weight", Unit.FRACTION),
    Field("error", "Error", Unit.FRACTION),
)
_BY_KEY = {field.key: field for field in _FIELDS}


def _columns(rows: Sequence[Any], keys: str) -> list[Column]:
    return columns_of(rows, *(_BY_KEY[key] for key in keys.split()))


def describe(
    phases: dict[str, Phase], perturbations: Sequence[Perturbation], samples: dict[str, Floats]
) -> Iterator[Table]:
    outermost = [number for number in phases if "." not in number]
    longest = sorted(outermost, key=lambda each: -phases[each].duration_s)[:_SHOWN_ROWS]
    yield from _overview(phases, longest)
    yield from _times(phases, longest[:_SHOWN_SHARES])
    columns = _columns(perturbations, "start_s duration_s cause")
    shown = range(len(perturbations))[:_SHOWN_ROWS]
    yield Table("perturbed", "Perturbed regions", columns, shown=shown)
    yield from _details(phases)
    columns = [Column(name, name, Unit.NUMBER, values) for name, values in samples.items()]
    yield Table("signals", "Signals", columns, shown=[], detail=True)


def _overview(phases: dict[str, Phase], longest: list[str]) -> Iterator[Table]:
    def shown(rows: list[Row]) -> list[int]:
        return [at for at, row in enumerate(rows) if row["phase"].partition(".")[0] in longest]

    rows = [phase.data() | {"phase": number} for number, phase in phases.items()]
    for row in rows:
        row["slow_iterations"] = len(row["slow_iterations"]) if row["iterations"] else None
        for key in ("start_s", "end_s", "error"):
            row[f"representative_{key}"] = getattr(row["representative"], key, None)
    keys = "phase kind start_s end_s iterations period_s load_imbalance busiest_location"
    # That a run has no iterations, or no known balance, is an answer too.
    columns = _columns(rows, f"{keys} slow_iterations")
    columns = [replace(each, title=_BY_KEY[each.key].title) for each in columns]
    keys = f"representative_start_s representative_end_s representative_error {EFFICIENCIES}"
    columns += [replace(each, title="") for each in _columns(rows, keys)]
    note = "An inner loop is shown in one typical iteration of the loop around it."
    is_nested = any(phase.children for phase in phases.values())
    yield Table("phases", "Phases", columns, note if is_nested else "", shown(rows))
    rows = [row for row in rows if row["load_balance"]]
    keys = f"phase load_balance {EFFICIENCIES} iteration_imbalance imbalance_region"
    yield Table("efficiencies", "POP efficiencies", _columns(rows, keys), shown=shown(rows))


def _times(phases: dict[str, Phase], longest: list[str]) -> Iterator[Table]:
    rows = [
        {"phase": number, "category": key, "time_s": time_s, "share": time_s / sum(times.values())}
        for number, phase in phases.items()
        if (times := phase.categories)
        for key, time_s in times.items()
        if time_s
    ]
    columns = _columns(rows, "phase category time_s share")
    yield Table("categories", "Time by category (over all locations)", columns, detail=True)
    least_s = NEGLIGIBLE * phases[longest[0]].duration_s
    rows, shown = [], []
    for number, phase in phases.items():
        for rank, each in enumerate(phase.time_shares):
            is_major = number in longest and phase.duration_s >= least_s and rank < _SHOWN_SHARES
            shown += [len(rows)] if is_major and each["share"] >= MINOR / 2 else []
            rows.append({"phase": number, **each})
    title = "Where the time goes (exclusive, over all locations)"
    columns = _columns(rows, "phase region category time_s share")
    # A list of the largest needs no marks for the rows it skips.
    yield Table("time_shares", title, columns, shown=shown, levels=[0] * len(rows))


def _details(phases: dict[str, Phase]) -> Iterator[Table]:
    slow, intervals, points = list[Row](), list[Row](), list[Row]()
    for number, phase in phases.items():
        own, worst = {"phase": number}, sorted(phase.slow_iterations, key=lambda each: -each.factor)
        slow += [own | vars(each) for each in worst]
        intervals += [own | each for each in phase.intervals]
        points += [own | each | point for each in phase.simpoints for point in each["points"]]
    columns = _columns(slow, "phase iteration start_s duration_s factor region perturbed")
    shown = range(len(slow))[:_SHOWN_ROWS]
    yield Table("slow_iterations", "Slow iterations", columns, shown=shown, detail=True)
    errors = "multiplexing_error mean_error single_error long_error multiple_error"
    columns = _columns(intervals, f"phase periods interval_s {errors}")
    title = "The error of multiplexing and of SimPoint's selections, by interval"
    note = f"Multiplexing is among {GROUPS} sets of counters."
    yield Table("intervals", title, columns, note, detail=True)
    columns = _columns(points, "phase technique iteration start_s end_s weight error")
    yield Table("simpoints", "SimPoints at the period", columns, detail=True)

    # From arrays, since it can have many rows.
    blocks: dict[str, list[Any]] = {
        "phase": [np.full(len(each.durations_s), at, object) for at, each in phases.items()],
        "iteration": [each.bound_numbers[:-1] for each in phases.values()],
        "start_s": [each.bounds_s[:-1] for each in phases.values()],
        "duration_s": [each.durations_s for each in phases.values()],
    }
    columns = [Column(*_BY_KEY[key][:3], np.concatenate(blocks[key])) for key in blocks]
    yield Table("iterations", "Iterations", columns, shown=[], detail=True)
