"""How each task construct, and each of its depths, changed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from cubetools.analysis.diff.align import Alignment
from cubetools.analysis.diff.noise import Comparison
from cubetools.analysis.tasks.from_profile import profile_statistics
from cubetools.analysis.tasks.recursions import find_recursions
from cubetools.analysis.tasks.statistics import Construct, Flaw
from cubetools.profile.calltree import NodeKind
from cubetools.profile.profile import Profile
from cubetools.results.description import Table
from cubetools.results.records import Field, columns_of
from cubetools.units import Unit

Record: TypeAlias = dict[str, Any]
Figures: TypeAlias = Mapping[str, float] | None
"""One run's numbers for a construct or a depth, if the run has it."""

_Key: TypeAlias = tuple[int, int]
"""A label, and a count: files in two folders can give constructs the same name."""
_OF_DEPTHS = ("tasks", "time_s", "waiting_s")
_OF_CONSTRUCTS = (*_OF_DEPTHS, "creation_s", "total_s")
_SHOWN_ROWS = 12


@dataclass(frozen=True)
class _Seen:
    construct: Construct
    flaw: Flaw | None
    """Why its depths cannot be used."""

    @property
    def figures(self) -> Figures:
        return {key: getattr(self.construct, key) for key in _OF_CONSTRUCTS}

    @property
    def by_depth(self) -> dict[Any, Figures]:
        groups = self.construct.depths
        return {
            depth: {key: getattr(groups, key)[at] for key in _OF_DEPTHS}
            for at, depth in enumerate(groups.values if groups else ())
        }


def compare_constructs(
    runs: Sequence[Profile], alignment: Alignment, repeats: Comparison, warnings: list[str]
) -> list[Record]:
    """The largest change in total time first. Each record has its `depths`."""
    if not all(run.has("time") and run.has("visits") for run in runs):
        return []
    found = [dict(_constructs(run, alignment, at)) for at, run in enumerate(runs)]
    records = []
    for label in sorted(set().union(*found)):
        name, seen = alignment.tree.regions[label[0]].name, [each.get(label) for each in found]
        figures = [each.figures if each else None for each in seen]
        present = [(run, each) for run, each in zip(runs, seen, strict=True) if each]
        flawed = [(run, each) for run, each in present if each.flaw or not each.construct.depths]
        if flawed and any(each.construct.depths for _, each in present):
            run, each = flawed[0]
            warnings.append(
                f"The depths of {name} are not compared: {run.path} has "
                f"{(each.flaw or Flaw.NO_DEPTHS).value}. `cubetools tasks` says how to measure."
            )
        depths = [] if flawed else _compare_depths(seen, repeats)
        records.append({"name": name, **_compare(figures, repeats), "depths": depths})
    return sorted(records, key=lambda record: -abs(np.nan_to_num(record["delta_total_s"])))


def _constructs(run: Profile, alignment: Alignment, at: int) -> Iterator[tuple[_Key, _Seen]]:
    roots = np.flatnonzero(run.tree.kind == NodeKind.TASK).tolist()
    labels = alignment.tree.region[alignment.places[at][roots]].tolist()
    label_of = dict(zip(map(run.tree.region_of, roots), labels, strict=True))
    stats = profile_statistics(run)
    flaws = {number: each.flaw for each in find_recursions(stats) for number in each.constructs}
    namesakes: Counter[int] = Counter()
    for number, construct in enumerate(stats.constructs):
        label = label_of[construct.region]
        namesakes[label] += 1
        yield (label, namesakes[label]), _Seen(construct, flaws.get(number) or construct.flaw)


def _compare_depths(seen: Sequence[_Seen | None], repeats: Comparison) -> list[Record]:
    runs = [each.by_depth if each else {} for each in seen]
    return [
        {"depth": depth, **_compare([run.get(depth) for run in runs], repeats)}
        for depth in sorted(set().union(*runs))
    ]


def _compare(runs: Sequence[Figures], repeats: Comparison) -> Record:
    keys = list(next(run for run in runs if run))
    change = repeats.compare(np.array([[run[k] if run else 0.0 for k in keys] for run in runs]))
    in_base, in_other = any(runs[: repeats.base_runs]), any(runs[repeats.base_runs :])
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
    return [
        _table(
            "constructs",
            "Task constructs",
            constructs,
            Field("name", "Construct", Unit.TEXT),
            titles={"delta_creation_s": "Creation change"},
            keys=_OF_CONSTRUCTS,
        ),
        _table(
            "depths",
            f"Tasks by depth, for {depths[0]['name']}" if is_one else "Tasks by depth",
            depths,
            Field("name", "" if is_one else "Construct", Unit.TEXT),
            Field("depth", "Depth", Unit.INDEX),
            titles={},
            keys=_OF_DEPTHS,
        ),
    ]


def _table(
    key: str,
    title: str,
    records: Sequence[Record],
    *leading: Field,
    titles: dict[str, str],
    keys: Sequence[str],
) -> Table:
    titles = titles | {"base_time_s": "Own, base", "other_time_s": "Own, other"}
    titles |= {"delta_time_s": "Own change", "base_tasks": "Tasks"}
    if any(record["delta_tasks"] for record in records):
        titles |= {"base_tasks": "Tasks, base", "other_tasks": "Tasks, other"}
    numbers = [f"{side}_{each}" for each in keys for side in ("base", "other", "delta")]
    fields = [
        Field(
            each,
            titles.get(each, ""),
            Unit.COUNT if "tasks" in each else Unit.SECONDS,
            optional=each in ("base_time_s", "other_time_s"),
        )
        for each in (*numbers, "base_mean_s", "other_mean_s")
    ]
    hidden = [Field("status", "", Unit.TEXT), Field("significant", "", Unit.TEXT)]
    changes = np.abs([record["delta_time_s"] for record in records])
    shown = np.sort(np.argsort(-changes, kind="stable")[:_SHOWN_ROWS])
    return Table(key, title, columns_of(records, *leading, *fields, *hidden), shown=shown)
