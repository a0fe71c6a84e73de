"""How each task construct, and each of its depths, changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from cubetools.analysis.diff.align import Alignment
from cubetools.analysis.diff.times import Times
from cubetools.analysis.tasks.from_profile import profile_statistics
from cubetools.analysis.tasks.recursions import find_recursions
from cubetools.analysis.tasks.statistics import Construct, Flaw
from cubetools.arrays import Ints
from cubetools.profile.calltree import NodeKind
from cubetools.profile.profile import Profile
from cubetools.results.description import Table
from cubetools.results.records import Field, columns_of
from cubetools.units import Unit

Record: TypeAlias = dict[str, Any]

_OF_DEPTHS = ("tasks", "time_s", "waiting_s")
_OF_CONSTRUCTS = (*_OF_DEPTHS, "creation_s", "total_s")
_SHOWN_ROWS = 12


def compare_constructs(times: Times, alignment: Alignment, warnings: list[str]) -> list[Record]:
    """The largest change in total time first. Each record has its `depths`."""
    if not all(run.has("time") and run.has("visits") for run in times.runs):
        return []
    found = list(map(_constructs, times.runs, (alignment.tree.region[p] for p in alignment.places)))
    records = []
    for label in sorted(set().union(*found)):
        name, seen = alignment.tree.regions[label[0]].name, [each.get(label) for each in found]
        present = [(run, each) for run, each in zip(times.runs, seen, strict=True) if each]
        flawed = [(run, each) for run, each in present if each.flaw or not each.depths]
        if flawed and any(each.depths for _, each in present):
            run, each = flawed[0]
            warnings.append(
                f"The depths of {name} are not compared: {run.path} has "
                f"{(each.flaw or Flaw.NO_DEPTHS).value}. `cubetools tasks` says how to measure."
            )
        levels = [] if flawed else list(map(_by_depth, seen))
        depths = [
            {"depth": depth} | _compare(times, _OF_DEPTHS, [each.get(depth) for each in levels])
            for depth in sorted(set().union(*levels))
        ]
        rows = [[getattr(each, key) for key in _OF_CONSTRUCTS] if each else None for each in seen]
        records.append({"name": name, **_compare(times, _OF_CONSTRUCTS, rows), "depths": depths})
    return sorted(records, key=lambda record: -abs(np.nan_to_num(record["delta_total_s"])))


def _constructs(run: Profile, labels: Ints) -> dict[tuple[int, int], Construct]:
    """By label and a count, since files in two folders can give constructs the same name."""
    roots = np.flatnonzero(run.tree.kind == NodeKind.TASK).tolist()
    label_of = {run.tree.region_of(root): int(labels[root]) for root in roots}
    stats = profile_statistics(run)
    flaws = {member: each.flaw for each in find_recursions(stats) for member in each.constructs}
    found, namesakes = {}, Counter[int]()
    for each in stats.constructs:
        label = label_of[each.region]
        namesakes[label] += 1
        found[label, namesakes[label]] = replace(each, flaw=flaws.get(each) or each.flaw)
    return found


def _by_depth(construct: Construct | None) -> dict[Any, list[float]]:
    groups = construct.depths if construct else None
    depths = enumerate(groups.values if groups else ())
    return {depth: [getattr(groups, key)[at] for key in _OF_DEPTHS] for at, depth in depths}


def _compare(times: Times, keys: Sequence[str], rows: Sequence[list[float] | None]) -> Record:
    """A run that lacks the construct or the depth has None for its row."""
    change = times.compare([row or [0] * len(keys) for row in rows])
    in_base, in_other = any(rows[: len(times.base.runs)]), any(rows[len(times.base.runs) :])
    record: Record = {"status": "added" if not in_base else "both" if in_other else "removed"}
    for side in ("base", "other", "delta"):
        values = dict(zip(keys, getattr(change, side).tolist(), strict=True))
        record |= {f"{side}_{key}": value for key, value in values.items()}
        record[f"{side}_tasks"] = round(values["tasks"])
        if side != "delta":
            record[f"{side}_mean_s"] = values["time_s"] / (values["tasks"] or np.nan)
    return record | {"significant": change.significant[keys.index("time_s")]}


def construct_tables(constructs: Sequence[Record]) -> list[Table]:
    depths = [{"name": each["name"], **depth} for each in constructs for depth in each["depths"]]
    is_one = len({depth["name"] for depth in depths}) == 1
    name, depth = Field("name", "Construct", Unit.TEXT), Field("depth", "Depth", Unit.INDEX)
    creation = Field("delta_creation_s", "Creation change", Unit.SECONDS)
    totals = "base_total_s other_total_s delta_total_s"
    title = f"Tasks by depth, for {depths[0]['name']}" if is_one else "Tasks by depth"
    return [
        _table(
            "constructs",
            "Task constructs",
            constructs,
            [name],
            ["base_creation_s other_creation_s", creation, totals],
        ),
        _table("depths", title, depths, ["name" if is_one else name, depth], []),
    ]


def _table(
    key: str,
    title: str,
    records: Sequence[Record],
    first: list[Field | str],
    more: list[Field | str],
) -> Table:
    tasks_differ = any(record["delta_tasks"] for record in records)
    columns = columns_of(
        records,
        *first,
        Field("base_tasks", "Tasks, base" if tasks_differ else "Tasks", Unit.COUNT),
        Field("other_tasks", "Tasks, other" if tasks_differ else "", Unit.COUNT),
        "delta_tasks",
        Field("base_time_s", "Own, base", Unit.SECONDS, optional=True),
        Field("other_time_s", "Own, other", Unit.SECONDS, optional=True),
        Field("delta_time_s", "Own change", Unit.SECONDS),
        "base_waiting_s other_waiting_s delta_waiting_s",
        *more,
        "base_mean_s other_mean_s status significant",
    )
    changes = np.abs([record["delta_time_s"] for record in records])
    shown = np.sort(np.argsort(-changes, kind="stable")[:_SHOWN_ROWS])
    return Table(key, title, columns, shown=shown)
