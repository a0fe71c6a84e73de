"""The task statistics of a profile."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cubetools.analysis.tasks.construct_nodes import ConstructNodes
from cubetools.analysis.tasks.cost import timer_cost
from cubetools.analysis.tasks.directives import (
    function_around,
    is_lock,
    is_taskgroup,
    is_taskwait,
    place_of,
)
from cubetools.analysis.tasks.profile_losses import LossFinder
from cubetools.analysis.tasks.sizing import size_classes
from cubetools.analysis.tasks.statistics import (
    DEPTH,
    QUEUED_PER_THREAD,
    SIZE,
    Construct,
    Flaw,
    TagStatistics,
    TaskStatistics,
    ThreadTimes,
)
from cubetools.analysis.tasks.tags import depth_tags, task_tags
from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError, suggest
from cubetools.profile.calltree import NodeKind, Parameter
from cubetools.profile.hidden_tasks import hiding_block
from cubetools.profile.overhead import overhead_warning
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category

_USUAL_LEVELS = 20


def profile_statistics(profile: Profile, by: str = DEPTH) -> TaskStatistics:
    locations = profile.locations
    blank = TaskStatistics(profile.path, profile.subject, locations.threads_per_rank)
    if not (profile.tree.kind == NodeKind.TASK).any():
        return replace(blank, unrecorded=_unrecorded(profile))
    if not locations.is_cpu.any():
        raise InputError(f"{profile.path} has tasks but no CPU thread. Copy it or measure again.")
    collector = _Collector(profile, by)
    stats = replace(
        blank,
        constructs=collector.constructs(),
        ranks=locations.ranks,
        warnings=tuple(overhead_warning(profile)),
        timer_s=collector.timer_s(),
        has_threads=not locations.are_aggregated,
    )
    return replace(stats, thread_times=collector.thread_times(stats))


def _unrecorded(profile: Profile) -> tuple[str, str] | None:
    if groups := [each for each in profile.tree.regions if is_taskgroup(each) and "@" in each.name]:
        return (
            f"It has a taskgroup at {place_of(groups[0])}, and OMPT records no task that runs at "
            "once, as all do on one thread.",
            "Measure on two threads or more.",
        )
    return (block.readings, block.action) if (block := hiding_block(profile)) else None


class _Collector:
    def __init__(self, profile: Profile, by: str) -> None:
        self._profile, self._tree = profile, profile.tree
        tree = profile.tree
        self._visits = profile.totals("visits")
        self._nodes = ConstructNodes(profile)
        self._scale = 1.0 if profile.in_seconds else np.nan
        self._time = profile.totals("time") * self._scale
        self._shortest, self._longest = (self._extremes(name) for name in ("min_time", "max_time"))
        managing = np.isin(profile.category, (Category.CREATION, Category.WAITING))
        self._is_own = ~managing & ~tree.where(is_lock) & (tree.kind != NodeKind.STUB)
        self._is_taskwait = tree.where(is_taskwait)
        # A node's time is cut once by its own enter, and again by each call that it makes.
        self._segments = self._visits + tree.children_sum(self._visits)

        tags = task_tags(tree)
        self._depths = depth_tags(tags)
        self._sizes = {at: n for at, n in tags.get(SIZE, {}).items() if isinstance(n, int)}
        if by != DEPTH and by not in tags:
            raise InputError(f"{profile.path}: no task has the tag {by!r}. {suggest(by, tags)}")
        self._chosen = {} if by == DEPTH else tags[by]

    def timer_s(self) -> float:
        seen = self._shortest[self._tree.in_task]
        creating = self._tree.in_task & (self._nodes.created >= 0)
        creation_s = np.nansum(self._time[creating]) / max(self._visits[creating].sum(), 1)
        return timer_cost(float(seen[seen > 0].min(initial=np.inf)), float(creation_s))

    def constructs(self) -> list[Construct]:
        nodes = self._nodes
        count = len(nodes.regions)
        own = self._by_thread(np.where(self._is_own, nodes.owner, -1), count, "time")
        created = self._by_thread(nodes.created, count, "visits")
        return [self._construct(at, own[at], created[at]) for at in range(count)]

    def thread_times(self, stats: TaskStatistics) -> list[ThreadTimes]:
        found = self._nodes.thread_times()
        thread_times_of = np.full(len(self._nodes.regions) + 1, -1)
        waiting = np.full(len(self._tree), -1)
        for times, (constructs, waits) in enumerate(found):
            thread_times_of[list(constructs)] = waiting[waits] = times
        running = thread_times_of[self._nodes.owner]
        busy = self._by_thread(np.where(waiting < 0, running, -1), len(found), "time")
        waited = self._by_thread(waiting, len(found), "time")
        starts = np.where(self._tree.kind == NodeKind.TASK, running, -1)
        tasks = self._by_thread(starts, len(found), "visits")
        finder = LossFinder(self._profile, self._nodes, stats, self._is_own)
        return [
            finder.with_losses(ThreadTimes(constructs, busy[at], waited[at], tasks[at]), waits)
            for at, (constructs, waits) in enumerate(found)
        ]

    def _construct(self, number: int, own_by_thread: Floats, created: Floats) -> Construct:
        nodes, tree = self._nodes, self._tree
        inside, creating = nodes.owner == number, nodes.created == number
        roots = inside & (tree.kind == NodeKind.TASK)
        starts, creations = self._visits[roots].sum(), self._visits[creating].sum()
        # An untied task is entered anew after each scheduling point, so its visits count parts.
        counts_parts = nodes.regions[number].role == "untied task" and 0 < creations < starts
        flaw = None
        if counts_parts or self._profile.times.impossible[inside].any():
            flaw = Flaw.UNTIED
        elif not self._profile.in_seconds:
            flaw = Flaw.TICKS
        elif not self._time[inside & self._is_own].sum() > 0:
            flaw = Flaw.NO_TIME
        known = np.nan if flaw else 1.0
        creation_s = float(self._time[creating].sum())
        total = self._profile.totals("time", inclusive=True)
        is_followed, taskloop = flaw is not Flaw.UNTIED, nodes.taskloop(number)
        taskwaits = float(self._visits[inside & self._is_taskwait].sum())
        depths = self._groups(inside, self._depths) if is_followed else None
        return Construct(
            region=nodes.regions[number],
            tasks=round(creations if counts_parts else starts),
            time_s=float(self._time[inside & self._is_own].sum() * known),
            total_s=float(
                total[roots if is_followed else nodes.stub == number].sum() * self._scale
            ),
            waiting_s=float(self._time[inside & nodes.is_waiting].sum() * known),
            min_s=float(np.fmin.reduce(self._shortest[roots]) * known),
            max_s=float(np.fmax.reduce(self._longest[roots]) * known),
            segments=float(self._segments[inside & self._is_own].sum()),
            creation_s=creation_s if creation_s > 0 else np.nan,
            fastest_creation_s=float(np.fmin.reduce(self._shortest[creating], initial=np.nan)),
            creates={
                target: round(self._visits[inside & (nodes.created == target)].sum())
                for target in self._targets(inside)
                if not (taskloop and target == number)
            },
            sites=frozenset(tree.parent[nodes.sites(number)].tolist()),
            rounds=nodes.rounds(number),
            time_by_thread=own_by_thread * known,
            created_by_thread=created,
            depths=depths,
            sizes=self._groups(inside, self._sizes) if is_followed else None,
            groups=self._groups(inside, self._chosen) if is_followed else None,
            flaw=flaw,
            taskwaits=taskwaits,
            undeferred=self._undeferred(number, taskwaits, depths) if creation_s > 0 else 0.0,
            taskloop=taskloop,
            function=function_around(taskloop or nodes.regions[number], tree.regions),
            is_mixed=not flaw and self._is_mixed(number, roots),
        )

    def _undeferred(self, number: int, taskwaits: float, depths: TagStatistics | None) -> float:
        """OPARI2 resumes a task after each child that ran at once, and once after a taskwait."""
        nodes, visits = self._nodes, self._visits
        inside = nodes.owner == number
        fan_out = visits[inside & (nodes.created >= 0)].sum() / max(taskwaits, 1)
        levels = len(depths.values) if depths else _USUAL_LEVELS
        if fan_out <= 1 or (fan_out - 1) * levels >= QUEUED_PER_THREAD:
            return 0.0
        starts = visits[inside & (self._tree.kind == NodeKind.TASK)].sum()
        resumed = visits[nodes.stub == number].sum() - starts
        return float(max(resumed - taskwaits, 0) * fan_out / (fan_out - 1))

    def _is_mixed(self, number: int, roots: Mask) -> bool:
        """Whether its tasks differ in size by their parallel region, or by what they call."""
        tree, nodes = self._tree, self._nodes
        total = self._profile.totals("time", inclusive=True)
        stubs = np.flatnonzero(nodes.stub == number)
        regions = tree.region[tree.nearest(tree.where(lambda each: each.is_parallel))[stubs]]
        visits, time_s = (np.bincount(regions, each[stubs]) for each in (self._visits, total))
        if len(size_classes(time_s / np.maximum(visits, 1), visits)) > 1:
            return True
        creates = tree.accumulate((nodes.created == number).astype(np.float64)) > 0
        is_function = tree.where(lambda each: each.paradigm == "compiler")
        callees = np.append(roots, False)[tree.parent] & creates & is_function
        visits = self._visits[callees]
        own_s = tree.accumulate(self._time * self._is_own)[callees]
        is_one_each = visits.sum() <= self._visits[roots].sum()
        return bool(is_one_each) and len(size_classes(own_s / np.maximum(visits, 1), visits)) > 1

    def _groups(self, inside: Mask, tags: Mapping[int, Parameter]) -> TagStatistics | None:
        tree, nodes = self._tree, self._nodes
        # A task's tag is its outermost one; calls that it makes inline may be tagged again.
        outermost: list[int] = []
        for node in sorted(node for node in tags if inside[node] and self._visits[node]):
            if not outermost or node >= tree.end[outermost[-1]]:
                outermost.append(node)
        if not outermost:
            return None
        values = sorted({tags[node] for node in outermost}, key=lambda v: (isinstance(v, str), v))
        position = {value: at for at, value in enumerate(values)}
        group = np.full(len(tree), -1)
        for node in outermost:
            group[node : tree.end[node]] = position[tags[node]]
        is_tag = np.isin(np.arange(len(tree)), outermost)

        def combined(numbers: Floats, which: Mask, combine: np.ufunc = np.add) -> Floats:
            result = np.full(len(values), 0.0 if combine is np.add else np.nan)
            chosen = which & (group >= 0)
            combine.at(result, group[chosen], numbers[chosen])
            return result

        return TagStatistics(
            values=values,
            tasks=combined(self._visits, is_tag),
            time_s=combined(self._time, self._is_own),
            waiting_s=combined(self._time, nodes.is_waiting) * self._scale,
            min_s=combined(self._shortest, is_tag, np.fmin),
            max_s=combined(self._longest, is_tag, np.fmax),
            segments=combined(self._segments, self._is_own),
            created={
                target: combined(self._visits, nodes.created == target)
                for target in self._targets(inside)
            },
        )

    def _targets(self, inside: Mask) -> list[int]:
        created = self._nodes.created[inside]
        targets: list[int] = np.unique(created[created >= 0]).tolist()
        return targets

    def _extremes(self, name: str) -> Floats:
        # Where Score-P sums a process's threads, it sums their minima and maxima too.
        if self._profile.has(name) and not self._profile.locations.are_aggregated:
            seconds = self._profile.totals(name) * self._scale
            return np.where(seconds >= 0, seconds, np.nan)
        return np.full(len(self._tree), np.nan)

    def _by_thread(self, labels: Ints, groups: int, name: str) -> Floats:
        sums = self._profile.by_location(labels, groups, name)[:, self._profile.locations.is_cpu]
        return np.maximum(sums, 0) * self._scale if name == "time" else sums
