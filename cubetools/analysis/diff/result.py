"""What `diff` returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cubetools.analysis.diff import findings, tables
from cubetools.analysis.diff.align import Alignment, align
from cubetools.analysis.diff.constructs import Record, compare_constructs, construct_tables
from cubetools.analysis.diff.nodes import Nodes, compare_nodes
from cubetools.analysis.diff.noise import Change
from cubetools.analysis.diff.times import Side, Times, compare_times
from cubetools.analysis.runs.call_counts import ChangedCalls, changed_calls
from cubetools.analysis.runs.computation import Factors
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.results.description import Description, Finding
from cubetools.results.result import Result
from cubetools.units import Unit

if TYPE_CHECKING:
    import pandas as pd

    from cubetools.results.explorer import Builder

_SAME_PROGRAM = 0.5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DiffResult(Result):
    times: Times
    call_paths: Nodes
    others: Sequence[Nodes]
    """The metrics after the first."""
    task_constructs: Sequence[Record]
    fail_above: float | None
    top: int
    changed_calls: ChangedCalls | None
    """Set where the calls show that the runs did different amounts of work."""

    @property
    def categories(self) -> pd.DataFrame:
        return self.tables["categories"]

    @property
    def nodes(self) -> pd.DataFrame:
        """Every call path of either side, the largest change first."""
        return self.tables["nodes"]

    @property
    def constructs(self) -> pd.DataFrame:
        return self.tables["constructs"]

    @property
    def depths(self) -> pd.DataFrame:
        return self.tables["depths"]

    @property
    def is_another_input(self) -> bool:
        return self.changed_calls is not None and self.changed_calls.shows_another_input

    @property
    def wall_time_change(self) -> float:
        """As a fraction of the base's wall time."""
        return float(self.times.wall.relative[0])

    @property
    def threshold_passed(self) -> bool:
        return self.fail_above is not None and self.times.fails(self.fail_above)

    def explorers(self) -> list[Builder]:
        from cubetools.analysis.diff.explorer import diff_explorer

        return [lambda room: diff_explorer(self.call_paths, room)]

    def describe(self) -> Description:
        times, nodes = self.times, self.call_paths
        timed = [tables.totals_table(times), tables.categories_table(times)]
        return Description(
            "Difference",
            f"{times.base.subject} → {times.other.subject}",
            self._findings(),
            [
                *(timed if times.are_known else []),
                tables.nodes_table(nodes, self.others, self.top),
                *construct_tables(self.task_constructs),
                tables.tree_table(nodes),
            ],
            [tables.categories_figure(times)] if times.are_known else [],
            main_table="nodes",
        )

    def _findings(self) -> list[Finding]:
        times, nodes = self.times, self.call_paths
        found = [] if self.fail_above is None else [findings.gate(times, self.fail_above)]
        others = (each for each in (nodes, *self.others) if each.metric.name != "time")
        found += map(findings.metric_change, others)
        if times.are_known:
            causes = [findings.where_the_time_went(times, nodes), *findings.idle_workers(times)]
            if self.changed_calls:
                found.append(findings.more_calls(times, nodes, self.changed_calls))
                causes[0] = replace(causes[0], action="", tone="note")
            if self.is_another_input:
                causes.clear()
            found += sorted(causes, key=lambda finding: -(finding.stake_s or 0))
            found += [*findings.counters(times), *findings.file_calls(times)]
            found += [findings.wall_time(times), *findings.startup(times)]
        return found + findings.one_sided(nodes)

    def data(self) -> dict[str, Any]:
        times = self.times
        categories, (base, other) = _records(times.categories), times.computation
        return {
            "base": _side(times.base, times.other),
            "other": _side(times.other, times.base),
            "wall_time": _records(times.wall)[0],
            "total_time": _records(times.total)[0],
            "run_time": _records(times.run)[0],
            "fail_above": self.fail_above,
            "failed": self.threshold_passed,
            "categories": {each.key: categories[each] for each in Category},
            "metric": self.call_paths.metric.name,
            "totals": {
                each.metric.name: {"base": each.total.base[0], "other": each.total.other[0]}
                for each in (self.call_paths, *self.others)
            },
            "counters": {
                "base": base.data(),
                "other": other.data(),
                **Factors.of(base, other)._asdict(),
            },
            "nodes": self.table("nodes"),
            "constructs": list(self.task_constructs),
        }


def _records(change: Change) -> list[dict[str, Any]]:
    columns = tables.change_columns(change, Unit.SECONDS, "_s")
    return [{each.key: each.values[at] for each in columns} for at in range(len(change.base))]


def _side(side: Side, opposite: Side) -> dict[str, Any]:
    first = side.runs[0]
    return {
        "files": [str(run.path) for run in side.runs],
        "ranks": first.locations.ranks,
        "threads": first.locations.threads_per_rank,
        "workers": first.locations.workers,
        "wall_times_s": side.wall_times,
        "own_metrics": [name for name in first.metrics if name not in opposite.runs[0].metrics],
    }


def compare(
    base: Sequence[Profile],
    other: Sequence[Profile],
    metrics: Sequence[str] = ("time",),
    fail_above: float | None = None,
    top: int = 10,
    warnings: Sequence[str] = (),
) -> DiffResult:
    runs = [*base, *other]
    times = compare_times(Side(base), Side(other))
    alignment = align(base, other)
    names = dict.fromkeys(runs[0].metric(name).name for name in metrics)
    nodes, *others = (compare_nodes(runs, alignment, times.repeats, name) for name in names)
    # Two parts of one run have the same program and the same input, however they differ.
    is_one_run = len({run.path.resolve() for run in runs}) == 1
    found = [*warnings, *(each for run in runs for each in run.warnings)]
    found += [] if is_one_run else _doubts(times, nodes)
    constructs = compare_constructs(runs, alignment, times.repeats, found)
    if fail_above is not None and times.exceeds(fail_above) and not times.fails(fail_above):
        found.append("The limit was passed, but within the noise. Add repeats to settle it.")
    return DiffResult(
        times=times,
        call_paths=nodes,
        others=others,
        task_constructs=constructs,
        fail_above=fail_above,
        top=top,
        changed_calls=None if is_one_run else _changed_calls(runs, alignment, times),
        narrowed=tuple(run.narrowing for run in runs),
        warnings=tuple(dict.fromkeys(found)),
    )


def _changed_calls(
    runs: Sequence[Profile], alignment: Alignment, times: Times
) -> ChangedCalls | None:
    if not times.are_known or not all(run.has("visits") for run in runs):
        return None
    sums = np.zeros((2, len(runs), len(alignment.tree.regions)))
    for at, run in enumerate(runs):
        is_work = run.counted & (run.category == Category.WORK)
        regions = alignment.tree.region[alignment.places[at][is_work]]
        for kind, name in enumerate(("visits", "time")):
            sums[kind, at] = np.bincount(regions, run.totals(name)[is_work], sums.shape[2])
    visits, work_s = (
        np.array([each.base, each.other]) for each in map(times.repeats.compare, sums)
    )
    base, other = runs[0].locations, runs[-1].locations
    scales = (other.ranks / max(base.ranks, 1), times.other.workers / times.base.workers)
    return changed_calls(visits, work_s, scales)


def _doubts(times: Times, nodes: Nodes) -> Iterator[str]:
    if nodes.shared < _SAME_PROGRAM:
        yield (
            "The two call trees have little in common. Check that these are runs of one program, "
            "measured in the same way."
        )
    creates = nodes.category == Category.CREATION
    base, other = times.categories.base, times.categories.other
    for side, present, ours, theirs in (
        (times.base, nodes.in_base, base, other),
        (times.other, nodes.in_other, other, base),
    ):
        if (creates & present).any() and ours[Category.CREATION] == 0 < theirs[Category.CREATION]:
            yield (
                f"{side.runs[0].path} has no times for task creation, as with OMPT, so there it "
                "counts as work or waiting. Measure both sides in the same way."
            )
