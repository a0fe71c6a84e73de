"""Groups constructs into recursions, and checks that their depths and sizes can be true."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TypeAlias

import numpy as np

from cubetools.analysis.tasks.cost import LEAST_UNRESOLVED_SHARE, uninstrumented_work
from cubetools.analysis.tasks.reachability import components, sharing
from cubetools.analysis.tasks.statistics import Construct, Flaw, TagStatistics, TaskStatistics
from cubetools.arrays import Floats, Ints

# Tasks that return before their tag are leaves, and a recursion has up to this share of those.
_MOST_UNTAGGED = 0.05
# The last tasks of a recursion that is cut at a depth hold more than those above, by this factor.
_ABSORBING = 1.5

_Tag: TypeAlias = Callable[[Construct], TagStatistics | None]
_DEPTHS: _Tag = attrgetter("depths")
_SIZES: _Tag = attrgetter("sizes")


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


@dataclass(frozen=True, eq=False)
class Recursion:
    constructs: tuple[int, ...]
    levels: Levels | None
    """None where the depths are missing or wrong. With times in ticks, only counts are known."""
    flaw: Flaw | None = None
    """Sound sizes make up for depths."""
    evidence: str = ""
    sizes: Levels | None = None


def find_recursions(stats: TaskStatistics) -> list[Recursion]:
    if stats.is_trace:
        return _nested_recursions(stats)
    constructs, below = stats.constructs, stats.descendants
    links = [
        (a, b)
        for a, b in stats.edges
        if a in below[b] or _continues(constructs[a], constructs[b], b in below[b])
    ]
    # A run that is cut off after one level shows only that its constructs start together.
    links += sharing(each.sites if each.depths and not each.creates else () for each in constructs)
    return [
        _recursion(stats, group)
        for group in components(len(constructs), links)
        if any(at in below[at] or constructs[at].depths for at in group)
    ]


def _nested_recursions(stats: TaskStatistics) -> list[Recursion]:
    """A cut by nesting ends a cycle of constructs, and all that its tasks create."""
    inside = {to for at, below in enumerate(stats.descendants) if at in below for to in below}
    groups = components(len(stats.constructs), [(a, b) for a, b in stats.edges if a in inside])
    return [
        Recursion(group, replace(_levels(stats, group, _DEPTHS), keeps_a_share=False))
        for group in groups
        if group[0] in inside
    ]


def _continues(creator: Construct, created: Construct, is_cyclic: bool) -> bool:
    """Whether the created construct counts on from its creator's depth, or starts its own."""
    if not creator.depths or not created.depths:
        return bool(creator.sizes and created.sizes and not is_cyclic)
    own, below = (np.array(each.values) for each in (creator.depths, created.depths))
    return bool(not is_cyclic or below[0] > own[0] or below[-1] == own[-1] - 1 == own[0] - 1)


def _recursion(stats: TaskStatistics, group: tuple[int, ...]) -> Recursion:
    members = [stats.constructs[at] for at in group]
    flawed = next((member.flaw for member in members if member.flaw), None)
    flaw, evidence, levels, sizes = Flaw.NO_DEPTHS, "", None, None
    if any(member.sizes for member in members) and not _untagged(members, _SIZES):
        sizes = _levels(stats, group, _SIZES, falling=True)
        # A task may create others of its own class of size.
        sizes = None if _contradiction(members, sizes, np.append(sizes.created[1:], 0)) else sizes
    if any(member.depths for member in members):
        rising, falling = (_levels(stats, group, _DEPTHS, falling) for falling in (False, True))
        wrong = [_contradiction(members, each, each.created) for each in (rising, falling)]
        if all(wrong):
            flaw, evidence = Flaw.WRONG_DEPTHS, wrong[0]
        elif evidence := _untagged(members, _DEPTHS):
            flaw = Flaw.SOME_DEPTHS
        else:
            levels = falling if wrong[0] else rising
    if levels or sizes:
        return Recursion(group, levels, flawed, sizes=sizes)
    if not evidence and any(member.sizes for member in members):
        evidence = "Its size tags are missing from some tasks, or do not fall from task to child."
    return Recursion(group, None, flawed or flaw, evidence)


def _levels(
    stats: TaskStatistics, group: tuple[int, ...], tag: _Tag, falling: bool = False
) -> Levels:
    members = [stats.constructs[at] for at in group]
    tagged = [each for each in map(tag, members) if each]
    sign = -1 if falling else 1
    values = np.concatenate([np.array(each.values, np.int64) for each in tagged])
    values, position = np.unique(sign * values, return_inverse=True)

    def summed(parts: Sequence[Floats]) -> Floats:
        return np.bincount(position, np.concatenate(parts)).astype(np.float64)

    tasks, time_s = summed([g.tasks for g in tagged]), summed([g.time_s for g in tagged])
    created = summed([_created(g, group) for g in tagged])
    segments = summed([g.segments for g in tagged])
    longest = np.full(len(values), np.nan)
    np.fmax.at(longest, position, np.concatenate([g.max_s for g in tagged]))
    from_outside = tasks.sum() - created.sum()
    rounds = max(member.rounds for member in members)
    return Levels(
        values=sign * values,
        tasks=tasks,
        created=created,
        time_s=time_s,
        work_s=uninstrumented_work(time_s, segments, stats.timer_s),
        resolved_s=uninstrumented_work(time_s, segments, stats.timer_s, LEAST_UNRESOLVED_SHARE),
        max_s=longest,
        rounds=float(max(min(rounds, from_outside if tag is _SIZES else tasks[0]), 1)),
        keeps_a_share=bool(from_outside >= tasks[:2].sum() > tasks[0]),
        waits=any(member.waiting_s > 0 for member in members),
    )


def _created(groups: TagStatistics, constructs: Sequence[int]) -> Floats:
    counts = (groups.created[at] for at in constructs if at in groups.created)
    return sum(counts, np.zeros_like(groups.tasks))


def _untagged(members: Sequence[Construct], tag: _Tag) -> str:
    for member in members:
        tagged = tag(member)
        missing = member.tasks - (round(tagged.tasks.sum()) if tagged else 0)
        if missing > _MOST_UNTAGGED * member.tasks:
            return f"{missing:,} of the {member.tasks:,} tasks at {member.place} have no depth."
    return ""


def _contradiction(members: Sequence[Construct], levels: Levels, created: Floats) -> str:
    """A task creates only deeper ones, so those down to a depth need a creator above it."""
    tagged, tasks = round(levels.tasks.sum()), sum(member.tasks for member in members)
    if tagged > tasks:
        return f"There are {tagged:,} depth tags on {tasks:,} tasks."
    seen = np.cumsum(levels.tasks)
    creations = sum(member.created_by_thread.sum() or member.tasks for member in members)
    possible = creations - np.cumsum(created[::-1])[::-1]
    if (seen <= possible).all():
        return ""
    at = int((seen > possible).argmax())
    return (
        f"{seen[at]:,.0f} tasks are booked at depth {levels.values[at]} or less, but only "
        f"{possible[at]:,.0f} were created above it."
    )
