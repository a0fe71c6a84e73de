"""One metric on each call path of the aligned trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from cubetools.analysis.diff.align import Alignment
from cubetools.analysis.diff.noise import Change, Comparison
from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError
from cubetools.profile.calltree import CallTree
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
    total: Change
    weight: Floats
    """How much each node's change matters."""
    visits: Change
    in_base: Mask
    in_other: Mask

    @cached_property
    def ranking(self) -> Ints:
        """The largest change first, and unknown ones last."""
        return np.argsort(-self.weight, kind="stable")

    @cached_property
    def status(self) -> NDArray[np.object_]:
        return np.array(["", "removed", "added", "both"], object)[self.in_base + 2 * self.in_other]

    @cached_property
    def shared(self) -> float:
        """How much of a side lies on call paths that both have, by value or by their number."""
        both = self.in_base & self.in_other
        values = np.abs(np.nan_to_num([self.exclusive.base, self.exclusive.other]))
        values *= self.metric.adds_up
        sides = [*values, *(np.array([self.in_base, self.in_other]) & (self.tree.parent >= 0))]
        return max((float(s[both].sum() / s.sum()) for s in sides if s.any()), default=1.0)


def compare_nodes(
    runs: Sequence[Profile], alignment: Alignment, repeats: Comparison, name: str
) -> Nodes:
    metric = runs[0].metric(name)
    present = np.zeros((2, len(alignment.tree)), bool)
    for at, places in enumerate(alignment.places):
        present[int(at >= repeats.base_runs), places] = True
    sums = _Sums(runs, alignment)
    exclusive = repeats.compare(sums.derive(name, inclusive=False))
    base, other = np.nansum([exclusive.base, exclusive.other], axis=1)[:, None]
    total = Change(base, other, np.full(1, np.nan))
    weight = np.abs(exclusive.delta)
    if metric.combines_by == "formula":
        total = repeats.compare(np.array([[run.total(name)] for run in runs]))
        if all(run.size_of(metric).name == "time" for run in runs):
            time = repeats.compare(sums.derive("time", inclusive=False))
            larger = np.fmax(np.abs(exclusive.base), np.abs(exclusive.other))
            weight *= np.fmax(time.base, time.other) / np.where(larger > 0, larger, 1)
    has_visits = all(run.has("visits") for run in runs)
    visits = (
        sums.derive("visits", False) if has_visits else np.full((len(runs), len(weight)), np.nan)
    )
    return Nodes(
        alignment.tree,
        alignment.category,
        metric,
        exclusive=exclusive,
        inclusive=repeats.compare(sums.derive(name, inclusive=True)),
        total=total,
        weight=weight,
        visits=repeats.compare(visits),
        in_base=present[0],
        in_other=present[1],
    )


class _Sums:
    """Each run's values on the aligned tree."""

    def __init__(self, runs: Sequence[Profile], alignment: Alignment) -> None:
        self._runs, self._alignment = runs, alignment
        # Tasks count in their trees or, if any run's cannot be trusted, for all runs in the stubs.
        tree = alignment.tree
        by_stubs = np.zeros(len(tree.regions) + 1, bool)
        for run, places in zip(runs, alignment.places, strict=True):
            if run.has("time"):
                stubs = places[run.counted & run.tree.is_stub]
                by_stubs[tree.construct[stubs]] = True
        self._stands_twice = (tree.is_stub) & ~by_stubs[tree.construct]
        self._is_unknown = tree.in_task & by_stubs[tree.construct]

    def derive(self, name: str, inclusive: bool) -> Floats:
        rows = []
        for at, run in enumerate(self._runs):
            nodes = np.zeros(len(self._alignment.tree), np.int64)
            nodes[self._alignment.places[at]] = np.arange(len(run.tree))
            rows.append(run.derive(name, partial(self._gather, at), nodes, inclusive))
        return np.array(rows)

    def _gather(self, at: int, metric: Metric, inclusive: bool) -> Floats:
        run, alignment = self._runs[at], self._alignment
        if metric.combines_by != "sum":
            raise InputError(f"{metric.name} does not add up over call paths.")
        values = run.totals(metric.name, inclusive)
        row = alignment.gather(at, values)
        if inclusive:
            # Where the run has no node for the whole program, its roots make one up.
            roots = run.tree.main_roots
            above = alignment.tree.parent[alignment.places[at][roots]]
            np.add.at(row, above[above >= 0], values[roots][above >= 0])
        elif metric.unit != "occ":
            # A stub's visits are its own, but its time and counters stand again in the task tree.
            row[self._stands_twice], row[self._is_unknown] = 0, np.nan
        return row
