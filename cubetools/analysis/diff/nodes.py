"""One metric on each call path of the aligned trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cubetools.analysis.diff.align import Alignment
from cubetools.analysis.diff.noise import Change, Comparison
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.calltree import CallTree, NodeKind
from cubetools.profile.metric import Metric
from cubetools.profile.profile import Profile


@dataclass(frozen=True, eq=False)
class Nodes:
    tree: CallTree
    category: Ints
    metric: Metric
    exclusive: Change
    """Task time counts once, so these add up to each side's total."""
    inclusive: Change
    visits: Change
    in_base: Mask
    in_other: Mask

    @cached_property
    def ranking(self) -> Ints:
        """The largest change first, and unknown ones last."""
        return np.argsort(-np.abs(self.exclusive.delta), kind="stable")

    @cached_property
    def status(self) -> NDArray[np.object_]:
        return np.array(["", "removed", "added", "both"], object)[self.in_base + 2 * self.in_other]

    @cached_property
    def shared(self) -> float:
        """How much of a side lies on call paths that both have, by value or by their number."""
        both = self.in_base & self.in_other
        values = np.abs(np.nan_to_num([self.exclusive.base, self.exclusive.other]))
        sides = [*values, *(np.array([self.in_base, self.in_other]) & (self.tree.parent >= 0))]
        return max((float(s[both].sum() / s.sum()) for s in sides if s.any()), default=1.0)


def compare_nodes(
    runs: Sequence[Profile], alignment: Alignment, repeats: Comparison, name: str
) -> Nodes:
    metric = runs[0].metric(name)
    present = np.zeros((2, len(alignment.tree)), bool)
    for at, places in enumerate(alignment.places):
        present[int(at >= repeats.base_runs), places] = True
    exclusive = _gather(runs, alignment, name)
    # A stub's visits are its own, but its time and counters stand again in the task tree.
    if metric.unit != "occ":
        _count_tasks_once(exclusive, runs, alignment)
    has_visits = all(run.has("visits") for run in runs)
    visits = _gather(runs, alignment, "visits") if has_visits else np.full_like(exclusive, np.nan)
    return Nodes(
        alignment.tree,
        alignment.category,
        metric,
        exclusive=repeats.compare(exclusive),
        inclusive=repeats.compare(_gather_inclusive(runs, alignment, name)),
        visits=repeats.compare(visits),
        in_base=present[0],
        in_other=present[1],
    )


def _gather(runs: Sequence[Profile], alignment: Alignment, name: str) -> Floats:
    return np.array([alignment.gather(at, run.totals(name)) for at, run in enumerate(runs)])


def _gather_inclusive(runs: Sequence[Profile], alignment: Alignment, name: str) -> Floats:
    rows = []
    for at, run in enumerate(runs):
        values, roots = run.totals(name, inclusive=True), run.tree.main_roots
        row = alignment.gather(at, values)
        # Where the run has no node for the whole program, its roots make one up.
        above = alignment.tree.parent[alignment.places[at][roots]]
        np.add.at(row, above[above >= 0], values[roots][above >= 0])
        rows.append(row)
    return np.array(rows)


def _count_tasks_once(exclusive: Floats, runs: Sequence[Profile], alignment: Alignment) -> None:
    """In the task trees or, if any run's cannot be trusted, for all runs in the stubs."""
    tree = alignment.tree
    by_stubs = np.zeros(len(tree.regions) + 1, bool)
    for run, places in zip(runs, alignment.places, strict=True):
        if run.has("time"):
            by_stubs[tree.construct[places[run.counted & (run.tree.kind == NodeKind.STUB)]]] = True
    exclusive[:, (tree.kind == NodeKind.STUB) & ~by_stubs[tree.construct]] = 0
    exclusive[:, tree.in_task & by_stubs[tree.construct]] = np.nan
