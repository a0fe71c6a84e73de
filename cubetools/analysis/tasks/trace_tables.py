"""The tables, figures and JSON keys that only a trace gives."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.assessment import MOST_IN_DETAIL
from cubetools.analysis.tasks.graph.model import SIZE_EDGES_S
from cubetools.analysis.tasks.statistics import TaskStatistics, TraceStatistics
from cubetools.results.description import Axis, Column, Figure, Series, Table
from cubetools.units import Unit

OUTSIDE_TASKS = "outside tasks"


def data(stats: TaskStatistics) -> dict[str, Any]:
    traced = stats.traced
    span = traced.span if traced else None
    known = {table.key: table.records() for table in tables(stats)}
    return {
        "source": "trace" if stats.is_trace else "profile",
        "work_s": span.work_s if span else None,
        "span_s": span.span_s if span else None,
        "parallelism": span.parallelism if span else None,
        "span_source": span.source if span else None,
        "traced_s": traced.wall_s if traced else None,
        "replayed_s": traced.replayed_s if traced else None,
        **{key: known.get(key, []) for key in ("critical_path", "ranks", "sizes")},
    }


def tables(stats: TaskStatistics, shown: Sequence[int] = ()) -> Iterator[Table]:
    if not (traced := stats.traced):
        return
    yield _size_table(stats, traced, shown)
    if not (span := traced.span):
        return
    names = [*(each.name for each in stats.constructs), OUTSIDE_TASKS]
    places = [*(each.place for each in stats.constructs), OUTSIDE_TASKS]
    work_s = [max(each.time_s - each.library_s, 0) for each in stats.constructs]
    summed = " Ranks are summed." * (len(span.ranks) > 1)
    table = Table(
        "critical_path",
        "Critical path",
        [
            Column("name", "", Unit.TEXT, names),
            Column("place", "construct", Unit.TEXT, places),
            Column("work_s", "work", Unit.SECONDS, [*work_s, max(span.work_s - sum(work_s), 0)]),
            Column("tasks", "tasks on path", Unit.COUNT, [*span.path_tasks[:-1].tolist(), None]),
            Column("time_s", "time on path", Unit.SECONDS, span.path_s),
            Column("share", "share", Unit.FRACTION, span.path_s / span.path_s.sum()),
        ],
        f"Of the stretches between barriers that have tasks.{summed} "
        + replay_check(traced.wall_s, traced.replayed_s),
        shown=[*shown, len(stats.constructs)],
    )
    if span.source == "graph":
        yield table
    with np.errstate(invalid="ignore"):
        parallelism = span.own_by_rank_s / span.span_by_rank_s
    yield Table(
        "ranks",
        "Work and span by rank",
        [
            Column("rank", "rank", Unit.INDEX, span.ranks),
            Column("work_s", "work", Unit.SECONDS, span.work_by_rank_s),
            Column("span_s", "span", Unit.SECONDS, span.span_by_rank_s),
            Column("parallelism", "parallelism", Unit.NUMBER, parallelism),
        ],
        detail=True,
    )


def replay_check(traced_s: float, replayed_s: float) -> str:
    if np.isnan(replayed_s):
        return ""
    return (
        f"The traced run took {units.seconds(traced_s)}, and its replay with the measured "
        f"times takes {units.seconds(replayed_s)}."
    )


def _size_table(stats: TaskStatistics, traced: TraceStatistics, shown: Sequence[int]) -> Table:
    construct, size = np.nonzero(traced.size_tasks)
    members = [stats.constructs[at] for at in construct.tolist()]
    tasks, time_s = traced.size_tasks[construct, size], traced.size_time_s[construct, size]
    title = "construct" * (len(stats.constructs) > 1)
    return Table(
        "sizes",
        "Tasks by own time",
        [
            Column("name", "", Unit.TEXT, [each.name for each in members]),
            Column("place", title, Unit.TEXT, [each.place for each in members]),
            Column("from_s", "from", Unit.SECONDS, SIZE_EDGES_S[size]),
            Column("to_s", "under", Unit.SECONDS, np.append(SIZE_EDGES_S[1:], np.nan)[size]),
            Column("tasks", "tasks", Unit.COUNT, tasks),
            Column("task_share", "share", Unit.FRACTION, tasks / [e.tasks for e in members]),
            Column("time_s", "own time", Unit.SECONDS, time_s),
            Column("time_share", "share", Unit.FRACTION, time_s / [e.time_s or 1 for e in members]),
        ],
        shown=np.flatnonzero(np.isin(construct, shown[:MOST_IN_DETAIL])),
    )


def figures(stats: TaskStatistics, shown: Sequence[int]) -> Iterator[Figure]:
    if not (traced := stats.traced):
        return
    middles_s = np.maximum(SIZE_EDGES_S, SIZE_EDGES_S[1] / 3) * np.sqrt(3)
    series = [
        Series(stats.constructs[at].place, middles_s[tasks > 0], tasks[tasks > 0], "joined points")
        for at, tasks in zip(shown, traced.size_tasks[list(shown)], strict=True)
    ]
    size, count = Axis("own time", Unit.SECONDS, log=True), Axis("tasks", Unit.COUNT, log=True)
    yield Figure("sizes", "Tasks by own time", size, count, series)
