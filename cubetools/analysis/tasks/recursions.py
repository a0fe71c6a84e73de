"""TagStatistics constructs into recursions, and checks that their depths can be true."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cubetools.analysis.tasks.cost import uninstrumented_work
from cubetools.analysis.tasks.reachability import components, sharing
from cubetools.analysis.tasks.statistics import Construct, Flaw, TagStatistics, TaskStatistics
from cubetools.arrays import Floats, Ints

# Tasks that return before their tag are leaves, and a recursion has up to this share of those.
_MOST_UNTAGGED = 0.05


@dataclass(frozen=True, eq=False)
class Levels:
    """A recursion's tasks by depth, summed over its constructs and rounds."""

    depths: Ints
    tasks: Floats
    time_s: Floats
    work_s: Floats
    """Own time, less what measuring added to it."""
    max_s: Floats
    rounds: float = 1.0
    keeps_a_share: bool = False
    """Whether a task that splits its work carries on with one part itself."""

    @property
    def mean_s(self) -> Floats:
        return self.time_s / self.tasks


@dataclass(frozen=True, eq=False)
class Recursion:
    constructs: tuple[int, ...]
    levels: Levels | None
    """None where the depths are missing or wrong. With times in ticks, only counts are known."""
    flaw: Flaw | None = None
    evidence: str = ""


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
        Recursion(group, replace(_levels(stats, group)[0], keeps_a_share=False))
        for group in groups
        if group[0] in inside
    ]


def _continues(creator: Construct, created: Construct, is_cyclic: bool) -> bool:
    """Whether the created construct counts on from its creator's depth, or starts its own."""
    if not creator.depths or not created.depths:
        return False
    return not is_cyclic or int(created.depths.values[0]) > int(creator.depths.values[0])


def _recursion(stats: TaskStatistics, group: tuple[int, ...]) -> Recursion:
    members = [stats.constructs[at] for at in group]
    flawed = next((member.flaw for member in members if member.flaw), None)
    if not any(member.depths for member in members):
        return Recursion(group, None, flawed or Flaw.NO_DEPTHS)
    levels, created = _levels(stats, group)
    for flaw, evidence in (
        (Flaw.WRONG_DEPTHS, _contradiction(members, levels, created)),
        (Flaw.SOME_DEPTHS, _untagged(members)),
    ):
        if evidence:
            return Recursion(group, None, flawed or flaw, evidence)
    return Recursion(group, levels, flawed)


def _levels(stats: TaskStatistics, group: tuple[int, ...]) -> tuple[Levels, Floats]:
    """Also gives how many of the recursion's tasks each depth created."""
    members = [stats.constructs[at] for at in group]
    tagged = [member.depths for member in members if member.depths]
    depths, position = np.unique([v for each in tagged for v in each.values], return_inverse=True)

    def summed(parts: Sequence[Floats]) -> Floats:
        return np.bincount(position, np.concatenate(parts)).astype(np.float64)

    tasks, time_s = summed([g.tasks for g in tagged]), summed([g.time_s for g in tagged])
    created = summed([_created(g, group) for g in tagged])
    longest = np.full(len(depths), np.nan)
    np.fmax.at(longest, position, np.concatenate([g.max_s for g in tagged]))
    from_outside = tasks.sum() - created.sum()
    levels = Levels(
        depths=depths,
        tasks=tasks,
        time_s=time_s,
        work_s=uninstrumented_work(time_s, summed([g.segments for g in tagged]), stats.timer_s),
        max_s=longest,
        rounds=float(np.clip(max(member.rounds for member in members), 1, tasks[0])),
        keeps_a_share=bool(from_outside >= tasks[:2].sum() > tasks[0]),
    )
    return levels, created


def _created(groups: TagStatistics, constructs: Sequence[int]) -> Floats:
    counts = (groups.created[at] for at in constructs if at in groups.created)
    return sum(counts, np.zeros_like(groups.tasks))


def _untagged(members: Sequence[Construct]) -> str:
    for member in members:
        missing = member.tasks - (round(member.depths.tasks.sum()) if member.depths else 0)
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
        f"{seen[at]:,.0f} tasks are booked at depth {levels.depths[at]} or less, but only "
        f"{possible[at]:,.0f} were created above it."
    )
