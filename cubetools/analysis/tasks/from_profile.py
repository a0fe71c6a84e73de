"""The task statistics of a profile."""

import re
from collections.abc import Mapping

import numpy as np

from cubetools.analysis.tasks.construct_nodes import ConstructNodes
from cubetools.analysis.tasks.cost import timer_cost
from cubetools.analysis.tasks.directives import (
    function_around,
    is_taskgroup,
    is_taskloop,
    is_taskwait,
    place_of,
)
from cubetools.analysis.tasks.profile_losses import LossFinder
from cubetools.analysis.tasks.sizing import size_classes
from cubetools.analysis.tasks.statistics import (
    DEPTH,
    QUEUED_PER_THREAD,
    Construct,
    Flaw,
    TagStatistics,
    TaskStatistics,
    ThreadTimes,
    creators_first,
    linked_groups,
)
from cubetools.arrays import Floats, Mask
from cubetools.errors import InputError, suggest
from cubetools.profile.calltree import CallTree, Parameter
from cubetools.profile.hidden_tasks import hiding_block
from cubetools.profile.overhead import overhead_warning
from cubetools.profile.profile import Profile

_USUAL_LEVELS = 20
_NAMED_VALUE = re.compile(r"(\w[\w ]*?)\s*=\s*(.+)")
_DEPTH_KEY = r"(?:(?:task|recursion|rec)[ _]?)?(?:depth|level)"
_NAMED_DEPTH = re.compile(rf"({_DEPTH_KEY})[ _:]*(\d+)", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,18}")


def profile_statistics(profile: Profile, by: str = DEPTH) -> TaskStatistics:
    locations = profile.locations
    stats = TaskStatistics(
        profile.path, profile.subject, locations.threads_per_rank, locations.ranks
    )
    if not profile.tree.in_task.any():
        stats.unrecorded = _unrecorded(profile)
        return stats
    if not locations.is_cpu.any():
        raise InputError(f"{profile.path} has tasks but no CPU thread. Copy it or measure again.")
    stats.has_threads = not locations.are_aggregated
    stats.warnings += overhead_warning(profile)
    _ProfiledRun(profile, by).measure(stats)
    return stats


def _unrecorded(profile: Profile) -> tuple[str, str] | None:
    if groups := [each for each in profile.tree.regions if is_taskgroup(each) and "@" in each.name]:
        return (
            f"It has a taskgroup at {place_of(groups[0])}, and OMPT records no task that runs at "
            "once, as all do on one thread.",
            "Measure on two threads or more.",
        )
    return (block.readings, block.action) if (block := hiding_block(profile)) else None


def _tags(tree: CallTree) -> dict[str, dict[int, Parameter]]:
    """By key in lower case, the tagged nodes of task trees and their values.

    A tag is a Score-P parameter, or a user region that is named after its value, as `depth=3`.
    """
    tags: dict[str, dict[int, Parameter]] = {}
    for node in np.flatnonzero(tree.in_task).tolist():
        found = dict(tree.parameters.get(node, {}))
        region = tree.region_of(node)
        if region.paradigm in ("user", "unknown"):
            name = region.name.strip()
            if match := _NAMED_VALUE.fullmatch(name) or _NAMED_DEPTH.fullmatch(name):
                found[match[1]] = match[2]
        for key, value in found.items():
            is_whole = isinstance(value, str) and _WHOLE_NUMBER.fullmatch(value.strip())
            tags.setdefault(key.strip().casefold(), {})[node] = int(value) if is_whole else value
    return tags


class _ProfiledRun(ConstructNodes):
    def __init__(self, profile: Profile, by: str) -> None:
        super().__init__(profile)
        self._min_s, self._max_s = self.extremes_s("min_time"), self.extremes_s("max_time")
        self._is_taskwait = self.tree.where(is_taskwait)
        # A node's time is cut once by its own enter, and again by each call that it makes.
        self._segments = self.visits + self.tree.children_sum(self.visits)
        tags = _tags(self.tree)
        if by != DEPTH and by not in tags:
            raise InputError(f"{profile.path}: no task has the tag {by!r}. {suggest(by, tags)}")
        keys = [DEPTH] if DEPTH in tags else [key for key in tags if re.fullmatch(_DEPTH_KEY, key)]
        self._depths = {at: n for key in keys for at, n in tags[key].items() if isinstance(n, int)}
        self._sizes = {at: n for at, n in tags.get("size", {}).items() if isinstance(n, int)}
        self._chosen = {} if by == DEPTH else tags[by]

    def measure(self, stats: TaskStatistics) -> None:
        constructs = stats.constructs = self.constructs
        own_s = self.by_thread(np.where(self.is_own, self.owner, -1), len(constructs))
        created = self.by_thread(self.created, len(constructs), "visits")
        for each in constructs:
            self._measure(each, own_s[each.number])
            each.created_by_thread = created[each.number]
        for each in creators_first(constructs):
            each.rounds = self.rounds(each)
        seen_s, creating = self._min_s[self.tree.in_task], self.tree.in_task & (self.created >= 0)
        creation_s = np.nansum(self.time_s[creating]) / max(self.visits[creating].sum(), 1)
        stats.timer_s = timer_cost(float(seen_s[seen_s > 0].min(initial=np.inf)), float(creation_s))

        # Constructs that share a scheduling point share their threads' waiting.
        waits = {each: self.waits(each) for each in constructs}
        groups = linked_groups({each: [*waits[each], *each.creates] for each in constructs})
        group_of, waiting = np.full(len(constructs) + 1, -1), np.full(len(self.tree), -1)
        for at, group in enumerate(groups):
            for each in group:
                group_of[each.number] = waiting[waits[each]] = at
        running = group_of[self.owner]
        busy_s = self.by_thread(np.where(waiting < 0, running, -1), len(groups))
        waited_s = self.by_thread(waiting, len(groups))
        tasks = self.by_thread(np.where(self.is_task, running, -1), len(groups), "visits")
        stats.thread_times = list(map(ThreadTimes, groups, busy_s, waited_s, tasks))
        for at, times in enumerate(stats.thread_times):
            if not any(each.flaw for each in times.constructs):
                LossFinder(self, stats, times, waiting == at).find()

    def _measure(self, construct: Construct, own_by_thread_s: Floats) -> None:
        tree, visits, time_s = self.tree, self.visits, self.time_s
        inside, creating = self.owner == construct.number, self.created == construct.number
        roots, own = inside & self.is_task, inside & self.is_own
        construct.sites = tree.parent[self.sites(construct)].tolist()
        callers = map(tree.region_of, construct.sites)
        construct.taskloop = next((e for e in callers if is_taskloop(construct.region, e)), None)
        construct.function = function_around(construct.taskloop or construct.region, tree.regions)
        children = {self.constructs[at] for at in self.created[inside].tolist() if at >= 0}
        construct.creates = {
            each: round(visits[inside & (self.created == each.number)].sum())
            for each in children
            if not (construct.taskloop and each is construct)
        }
        construct.taskwaits = float(visits[inside & self._is_taskwait].sum())
        construct.creation_s = float(np.maximum(time_s[creating].sum(), 0)) or np.nan
        construct.fastest_creation_s = np.fmin.reduce(self._min_s[creating], initial=np.nan)

        starts, creations = round(visits[roots].sum()), round(visits[creating].sum())
        # An untied task is entered anew after each scheduling point, so its visits count parts.
        counts_parts = construct.region.role == "untied task" and 0 < creations < starts
        construct.tasks = creations if counts_parts else starts
        if counts_parts or self.profile.times.impossible[inside].any():
            construct.flaw = Flaw.UNTIED
            construct.total_s = float(self.inclusive_s[self.stub == construct.number].sum())
            return
        construct.total_s = float(self.inclusive_s[roots].sum())
        construct.depths, construct.sizes, construct.groups = (
            self._by_tag(construct, tags) for tags in (self._depths, self._sizes, self._chosen)
        )
        if not time_s[own].sum() > 0:
            construct.flaw = Flaw.NO_TIME if self.profile.in_seconds else Flaw.TICKS
            return
        construct.time_s, construct.time_by_thread = float(time_s[own].sum()), own_by_thread_s
        construct.waiting_s = float(time_s[inside & self.is_waiting].sum())
        construct.min_s = float(np.fmin.reduce(self._min_s[roots]))
        construct.max_s = float(np.fmax.reduce(self._max_s[roots]))
        construct.segments = float(self._segments[own].sum())
        construct.is_mixed = self._is_mixed(construct, roots)

        # OPARI2 resumes a task after each child that ran at once, and once after a taskwait.
        fan_out = visits[inside & (self.created >= 0)].sum() / max(construct.taskwaits, 1)
        levels = len(construct.depths.values) if construct.depths else _USUAL_LEVELS
        if construct.creation_s > 0 and 0 < (fan_out - 1) * levels < QUEUED_PER_THREAD:
            resumed = visits[self.stub == construct.number].sum() - starts - construct.taskwaits
            construct.undeferred = float(max(resumed, 0) * fan_out / (fan_out - 1))

    def _is_mixed(self, construct: Construct, roots: Mask) -> bool:
        """Whether its tasks differ in size by their parallel region, or by what they call."""
        tree, stubs = self.tree, self.stub == construct.number
        regions = tree.region[tree.nearest(tree.is_parallel)[stubs]]
        visits, time_s = (np.bincount(regions, e[stubs]) for e in (self.visits, self.inclusive_s))
        if len(size_classes(time_s / np.maximum(visits, 1), visits)) > 1:
            return True
        creates = tree.accumulate((self.created == construct.number).astype(np.float64)) > 0
        is_function = tree.where(lambda each: each.paradigm == "compiler")
        callees = np.append(roots, False)[tree.parent] & creates & is_function
        visits = self.visits[callees]
        own_s = tree.accumulate(np.where(self.is_own, self.time_s, 0))[callees]
        is_one_each = visits.sum() <= construct.tasks
        return bool(is_one_each) and len(size_classes(own_s / np.maximum(visits, 1), visits)) > 1

    def _by_tag(self, construct: Construct, tags: Mapping[int, Parameter]) -> TagStatistics | None:
        # A task's tag is its outermost one; calls that it makes inline may be tagged again.
        tree, outermost = self.tree, list[int]()
        for node in sorted(at for at in tags if self.owner[at] == construct.number):
            if self.visits[node] and (not outermost or node >= tree.end[outermost[-1]]):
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
            tasks=combined(self.visits, is_tag),
            time_s=combined(self.time_s, self.is_own),
            waiting_s=combined(self.time_s, self.is_waiting) * self.scale,
            segments=combined(self._segments, self.is_own),
            min_s=combined(self._min_s, is_tag, np.fmin),
            max_s=combined(self._max_s, is_tag, np.fmax),
            created={e: combined(self.visits, self.created == e.number) for e in construct.creates},
        )
