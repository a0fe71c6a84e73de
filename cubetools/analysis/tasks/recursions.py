"""Groups constructs into recursions, and checks that their depths and sizes can be true."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from cubetools.analysis.tasks.cost import LEAST_UNRESOLVED_SHARE, uninstrumented_work
from cubetools.analysis.tasks.statistics import (
    Construct,
    Flaw,
    TagStatistics,
    TaskStatistics,
    linked_groups,
    most_rounds,
    places,
)
from cubetools.arrays import Floats, Ints

# Tasks that return before their tag are leaves, and a recursion has up to this share of those.
_MOST_UNTAGGED = 0.05
# The last tasks of a recursion that is cut at a depth hold more than those above, by this factor.
_ABSORBING = 1.5

_Tag: TypeAlias = Literal["depths", "sizes"]


@dataclass(frozen=True, eq=False)
class Levels:
    """A recursion's tasks by depth or size, outermost first, summed over constructs and rounds."""

    values: Ints
    tasks: Floats
    created: Floats
    """The recursion's tasks that these created."""
    time_s: Floats
    work_s: Floats
    """Own time, less what measuring added to it."""
    resolved_s: Floats
    """The part of the work that the timer can tell from its own cost: the least that there is."""
    max_s: Floats
    rounds: float = 1.0
    keeps_a_share: bool = False
    """Whether a task that splits its work carries on with one part itself."""
    waits: bool = True
    """Whether tasks wait for their children."""

    @property
    def mean_s(self) -> Floats:
        return self.time_s / self.tasks

    @property
    def counts_down(self) -> bool:
        return bool(self.values[-1] < self.values[0])

    @property
    def ends_at_a_depth(self) -> bool:
        """Whether all branches may be cut at one depth, and not each at its own end or size."""
        above_s = self.work_s[:-1].max(initial=0)
        return bool(self.work_s[-1] > _ABSORBING * above_s)

    def lateness(self, threads: int) -> float:
        """How surely the largest of the last tasks starts last.

        Without taskwaits the deepest tasks queue behind all others. With them, two threads meet it
        at random, and a larger team has ever more chances to leave it to the end.
        """
        return max(1 - 2 / threads, 0) if self.waits else 1.0

    def cutoffs(self, further: int = 0) -> Ints:
        """The depth that creates no task, those that end at each level, and some past the last."""
        step = -1 if self.counts_down else 1
        past = self.values[-1] + step * np.arange(1, further + 2)
        return np.concatenate([self.values[:1], self.values[:-1] + step, past])


class Recursion:
    """Its `depths` and `sizes` are None where missing or wrong. Either makes up for the other."""

    def __init__(self, stats: TaskStatistics, constructs: Sequence[Construct]) -> None:
        self.stats, self.constructs, self.place = stats, constructs, places(constructs)
        self.times = stats.times_of(constructs[0])
        self.depths: Levels | None = None
        self.sizes: Levels | None = None
        self.flaw = next((each.flaw for each in constructs if each.flaw), None)
        self.evidence = ""
        if stats.is_trace:
            self.depths = self._levels("depths")
            return
        has_sizes, flaw, evidence = any(each.sizes for each in constructs), Flaw.NO_DEPTHS, ""
        if has_sizes and not self._untagged("sizes"):
            sizes = self._levels("sizes", -1)
            # A task may create others of its own class of size.
            if not self._contradiction(sizes, np.append(sizes.created[1:], 0)):
                self.sizes = sizes
        if any(each.depths for each in constructs):
            rising, falling = self._levels("depths"), self._levels("depths", -1)
            wrong = [self._contradiction(each, each.created) for each in (rising, falling)]
            if all(wrong):
                flaw, evidence = Flaw.WRONG_DEPTHS, wrong[0]
            elif evidence := self._untagged("depths"):
                flaw = Flaw.SOME_DEPTHS
            else:
                self.depths = falling if wrong[0] else rising
        if not (self.depths or self.sizes):
            self.flaw, self.evidence = self.flaw or flaw, evidence
            if has_sizes and not evidence:
                self.evidence = (
                    "Its size tags are missing from some tasks, or do not fall from task to child."
                )

    @property
    def levels(self) -> Levels:
        """Of a recursion without a flaw."""
        levels = self.depths or self.sizes
        assert levels
        return levels

    def _levels(self, tag: _Tag, direction: int = 1) -> Levels:
        members, timer_s = self.constructs, self.stats.timer_s
        tagged: list[TagStatistics] = [getattr(e, tag) for e in members if getattr(e, tag)]
        values = np.concatenate([np.array(each.values, np.int64) for each in tagged])
        values, position = np.unique(direction * values, return_inverse=True)

        def summed(parts: Iterable[Floats]) -> Floats:
            return np.bincount(position, np.concatenate(list(parts))).astype(np.float64)

        tasks, time_s = summed(e.tasks for e in tagged), summed(e.time_s for e in tagged)
        segments = summed(each.segments for each in tagged)
        created = summed(
            sum((n for to, n in each.created.items() if to in members), np.zeros_like(each.tasks))
            for each in tagged
        )
        max_s = np.full(len(values), np.nan)
        np.fmax.at(max_s, position, np.concatenate([each.max_s for each in tagged]))
        from_outside = tasks.sum() - created.sum()
        outermost = from_outside if tag == "sizes" else tasks[0]
        return Levels(
            values=direction * values,
            tasks=tasks,
            created=created,
            time_s=time_s,
            work_s=uninstrumented_work(time_s, segments, timer_s),
            resolved_s=uninstrumented_work(time_s, segments, timer_s, LEAST_UNRESOLVED_SHARE),
            max_s=max_s,
            rounds=float(max(min(most_rounds(members), outermost), 1)),
            keeps_a_share=not self.stats.is_trace and from_outside >= tasks[:2].sum() > tasks[0],
            waits=any(each.waiting_s > 0 for each in members),
        )

    def _untagged(self, tag: _Tag) -> str:
        for each in self.constructs:
            tagged = getattr(each, tag)
            missing = each.tasks - (round(tagged.tasks.sum()) if tagged else 0)
            if missing > _MOST_UNTAGGED * each.tasks:
                return f"{missing:,} of the {each.tasks:,} tasks at {each.place} have no depth."
        return ""

    def _contradiction(self, levels: Levels, created: Floats) -> str:
        """A task creates only deeper ones, so those down to a depth need a creator above it."""
        tagged, tasks = round(levels.tasks.sum()), sum(each.tasks for each in self.constructs)
        if tagged > tasks:
            return f"There are {tagged:,} depth tags on {tasks:,} tasks."
        creations = sum(each.created_by_thread.sum() or each.tasks for each in self.constructs)
        seen, possible = np.cumsum(levels.tasks), creations - sums_to_end(created)
        if (seen <= possible).all():
            return ""
        at = int((seen > possible).argmax())
        return (
            f"{seen[at]:,.0f} tasks are booked at depth {levels.values[at]} or less, but only "
            f"{possible[at]:,.0f} were created above it."
        )


def find_recursions(stats: TaskStatistics) -> list[Recursion]:
    if stats.is_trace:
        # A cut by nesting ends a cycle of constructs, and all that its tasks create.
        inside = {to for each in stats.constructs if each.is_recursive for to in each.descendants}
        groups = linked_groups({each: each.creates for each in stats.constructs if each in inside})
        return [Recursion(stats, group) for group in groups]
    links = {}
    for each in stats.constructs:
        # A run that is cut off after one level shows only that its constructs start together.
        sites = each.sites if each.depths and not each.creates else ()
        links[each] = [*sites, *(child for child in each.creates if _continues(each, child))]
    return [
        Recursion(stats, group)
        for group in linked_groups(links)
        if any(each.is_recursive or each.depths for each in group)
    ]


def _continues(creator: Construct, child: Construct) -> bool:
    """Whether the child counts on from its creator's depth, or starts its own."""
    if creator in child.descendants:
        return True
    if not creator.depths or not child.depths:
        return bool(creator.sizes and child.sizes and not child.is_recursive)
    own, below = np.array(creator.depths.values), np.array(child.depths.values)
    return not child.is_recursive or below[0] > own[0] or below[-1] == own[-1] - 1 == own[0] - 1


def sums_to_end(values: Floats) -> Floats:
    """For each entry, its sum with all after it."""
    return np.cumsum(values[::-1])[::-1]
