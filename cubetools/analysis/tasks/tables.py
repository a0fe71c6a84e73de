"""The tables and figures of `tasks`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cubetools.analysis.tasks.assessment import MOST_IN_DETAIL, Assessment
from cubetools.analysis.tasks.bands import overheads, rows_to_show
from cubetools.analysis.tasks.graph.model import PERCENTILE_KEYS
from cubetools.analysis.tasks.statistics import DEPTH, TagStatistics
from cubetools.results.description import Axis, Figure, Mark, Series, Table
from cubetools.results.records import Field, columns_of
from cubetools.units import Unit

_CONSTRUCT_FIELDS: Sequence[Field] = (
    Field("name", "", Unit.TEXT),
    Field("place", "construct", Unit.TEXT),
    Field("function", "", Unit.TEXT),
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
    Field("cause", "", Unit.TEXT),
    Field("reason", "", Unit.TEXT),
    Field("batch", "", Unit.COUNT),
    Field("split", "", Unit.COUNT),
)
_NO_TAG = "no tag"
_MIDDLE = (Field("median_s", "median", Unit.SECONDS), Field("p90_s", "90 %", Unit.SECONDS, True))


def construct_record(assessment: Assessment, number: int) -> dict[str, Any]:
    stats, judgement = assessment.stats, assessment.judgements[number]
    construct = stats.constructs[number]
    by_thread = construct.time_by_thread if stats.has_threads else np.array([np.nan])
    return {
        "name": construct.name,
        "place": construct.place,
        "function": construct.function or None,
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
        "cause": judgement.cause,
        "reason": judgement.reason,
        "batch": judgement.batch,
        "split": judgement.split,
    }


def _sound_groups(assessment: Assessment, number: int, by: str) -> TagStatistics | None:
    construct, recursion = assessment.stats.constructs[number], assessment.recursion_of(number)
    if by != DEPTH:
        return construct.groups
    is_sound = assessment.stats.is_trace or (recursion and recursion.levels)
    return construct.depths if is_sound else None


def group_records(assessment: Assessment, number: int, by: str) -> list[dict[str, Any]]:
    groups = _sound_groups(assessment, number, by)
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
    groups = _sound_groups(assessment, number, by)
    own_s = assessment.stats.constructs[number].time_s
    return float(np.maximum(own_s - groups.time_s.sum(), 0)) if groups else np.nan


def tables(assessment: Assessment, by: str) -> Iterator[Table]:
    constructs = assessment.stats.constructs
    records = [construct_record(assessment, at) for at in range(len(constructs))]
    yield Table(
        "constructs",
        "Task constructs",
        columns_of(records, *_CONSTRUCT_FIELDS),
        "Own time leaves out creating and waiting. Overhead is one creation over the mean.",
        shown=assessment.notable,
    )
    is_trace = assessment.stats.is_trace
    spread = [
        Field("place", "construct", Unit.TEXT),
        Field("min_s", "shortest", Unit.SECONDS),
        *_MIDDLE * is_trace,
        Field("max_s", "longest", Unit.SECONDS),
        Field("waiting_s", "waiting", Unit.SECONDS, optional=is_trace),
        Field("least_thread_s", "" if is_trace else "least", Unit.SECONDS, optional=True),
        Field("most_thread_s", "" if is_trace else "most", Unit.SECONDS, optional=True),
        Field("imbalance", "imbalance", Unit.RATIO),
    ]
    yield Table(
        "threads",
        "Spread over tasks and threads",
        columns_of(records, *spread),
        "A task's own time. Imbalance is the busiest thread's own time over the mean thread's."
        if is_trace
        else "Shortest and longest include a task's creating and waiting. Least and most are own "
        "time on one thread, and imbalance is the most over the mean.",
        shown=assessment.notable,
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
        if is_shown := number in assessment.notable[:MOST_IN_DETAIL]:
            shown += [len(records) + row for row in rows_to_show(len(rows), notable)]
        if not is_trace:
            shown += [len(records) + len(rows)] * is_shown
            untagged = {key: _NO_TAG, "time_s": untagged_time_s(assessment, number, by)}
            rows.append(dict.fromkeys(rows[0]) | untagged)
        records += [{"name": construct.name, "place": construct.place, **row} for row in rows]
    places = {record["place"] for record in records}
    fields: list[Field] = [
        Field("name", "", Unit.TEXT),
        Field("place", "construct" if len(places) > 1 else "", Unit.TEXT),
        Field(key, by, Unit.INDEX if by == DEPTH else Unit.TEXT),
        Field("tasks", "tasks", Unit.COUNT),
        Field("time_s", "own time", Unit.SECONDS),
        Field("mean_s", "mean", Unit.SECONDS),
        Field("min_s", "" if is_trace else "min", Unit.SECONDS, optional=True),
        *[Field("p10_s", "", Unit.SECONDS), *_MIDDLE, Field("p99_s", "", Unit.SECONDS)] * is_trace,
        Field("max_s", "max", Unit.SECONDS, optional=True),
        Field("creation_s", "", Unit.SECONDS),
        Field("waiting_s", "" if is_trace else "waiting", Unit.SECONDS, optional=True),
        Field("overhead", "overhead", Unit.FRACTION),
    ]
    return Table(
        "depths" if by == DEPTH else "groups",
        f"Tasks by {by}" + (f" at {places.pop()}" if len(places) == 1 else ""),
        columns_of(records, *fields),
        "Depth is the nesting of tasks: 0 for a task that no other task created."
        if is_trace
        else "Min and max include creating and waiting. "
        "The time under no tag is mostly the tag's own.",
        shown=shown,
    )


def figures(assessment: Assessment) -> Iterator[Figure]:
    constructs = assessment.stats.constructs
    by_depth = {
        constructs[at].place: rows
        for at in assessment.notable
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
    aim = [Mark("target", assessment.goal.target, axis="y")]
    if by_depth:
        mean = Axis("mean own time", Unit.SECONDS, log=True)
        yield Figure("task_time", "Task time by depth", depth, mean, lines("mean_s"))
        yield Figure("overhead", "Overhead by depth", depth, overhead, lines("overhead"), aim)
    elif sound := [at for at in assessment.notable if not constructs[at].flaw]:
        shares = [assessment.judgements[at].overhead for at in sound]
        points = Series("overhead", [constructs[at].place for at in sound], shares, "points")
        construct_axis = Axis("construct", Unit.TEXT)
        yield Figure("overhead", "Overhead by construct", construct_axis, overhead, [points], aim)
