"""The tables and figures of `tasks`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cubetools.analysis.tasks.assessment import Assessment
from cubetools.analysis.tasks.bands import overheads, rows_to_show
from cubetools.analysis.tasks.graph.model import PERCENTILE_KEYS
from cubetools.analysis.tasks.statistics import DEPTH, TagStatistics
from cubetools.results.description import Axis, Column, Figure, Mark, Series, Table
from cubetools.results.records import Field
from cubetools.units import Unit

_CONSTRUCT_FIELDS: Sequence[Field] = (
    Field("name", "", Unit.TEXT),
    Field("place", "construct", Unit.TEXT),
    Field("file", "", Unit.TEXT),
    Field("line", "", Unit.INDEX),
    Field("tasks", "tasks", Unit.COUNT),
    Field("time_s", "own time", Unit.SECONDS),
    Field("mean_s", "mean", Unit.SECONDS),
    Field("min_s", "", Unit.SECONDS),
    Field("max_s", "", Unit.SECONDS),
    *(Field(key, "", Unit.SECONDS) for key in PERCENTILE_KEYS),
    Field("creation_s", "creation", Unit.SECONDS, optional=True),
    Field("waiting_s", "", Unit.SECONDS),
    Field("total_s", "", Unit.SECONDS),
    Field("creation_cost_s", "", Unit.SECONDS),
    Field("creation_cost_source", "", Unit.TEXT),
    Field("overhead", "overhead", Unit.FRACTION),
    Field("imbalance", "", Unit.RATIO),
    Field("verdict", "verdict", Unit.TEXT),
    Field("reason", "", Unit.TEXT),
    Field("batch", "", Unit.COUNT),
    Field("split", "", Unit.COUNT),
)
_SPREAD_FIELDS: Sequence[Field] = (
    Field("place", "construct", Unit.TEXT),
    Field("min_s", "shortest", Unit.SECONDS),
    Field("max_s", "longest", Unit.SECONDS),
    Field("waiting_s", "waiting", Unit.SECONDS),
    Field("least_thread_s", "least", Unit.SECONDS, optional=True),
    Field("most_thread_s", "most", Unit.SECONDS, optional=True),
    Field("imbalance", "imbalance", Unit.RATIO),
)
_GROUP_FIELDS: Sequence[Field] = (
    Field("tasks", "tasks", Unit.COUNT),
    Field("time_s", "own time", Unit.SECONDS),
    Field("mean_s", "mean", Unit.SECONDS),
    Field("min_s", "min", Unit.SECONDS, optional=True),
    Field("max_s", "max", Unit.SECONDS, optional=True),
    Field("creation_s", "", Unit.SECONDS),
    Field("waiting_s", "waiting", Unit.SECONDS, optional=True),
    Field("overhead", "overhead", Unit.FRACTION),
)
_TRACED_SPREAD_FIELDS: Sequence[Field] = (
    *_SPREAD_FIELDS[:2],
    Field("median_s", "median", Unit.SECONDS),
    Field("p90_s", "90 %", Unit.SECONDS, optional=True),
    _SPREAD_FIELDS[2],
    Field("waiting_s", "waiting", Unit.SECONDS, optional=True),
    Field("least_thread_s", "", Unit.SECONDS),
    Field("most_thread_s", "", Unit.SECONDS),
    _SPREAD_FIELDS[-1],
)
_TRACED_GROUP_FIELDS: Sequence[Field] = (
    *_GROUP_FIELDS[:3],
    Field("min_s", "", Unit.SECONDS),
    Field("p10_s", "", Unit.SECONDS),
    Field("median_s", "median", Unit.SECONDS),
    Field("p90_s", "90 %", Unit.SECONDS, optional=True),
    Field("p99_s", "", Unit.SECONDS),
    _GROUP_FIELDS[4],
    Field("creation_s", "", Unit.SECONDS),
    Field("waiting_s", "", Unit.SECONDS),
    _GROUP_FIELDS[-1],
)
_NO_TAG = "no tag"


def construct_record(assessment: Assessment, number: int) -> dict[str, Any]:
    stats, judgement = assessment.stats, assessment.judgements[number]
    construct = stats.constructs[number]
    by_thread = construct.time_by_thread if stats.has_threads else np.array([np.nan])
    return {
        "name": construct.name,
        "place": construct.place,
        "file": construct.region.file,
        "line": construct.region.line,
        "tasks": construct.tasks,
        "time_s": construct.time_s,
        "mean_s": construct.mean_s,
        "min_s": construct.min_s,
        "max_s": construct.max_s,
        **dict(zip(PERCENTILE_KEYS, construct.percentiles, strict=True)),
        "creation_s": construct.creation_s,
        "waiting_s": construct.waiting_s,
        "total_s": construct.total_s,
        "creation_cost_s": np.nan if construct.flaw else judgement.cost.seconds,
        "creation_cost_source": None if construct.flaw else judgement.cost.source,
        "overhead": judgement.overhead,
        "least_thread_s": float(by_thread.min()),
        "most_thread_s": float(by_thread.max()),
        "imbalance": stats.imbalance(number),
        "verdict": judgement.verdict,
        "reason": judgement.reason,
        "batch": judgement.batch,
        "split": judgement.split,
    }


def sound_groups(assessment: Assessment, number: int, by: str) -> TagStatistics | None:
    construct, recursion = assessment.stats.constructs[number], assessment.recursion_of(number)
    if by != DEPTH:
        return construct.groups
    is_sound = assessment.stats.is_trace or (recursion and recursion.levels)
    return construct.depths if is_sound else None


def group_records(assessment: Assessment, number: int, by: str) -> list[dict[str, Any]]:
    groups = sound_groups(assessment, number, by)
    if groups is None:
        return []
    construct = assessment.stats.constructs[number]
    mean_s = groups.time_s / groups.tasks
    columns = {
        DEPTH if by == DEPTH else "value": np.array(groups.values, object),
        "tasks": groups.tasks.astype(np.int64),
        "time_s": groups.time_s,
        "mean_s": mean_s,
        "min_s": groups.min_s,
        "max_s": groups.max_s,
        "creation_s": groups.tasks * construct.creation_s / construct.tasks,
        "waiting_s": groups.waiting_s,
        "overhead": overheads(assessment.judgements[number].cost.seconds, mean_s),
    }
    if groups.percentiles is not None:
        columns |= dict(zip(PERCENTILE_KEYS, groups.percentiles.T, strict=True))
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def untagged_time_s(assessment: Assessment, number: int, by: str) -> float:
    groups = sound_groups(assessment, number, by)
    own_s = assessment.stats.constructs[number].time_s
    return float(np.maximum(own_s - groups.time_s.sum(), 0)) if groups else np.nan


def tables(assessment: Assessment, by: str) -> Iterator[Table]:
    constructs = assessment.stats.constructs
    records = [construct_record(assessment, at) for at in range(len(constructs))]
    yield Table(
        "constructs",
        "Task constructs",
        _columns(_CONSTRUCT_FIELDS, records),
        "Own time leaves out creating and waiting. Overhead is one creation over the mean.",
    )
    is_trace = assessment.stats.is_trace
    yield Table(
        "threads",
        "Spread over tasks and threads",
        _columns(_TRACED_SPREAD_FIELDS if is_trace else _SPREAD_FIELDS, records),
        "A task's own time. Imbalance is the busiest thread's own time over the mean thread's."
        if is_trace
        else "Shortest and longest include a task's creating and waiting. Least and most are own "
        "time on one thread, and imbalance is the most over the mean.",
    )
    yield _group_table(assessment, by)


def _group_table(assessment: Assessment, by: str) -> Table:
    key, is_trace = DEPTH if by == DEPTH else "value", assessment.stats.is_trace
    records: list[dict[str, Any]] = []
    shown: list[int] = []
    for number, construct in enumerate(assessment.stats.constructs):
        if not (rows := group_records(assessment, number, by)):
            continue
        notable = [int(np.argmax([row[name] for row in rows])) for name in ("tasks", "time_s")]
        shown += [len(records) + row for row in rows_to_show(len(rows), notable)]
        if not is_trace:
            shown.append(len(records) + len(rows))
            rows.append({key: _NO_TAG, "time_s": untagged_time_s(assessment, number, by)})
        records += [{"name": construct.name, "place": construct.place, **row} for row in rows]
    places = {record["place"] for record in records}
    fields: list[Field] = [
        Field("name", "", Unit.TEXT),
        Field("place", "construct" if len(places) > 1 else "", Unit.TEXT),
        Field(key, by, Unit.INDEX if by == DEPTH else Unit.TEXT),
        *(_TRACED_GROUP_FIELDS if is_trace else _GROUP_FIELDS),
    ]
    return Table(
        "depths" if by == DEPTH else "groups",
        f"Tasks by {by}" + (f" at {places.pop()}" if len(places) == 1 else ""),
        _columns(fields, records),
        "Depth is the nesting of tasks: 0 for a task that no other task created."
        if is_trace
        else "Min and max include creating and waiting. "
        "The time under no tag is mostly the tag's own.",
        shown=shown,
    )


def _columns(fields: Sequence[Field], records: Sequence[dict[str, Any]]) -> list[Column]:
    return [
        Column(key, title, unit, [record.get(key) for record in records], optional)
        for key, title, unit, optional in fields
    ]


def figures(assessment: Assessment, target: float) -> Iterator[Figure]:
    constructs = assessment.stats.constructs
    by_depth = {
        constructs[at].place: rows
        for at in range(len(constructs))
        if assessment.recursion_of(at)
        and not constructs[at].flaw
        and (rows := group_records(assessment, at, DEPTH))
    }

    def lines(key: str) -> list[Series]:
        return [
            Series(place, [row[DEPTH] for row in rows], [row[key] for row in rows], "joined points")
            for place, rows in by_depth.items()
        ]

    depth, overhead = Axis("depth", Unit.INDEX), Axis("overhead", Unit.FRACTION, log=True)
    aim = [Mark("target", target, axis="y")]
    sound = [at for at, construct in enumerate(constructs) if not construct.flaw]
    if by_depth:
        mean = Axis("mean own time", Unit.SECONDS, log=True)
        yield Figure("task_time", "Task time by depth", depth, mean, lines("mean_s"))
        yield Figure("overhead", "Overhead by depth", depth, overhead, lines("overhead"), aim)
    elif sound:
        names = [constructs[at].place for at in sound]
        points = Series(
            "overhead", names, [assessment.judgements[at].overhead for at in sound], "points"
        )
        construct_axis = Axis("construct", Unit.TEXT)
        yield Figure("overhead", "Overhead by construct", construct_axis, overhead, [points], aim)
