"""One metric on each call path of the aligned trees."""

from functools import cached_property, partial

import numpy as np

from cubetools.analysis.diff.align import Alignment
from cubetools.analysis.diff.times import Change, Times
from cubetools.arrays import Floats, Ints
from cubetools.errors import InputError
from cubetools.profile.metric import Metric, unit_of
from cubetools.profile.profile import Profile


class Nodes:
    def __init__(self, times: Times, alignment: Alignment, metric: Metric) -> None:
        self.tree = tree = alignment.tree
        self.category, self.metric, self.unit = alignment.category, metric, unit_of(metric)
        self._times, self._runs = times, list(zip(times.runs, alignment.places, strict=True))
        self.in_base, self.in_other = np.zeros((2, len(tree)), bool)
        # Tasks count in their trees or, if any run's cannot be trusted, for all runs in the stubs.
        by_stubs = np.zeros(len(tree.regions) + 1, bool)
        for at, (run, places) in enumerate(self._runs):
            (self.in_base if at < len(times.base.runs) else self.in_other)[places] = True
            if run.has("time"):
                by_stubs[tree.construct[places[run.counted & run.tree.is_stub]]] = True
        self._stands_twice = tree.is_stub & ~by_stubs[tree.construct]
        self._is_unknown = tree.in_task & by_stubs[tree.construct]
        self.status = np.full(len(tree), "both", object)
        self.status[~self.in_base], self.status[~self.in_other] = "added", "removed"
        self.exclusive = self.compare(metric.name)
        """Task time counts once, so these add up to each side's total."""
        self.inclusive = self.compare(metric.name, inclusive=True)
        self.total = Change(np.nansum(self.exclusive.base), np.nansum(self.exclusive.other), np.nan)
        if metric.combines_by == "formula":
            self.total = times.compare([run.total(metric.name) for run in times.runs])

    @cached_property
    def ranking(self) -> Ints:
        """The largest change first, and unknown ones last. A ratio's is weighted by time."""
        metric, change = self.metric, self.exclusive
        weight = np.abs(change.delta)
        if metric.combines_by == "formula" and all(run.has("time") for run, _ in self._runs):
            time, larger = self.compare("time"), np.fmax(np.abs(change.base), np.abs(change.other))
            weight *= np.fmax(time.base, time.other) / np.where(larger > 0, larger, 1)
        return np.argsort(-weight, kind="stable")

    @property
    def visits(self) -> Change:
        if all(run.has("visits") for run, _ in self._runs):
            return self.compare("visits")
        return Change(*np.full((3, len(self.tree)), np.nan))

    @property
    def shared(self) -> float:
        """How much of a side lies on call paths that both have, by value or by their number."""
        both = self.in_base & self.in_other
        sides = [each & (self.tree.parent >= 0) for each in (self.in_base, self.in_other)]
        if self.metric.adds_up:
            sides += list(np.abs(np.nan_to_num([self.exclusive.base, self.exclusive.other])))
        return max((float(s[both].sum() / s.sum()) for s in sides if s.any()), default=1.0)

    def compare(self, name: str, inclusive: bool = False) -> Change:
        rows = []
        for run, places in self._runs:
            nodes = np.zeros(len(self.tree), np.int64)
            nodes[places] = np.arange(len(places))
            rows.append(run.derive(name, partial(self._gather, run, places), nodes, inclusive))
        return self._times.compare(rows)

    def _gather(self, run: Profile, places: Ints, metric: Metric, inclusive: bool) -> Floats:
        if metric.combines_by != "sum":
            raise InputError(f"{metric.name} does not add up over call paths.")
        values = run.totals(metric.name, inclusive)
        row = np.bincount(places, values, len(self.tree)).astype(np.float64)
        if inclusive:
            # Where the run has no node for the whole program, its roots make one up.
            above = self.tree.parent[places[run.tree.main_roots]]
            np.add.at(row, above[above >= 0], values[run.tree.main_roots][above >= 0])
        elif metric.unit != "occ":
            # A stub's visits are its own, but its time and counters stand again in the task tree.
            row[self._stands_twice], row[self._is_unknown] = 0, np.nan
        return row
