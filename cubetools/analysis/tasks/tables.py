"""The tables and figures of `tasks`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.assessment import Assessment
from cubetools.analysis.tasks.granularity import Judgement
from cubetools.analysis.tasks.statistics import (
    DEPTH,
    PERCENTILES,
    SIZE_EDGES_S,
    Construct,
    CriticalPath,
    TaskStatistics,
)
from cubetools.results.description import Axis, Column, Figure, Mark, Series, Table
from cubetools.results.records import Field, columns_of, record_of
from cubetools.units import Unit

_MOST_IN_DETAIL, _MOST_SHOWN = 4, 12
_MOST_ROWS, _FIRST_ROWS = 16, 4
_OUTSIDE_TASKS = "outside tasks"
_PLACE = Field("place", "construct", Unit.TEXT)
_SUMS = (
    Field("tasks", "tasks", Unit.COUNT),
    Field("time_s", "own time", Unit.SECONDS),
    Field("mean_s", "mean", Unit.SECONDS),
)
_MIDDLE = (Field("median_s", "median", Unit.SECONDS), Field("p90_s", "90 %", Unit.SECONDS, True))
_OVERHEAD = Field("overhead", "overhead", Unit.FRACTION)


def rows_to_show(count: int, notable: Iterable[int]) -> list[int]:
    """All rows of a short table; of a long one, its two ends and the notable ones."""
    if count <= _MOST_ROWS:
        return list(range(count))
    rows = {*range(_FIRST_ROWS), count - 1, *(row for row in notable if 0 <= row < count)}
    # A fold that hides a single row saves nothing.
    return sorted(rows | {row + 1 for row in rows if row + 2 in rows})


def replay_note(traced_s: float, replayed_s: float) -> str:
    if np.isnan(replayed_s):
        return ""
    return (
        f"The traced run took {units.seconds(traced_s)}, and its replay with the measured "
        f"times takes {units.seconds(replayed_s)}."
    )


def construct_record(judged: Judgement) -> dict[str, Any]:
    construct = judged.construct
    by_thread_s = construct.time_by_thread if judged.stats.has_threads else np.array([np.nan])
    return {
        "name": construct.region.name,
        "place": construct.place,
        "function": construct.function or None,
        **record_of(construct.region, "file line"),
        **record_of(construct, "tasks time_s mean_s min_s max_s"),
        **{key: construct.percentiles.get(key, np.nan) for key in PERCENTILES},
        **record_of(construct, "creation_s waiting_s total_s"),
        "creation_cost_s": np.nan if construct.flaw else judged.cost.seconds,
        "creation_cost_source": None if construct.flaw else judged.cost.source,
        "overhead": judged.overhead,
        "least_thread_s": float(by_thread_s.min()),
        "most_thread_s": float(by_thread_s.max()),
        "imbalance": float(by_thread_s.max() / (by_thread_s.mean() or np.nan)),
        **record_of(judged, "verdict cause reason batch split"),
    }


def group_records(judged: Judgement, by: str) -> list[dict[str, Any]]:
    """A construct's tasks by the value of a tag, if that is sound."""
    construct = judged.construct
    has_depths = judged.stats.is_trace or (judged.recursion and judged.recursion.depths)
    groups = construct.depths if by == DEPTH else construct.groups
    if not groups or (by == DEPTH and not has_depths):
        return []
    mean_s = groups.time_s / groups.tasks
    columns = {
        DEPTH if by == DEPTH else "value": np.array(groups.values, object),
        "tasks": groups.tasks.astype(np.int64),
        "time_s": groups.time_s,
        "mean_s": mean_s,
        **record_of(groups, "min_s max_s"),
        "creation_s": groups.tasks * construct.creation_s / construct.tasks,
        "waiting_s": groups.waiting_s,
        "overhead": judged.cost.over(mean_s),
        **groups.percentiles,
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def untagged_time_s(construct: Construct, rows: Sequence[dict[str, Any]]) -> float:
    tagged_s = np.sum([row["time_s"] for row in rows] or np.nan)
    return float(np.maximum(construct.time_s - tagged_s, 0))


def _notable(run: Assessment) -> list[Construct]:
    """All of a few constructs. Of many, those with the most at stake or the most time."""
    weights = {
        each: (judged.stake_s or 0, np.nan_to_num(each.time_s))
        for each, judged in run.judgements.items()
    }
    if len(weights) <= _MOST_IN_DETAIL:
        return list(weights)
    return sorted(weights, key=weights.__getitem__, reverse=True)[:_MOST_SHOWN]


def tables(run: Assessment, by: str) -> Iterator[Table]:
    records, notable = list(map(construct_record, run.judgements.values())), _notable(run)
    shown, stats = [each.number for each in notable], run.stats
    columns = columns_of(
        records,
        "name",
        _PLACE,
        "function file line",
        *_SUMS,
        "min_s max_s p10_s median_s p90_s p99_s",
        Field("creation_s", "creation", Unit.SECONDS, optional=True),
        "waiting_s total_s creation_cost_s creation_cost_source",
        _OVERHEAD,
        "imbalance",
        Field("verdict", "verdict", Unit.TEXT),
        "cause reason batch split",
    )
    note = "Own time leaves out creating and waiting. Overhead is one creation over the mean."
    yield Table("constructs", "Task constructs", columns, note, shown)
    columns = columns_of(
        records,
        _PLACE,
        Field("min_s", "shortest", Unit.SECONDS),
        *(_MIDDLE if stats.is_trace else ()),
        Field("max_s", "longest", Unit.SECONDS),
        Field("waiting_s", "waiting", Unit.SECONDS, optional=stats.is_trace),
        Field("least_thread_s", "" if stats.is_trace else "least", Unit.SECONDS, optional=True),
        Field("most_thread_s", "" if stats.is_trace else "most", Unit.SECONDS, optional=True),
        Field("imbalance", "imbalance", Unit.RATIO),
    )
    note = (
        "A task's own time. Imbalance is the busiest thread's own time over the mean thread's."
        if stats.is_trace
        else "Shortest and longest include a task's creating and waiting. Least and most are own "
        "time on one thread, and imbalance is the most over the mean."
    )
    yield Table("threads", "Spread over tasks and threads", columns, note, shown)
    yield _group_table(run, by, notable[:_MOST_IN_DETAIL])
    if stats.graph:
        yield _size_table(stats.constructs, shown[:_MOST_IN_DETAIL])
    if stats.span:
        yield from _span_tables(stats, stats.span, shown)


def _group_table(run: Assessment, by: str, in_detail: Sequence[Construct]) -> Table:
    key, is_trace = DEPTH if by == DEPTH else "value", run.stats.is_trace
    records: list[dict[str, Any]] = []
    shown: list[int] = []
    for each, judged in run.judgements.items():
        if not (rows := group_records(judged, by)):
            continue
        largest = [int(np.argmax([row[name] for row in rows])) for name in ("tasks", "time_s")]
        chosen = rows_to_show(len(rows), largest)
        if not is_trace:
            chosen.append(len(rows))
            untagged = {key: "no tag", "time_s": untagged_time_s(each, rows)}
            rows.append(dict.fromkeys(rows[0]) | untagged)
        if each in in_detail:
            shown += [len(records) + row for row in chosen]
        records += [{"name": each.region.name, "place": each.place, **row} for row in rows]
    places = {record["place"] for record in records}
    columns = columns_of(
        records,
        "name",
        _PLACE if len(places) > 1 else "place",
        Field(key, by, Unit.INDEX if by == DEPTH else Unit.TEXT),
        *_SUMS,
        Field("min_s", "" if is_trace else "min", Unit.SECONDS, optional=True),
        *(("p10_s", *_MIDDLE, "p99_s") if is_trace else ()),
        Field("max_s", "max", Unit.SECONDS, optional=True),
        "creation_s",
        Field("waiting_s", "" if is_trace else "waiting", Unit.SECONDS, optional=True),
        _OVERHEAD,
    )
    note = (
        "Depth is the nesting of tasks: 0 for a task that no other task created."
        if is_trace
        else "Min and max include creating and waiting. "
        "The time under no tag is mostly the tag's own."
    )
    title = f"Tasks by {by}" + (f" at {places.pop()}" if len(places) == 1 else "")
    return Table("depths" if by == DEPTH else "groups", title, columns, note, shown)


def _size_table(constructs: Sequence[Construct], in_detail: Sequence[int]) -> Table:
    tasks, time_s = np.stack([(e.tasks_by_size, e.time_by_size_s) for e in constructs], axis=1)
    number, size = np.nonzero(tasks)
    members = [constructs[at] for at in number.tolist()]
    tasks, time_s = tasks[number, size].astype(np.int64), time_s[number, size]
    columns = [
        Column("name", "", Unit.TEXT, [each.region.name for each in members]),
        *columns_of(members, _PLACE if len(constructs) > 1 else "place"),
        Column("from_s", "from", Unit.SECONDS, SIZE_EDGES_S[size]),
        Column("to_s", "under", Unit.SECONDS, np.append(SIZE_EDGES_S[1:], np.nan)[size]),
        Column("tasks", "tasks", Unit.COUNT, tasks),
        Column("task_share", "share", Unit.FRACTION, tasks / [e.tasks for e in members]),
        Column("time_s", "own time", Unit.SECONDS, time_s),
        Column("time_share", "share", Unit.FRACTION, time_s / [e.time_s or 1 for e in members]),
    ]
    shown = np.flatnonzero(np.isin(number, in_detail))
    return Table("sizes", "Tasks by own time", columns, shown=shown)


def _span_tables(stats: TaskStatistics, span: CriticalPath, shown: list[int]) -> Iterator[Table]:
    constructs = stats.constructs
    if span.span_source == "graph":
        work_s = [max(each.time_s - each.library_s, 0) for each in constructs]
        names, places = [e.region.name for e in constructs], [e.place for e in constructs]
        columns = [
            Column("name", "", Unit.TEXT, [*names, _OUTSIDE_TASKS]),
            Column("place", "construct", Unit.TEXT, [*places, _OUTSIDE_TASKS]),
            Column("work_s", "work", Unit.SECONDS, [*work_s, max(span.work_s - sum(work_s), 0)]),
            Column("tasks", "tasks on path", Unit.COUNT, [*span.path_tasks[:-1].tolist(), None]),
            Column("time_s", "time on path", Unit.SECONDS, span.path_s),
            Column("share", "share", Unit.FRACTION, span.path_s / span.path_s.sum()),
        ]
        note = "Of the stretches between barriers that have tasks. "
        note += "Ranks are summed. " if len(span.ranks) > 1 else ""
        note += replay_note(stats.traced_s, stats.replayed_s)
        yield Table("critical_path", "Critical path", columns, note, [*shown, len(constructs)])
    with np.errstate(invalid="ignore"):
        parallelism = span.own_by_rank_s / span.span_by_rank_s
    columns = [
        Column("rank", "rank", Unit.INDEX, span.ranks),
        Column("work_s", "work", Unit.SECONDS, span.work_by_rank_s),
        Column("span_s", "span", Unit.SECONDS, span.span_by_rank_s),
        Column("parallelism", "parallelism", Unit.NUMBER, parallelism),
    ]
    yield Table("ranks", "Work and span by rank", columns, detail=True)


def figures(run: Assessment) -> Iterator[Figure]:
    sound = [run.judgements[each] for each in _notable(run) if not each.flaw]
    by_depth = {e.construct.place: group_records(e, DEPTH) for e in sound if e.recursion}

    def lines(key: str) -> list[Series]:
        return [
            Series(place, [row[DEPTH] for row in rows], [row[key] for row in rows], "joined points")
            for place, rows in by_depth.items()
            if rows
        ]

    depth, overhead = Axis("depth", Unit.INDEX), Axis("overhead", Unit.FRACTION, log=True)
    aim = [Mark("target", run.goal.target, axis="y")]
    if any(by_depth.values()):
        mean = Axis("mean own time", Unit.SECONDS, log=True)
        yield Figure("task_time", "Task time by depth", depth, mean, lines("mean_s"))
        yield Figure("overhead", "Overhead by depth", depth, overhead, lines("overhead"), aim)
    elif sound:
        names, shares = [e.construct.place for e in sound], [e.overhead for e in sound]
        points, x = Series("overhead", names, shares, "points"), Axis("construct", Unit.TEXT)
        yield Figure("overhead", "Overhead by construct", x, overhead, [points], aim)
    if run.stats.graph:
        middles_s = np.maximum(SIZE_EDGES_S, SIZE_EDGES_S[1] / 3) * np.sqrt(3)
        series = [
            Series(place, middles_s[tasks > 0], tasks[tasks > 0], "joined points")
            for place, tasks in ((e.construct.place, e.construct.tasks_by_size) for e in sound)
        ]
        size, count = Axis("own time", Unit.SECONDS, log=True), Axis("tasks", Unit.COUNT, log=True)
        yield Figure("sizes", "Tasks by own time", size, count, series)
