"""The findings, tables and JSON keys that come from replaying a trace."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.cutoff.advise import Advice, Recommendation
from cubetools.analysis.tasks.cutoff.replayed import Replayed, SizeCuts
from cubetools.analysis.tasks.trace_tables import replay_check
from cubetools.results.description import Axis, Column, Figure, Finding, Series, Table
from cubetools.units import Unit


def size_finding(recommendation: Recommendation) -> Finding | None:
    advice = recommendation.advice
    cuts = advice.replayed.size_cuts if advice and advice.replayed else None
    if not cuts or not cuts.is_clearly_better:
        return None
    least_s, gain = cuts.least_s[cuts.chosen], 1 - cuts.relative_time[cuts.chosen]
    return Finding(
        f"A cut by size would be clearly better at {recommendation.place}: create no task "
        f"under {units.seconds(least_s)}.",
        f"The work splits unevenly, so any depth leaves tasks of very unequal size. With "
        f"{units.counted(cuts.tasks[cuts.chosen], 'task')}, the cut by size takes "
        f"{units.percent(gain)} less time than the best depth.",
        "If your code can tell how much work a call stands for, branch to serial code under "
        f"1/{cuts.whole_s / least_s:,.0f} of the traced input's whole work.",
        evidence="speedup",
    )


def record(advice: Advice | None) -> dict[str, Any]:
    replayed = advice.replayed if advice else None
    cuts = replayed.size_cuts if replayed else None
    return {
        "depth_counts": None if not advice else "nested tasks" if replayed else "tags",
        "speedup": _speedup_table(replayed, "", "").records() if replayed else [],
        "size_cut": None if not cuts else _size_record(cuts),
        "traced_s": replayed.traced_s if replayed else None,
        "replayed_s": replayed.replayed_s if replayed else None,
    }


def _size_record(cuts: SizeCuts) -> dict[str, Any]:
    predicted = _size_table(cuts, "", "").records()
    return predicted[cuts.chosen] | {"is_better": cuts.is_clearly_better, "predicted": predicted}


def tables(advice: Advice, suffix: str, of: str) -> Iterator[Table]:
    if replayed := advice.replayed:
        yield _speedup_table(replayed, suffix, of)
        if replayed.size_cuts:
            yield _size_table(replayed.size_cuts, suffix, of)


def _speedup_table(replayed: Replayed, suffix: str, of: str) -> Table:
    speedups = replayed.speedups
    return Table(
        f"speedup{suffix}",
        f"Predicted speedup{of}",
        [
            Column("threads", "threads", Unit.COUNT, speedups.threads),
            Column("without_cutoff", "as traced", Unit.RATIO, speedups.without_cutoff),
            Column("with_cutoff", "with the cut-off", Unit.RATIO, speedups.with_cutoff),
            Column("with_size_cut", "cut by size", Unit.RATIO, speedups.with_size_cut),
        ],
        "Over the recursion without tasks. The cuts are the same in every row; --threads chooses "
        "them for another team. " + replay_check(replayed.traced_s, replayed.replayed_s),
    )


def _size_table(cuts: SizeCuts, suffix: str, of: str) -> Table:
    return Table(
        f"size_cuts{suffix}",
        f"Predicted time by least task size{of}",
        [
            Column("least_s", "least size", Unit.SECONDS, cuts.least_s),
            Column("share", "of the work", Unit.FRACTION, cuts.least_s / cuts.whole_s),
            Column("tasks", "tasks", Unit.COUNT, cuts.tasks),
            Column("relative_time", "time", Unit.RATIO, cuts.relative_time),
        ],
        "A task's size includes all work below it. Time is relative to the best depth.",
        detail=not cuts.is_clearly_better,
    )


def figures(advice: Advice, suffix: str, of: str) -> Iterator[Figure]:
    if not advice.replayed:
        return
    speedups = advice.replayed.speedups
    lines = {
        "as traced": speedups.without_cutoff,
        f"cut-off {advice.choice.cutoff}": speedups.with_cutoff,
        "cut by size": speedups.with_size_cut,
    }
    series = [
        Series(label, speedups.threads, values, "joined points")
        for label, values in lines.items()
        if np.isfinite(values).all()
    ]
    yield Figure(
        f"speedup{suffix}",
        f"Predicted speedup{of}",
        Axis("threads", Unit.COUNT, log=True),
        Axis("speedup", Unit.RATIO, log=True),
        [*series, Series("ideal", speedups.threads, speedups.threads, "reference")],
    )
