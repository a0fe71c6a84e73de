"""What `diff` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cubetools.analysis.diff import tables
from cubetools.analysis.diff.align import Alignment, align
from cubetools.analysis.diff.constructs import Record, compare_constructs, construct_tables
from cubetools.analysis.diff.findings import findings_of
from cubetools.analysis.diff.nodes import Nodes
from cubetools.analysis.diff.times import Change, Side, Times
from cubetools.analysis.runs.call_counts import ChangedCalls, changed_calls
from cubetools.analysis.runs.computation import Factors
from cubetools.profile.region import Category
from cubetools.results.description import Builder, Description, Table
from cubetools.results.records import record_of
from cubetools.results.result import Frame, Result
from cubetools.units import Unit

_SAME_PROGRAM = 0.5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DiffResult(Result):
    times: Times
    metrics: Sequence[Nodes]
    task_constructs: Sequence[Record]
    fail_above: float | None
    top: int
    changed_calls: ChangedCalls | None
    """Set where the calls show that the runs did different amounts of work."""
    categories = Frame()
    nodes = Frame()
    """Every call path of either side, the largest change first."""
    constructs = Frame()
    depths = Frame()

    @property
    def is_another_input(self) -> bool:
        return self.changed_calls is not None and self.changed_calls.shows_another_input

    @property
    def wall_time_change(self) -> float:
        """As a fraction of the base's wall time."""
        return float(self.times.wall.relative)

    @property
    def threshold_passed(self) -> bool:
        return self.fail_above is not None and self.times.fails(self.fail_above)

    def explorers(self) -> list[Builder]:
        from cubetools.analysis.diff.explorer import diff_explorer

        return [lambda room: diff_explorer(self.metrics[0], room)]

    def describe(self) -> Description:
        times, (nodes, *others) = self.times, self.metrics
        timed = [tables.totals_table(times), tables.categories_table(times)]
        return Description(
            "Difference",
            f"{times.base.subject} → {times.other.subject}",
            list(findings_of(times, self.metrics, self.fail_above, self.changed_calls)),
            [
                *(timed if times.are_known else []),
                tables.nodes_table(nodes, others, self.top),
                *construct_tables(self.task_constructs),
                tables.tree_table(nodes),
            ],
            [tables.categories_figure(times)] if times.are_known else [],
            main_table="nodes",
        )

    def data(self) -> dict[str, Any]:
        times, metrics, (base, other) = self.times, self.metrics, self.times.computation
        categories, (wall, total, run) = _records(times.categories), _records(times.totals)
        factors = Factors.of(base, other)._asdict()
        return {
            "base": _side(times.base, times.other),
            "other": _side(times.other, times.base),
            "wall_time": wall,
            "total_time": total,
            "run_time": run,
            "fail_above": self.fail_above,
            "failed": self.threshold_passed,
            "categories": {each.key: categories[each] for each in Category},
            "metric": metrics[0].metric.name,
            "totals": {each.metric.name: record_of(each.total, "base other") for each in metrics},
            "counters": {"base": base.data(), "other": other.data(), **factors},
            "nodes": self.table("nodes"),
            "constructs": list(self.task_constructs),
        }


def _records(change: Change) -> list[dict[str, Any]]:
    return Table("", "", tables.change_columns(change, Unit.SECONDS, "_s")).records()


def _side(side: Side, opposite: Side) -> dict[str, Any]:
    return {
        "files": [str(run.path) for run in side.runs],
        "ranks": side.locations.ranks,
        "threads": side.locations.threads_per_rank,
        "workers": side.locations.workers,
        "wall_times_s": side.wall_times,
        "own_metrics": [m for m in side.runs[0].metrics if m not in opposite.runs[0].metrics],
    }


def compare(
    times: Times, metrics: list[str], fail_above: float | None, top: int, warnings: list[str]
) -> DiffResult:
    runs, alignment = times.runs, align(times.base.runs, times.other.runs)
    nodes = [Nodes(times, alignment, each) for each in dict.fromkeys(map(runs[0].metric, metrics))]
    # Two parts of one run have the same program and the same input, however they differ.
    is_one_run = len({run.path.resolve() for run in runs}) == 1
    found = [*warnings, *(each for run in runs for each in run.warnings)]
    found += [] if is_one_run else _doubts(times, nodes[0])
    constructs = compare_constructs(times, alignment, found)
    if fail_above is not None and times.exceeds(fail_above) and not times.fails(fail_above):
        found.append("The limit was passed, but within the noise. Add repeats to settle it.")
    return DiffResult(
        times=times,
        metrics=nodes,
        task_constructs=constructs,
        fail_above=fail_above,
        top=top,
        changed_calls=None if is_one_run else _changed_calls(times, alignment),
        narrowed=tuple(run.narrowing for run in runs),
        warnings=tuple(dict.fromkeys(found)),
    )


def _changed_calls(times: Times, alignment: Alignment) -> ChangedCalls | None:
    if not times.are_known or not all(run.has("visits") for run in times.runs):
        return None
    tree, rows = alignment.tree, []
    for run, places in zip(times.runs, alignment.places, strict=True):
        is_work = run.counted & (run.category == Category.WORK)
        regions, values = tree.region[places[is_work]], map(run.totals, ("visits", "time"))
        rows.append([np.bincount(regions, each[is_work], len(tree.regions)) for each in values])
    sums, base, other = times.compare(rows), times.base, times.other
    visits, work_s = np.stack([sums.base, sums.other], axis=1)
    scales = other.locations.ranks / max(base.locations.ranks, 1), other.workers / base.workers
    return changed_calls(visits, work_s, scales)


def _doubts(times: Times, nodes: Nodes) -> Iterator[str]:
    if nodes.shared < _SAME_PROGRAM:
        yield (
            "The two call trees have little in common. Check that these are runs of one program, "
            "measured in the same way."
        )
    creates, creation = nodes.category == Category.CREATION, times.categories[Category.CREATION]
    for side, present, own_s in (
        (times.base, nodes.in_base, creation.base),
        (times.other, nodes.in_other, creation.other),
    ):
        if (creates & present).any() and own_s == 0 < creation.base + creation.other:
            yield (
                f"{side.runs[0].path} has no times for task creation, as with OMPT, so there it "
                "counts as work or waiting. Measure both sides in the same way."
            )
