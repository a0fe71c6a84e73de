"""Why the threads of a process are not busy, tasks apart."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubetools import units
from cubetools.analysis.runs.account import UNRECORDED, Account
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.categories import loops_of_work
from cubetools.profile.hidden_tasks import hiding_block
from cubetools.profile.locations import overloaded
from cubetools.profile.region import Category
from cubetools.results.description import Finding
from cubetools.signatures import function_name
from cubetools.trace.roles import FORK_AND_JOIN_NAME

_ALONE = ("single sblock", "master")
_SHARED_OUT = ("loop", "sections", "workshare")
_MOST_CONSTRUCTS = 256
_VERY_OFTEN = 100
# With less work than this for each thread, starting and stopping a team weighs more than balance.
_LITTLE_WORK_S = 5e-5
# A chunk should take this long for handing it out to be free, and a thread get this many.
_CHUNK_S, _CHUNKS_PER_THREAD = 2e-5, 50


@dataclass(frozen=True, eq=False)
class Threads:
    account: Account

    def findings(self) -> Iterator[Finding]:
        yield from self._tiny_regions()
        yield from self._locks()
        yield from self._uneven_loops()
        yield from self._serial_code()
        yield from self._small_teams()

    @cached_property
    def stalled_s(self) -> Floats:
        """By node of a block that one thread runs, the wall time for which the others wait."""
        wall_s, construct = self.account.wall_s, self._construct
        inside_s = _summed(construct, wall_s * self._is_alone)
        with np.errstate(divide="ignore", invalid="ignore"):
            factor = np.nan_to_num(self._caused_s / inside_s, posinf=0)
        return np.where(self._is_alone, wall_s * factor[construct], 0)

    @cached_property
    def _is_alone(self) -> Mask:
        tree = self.account.profile.tree
        return tree.in_parallel & (tree.nearest(tree.where(lambda each: each.role in _ALONE)) >= 0)

    @cached_property
    def _construct(self) -> Ints:
        """The worksharing construct or block around each node, or else its parallel region."""
        tree = self.account.profile.tree
        roles = (*_SHARED_OUT, "single", "master")
        shares = tree.where(lambda each: each.paradigm == "openmp" and each.role in roles)
        return tree.nearest(tree.is_parallel | (shares & tree.in_parallel))

    @cached_property
    def _waiting_s(self) -> Floats:
        """In barriers. Idling beside tasks is their matter, unless a loop's work outweighs them."""
        profile = self.account.profile
        tree, is_task = profile.tree, profile.tree.is_stub | (profile.category == Category.CREATION)
        with_tasks = tree.accumulate(is_task.astype(np.float64)) > 0
        is_barrier = tree.in_parallel & ~with_tasks & ~np.append(with_tasks, False)[self._block]
        is_barrier |= tree.in_parallel & np.append(loops_of_work(profile), False)[tree.parent]
        return np.where(is_barrier, self.account.of(Category.WAITING), 0)

    @cached_property
    def _block(self) -> Ints:
        """For a barrier, the construct whose end it is, or -1 if only its region is known."""
        is_region = np.append(self.account.profile.tree.is_parallel, True)[self._construct]
        return np.where(is_region, -1, self._construct)

    @cached_property
    def _loads_s(self) -> dict[int, Floats]:
        """For the largest constructs, each CPU location's time in them, short of waiting."""
        profile, construct = self.account.profile, self._construct
        is_busy = (profile.category != Category.WAITING) & (construct >= 0)
        sizes = np.bincount(construct[is_busy], self.account.wall_s[is_busy], len(construct))
        largest, labels = _largest(sizes)
        loads = profile.by_location(np.where(is_busy, labels[construct], -1), len(largest))
        return dict(zip(largest.tolist(), loads[:, profile.locations.is_cpu], strict=True))

    @cached_property
    def _caused_s(self) -> Floats:
        """By construct, the waiting in its own barrier, and its part of that in later ones."""
        tree, size = self.account.profile.tree, len(self._construct)
        own_s = _summed(self._block, self._waiting_s)
        region = tree.nearest(tree.is_parallel)
        later_s = _summed(region, self._waiting_s * (self._block < 0))
        uneven_s, busy_s = np.zeros((2, size))
        for node, loads in self._loads_s.items():
            uneven_s[node] = max(self._unevenness_s(node, loads) - own_s[node], 0)
            busy_s[node] = loads.sum() * (own_s[node] == 0)
        # Uneven totals explain what they can. The rest moves from thread to thread.
        for weights, is_bound in ((uneven_s, True), (busy_s, False)):
            sums = _summed(region, weights)
            given_s = np.minimum(later_s, sums) if is_bound else later_s * (sums > 0)
            own_s = own_s + weights * (given_s / np.maximum(sums, 1e-30))[region]
            later_s = later_s - given_s
        return np.asarray(own_s + later_s)

    def _unevenness_s(self, node: int, loads: Floats) -> float:
        account, locations = self.account, self.account.profile.locations
        mean_s = loads.sum() / locations.workers
        if account.profile.tree.region_of(node).role in ("single", "master"):
            return float(mean_s * (account.threads - 1))
        rank, threads = locations.rank[locations.is_cpu], locations.threads[locations.is_cpu]
        most_s = np.zeros(rank.max() + 1)
        np.maximum.at(most_s, rank, loads / threads)
        return float(most_s.sum() / locations.ranks - mean_s)

    @cached_property
    def _is_tiny(self) -> Mask:
        """The constructs that are entered very often, with little to do each time."""
        account, construct = self.account, self._construct
        tree, size = account.profile.tree, len(construct)
        entries = account.visits / account.profile.locations.workers
        busy_s = account.wall_s * (account.profile.category != Category.WAITING)
        own_s = _summed(construct, busy_s)
        work_s = np.where(tree.is_parallel, tree.accumulate(busy_s), own_s)
        is_small = (work_s < _LITTLE_WORK_S * entries) & (construct == np.arange(size))
        forks_often = entries[is_small & tree.is_parallel].sum() >= _VERY_OFTEN
        return np.asarray(is_small & ((entries >= _VERY_OFTEN) | forks_often))

    def _tiny_regions(self) -> Iterator[Finding]:
        account, tree = self.account, self.account.profile.tree
        forks = account.visits * tree.is_parallel
        is_fork = tree.where(lambda each: each.name == FORK_AND_JOIN_NAME)
        forked_s = account.fork_and_join_s
        of_caller_s = forked_s * ~is_fork + tree.children_sum(forked_s * is_fork)
        share = forks / np.maximum(np.append(tree.children_sum(forks), 0)[tree.parent], 1)
        lost_s = self._caused_s * self._is_tiny + np.append(of_caller_s, 0)[tree.parent] * share
        # A worker may still be in the last barrier while the main thread forks again.
        stake_s = min(float(lost_s.sum()), account.time_s * (1 - (account.useful or 0)))
        entries = account.visits / account.profile.locations.workers
        if stake_s < account.notable_s or entries[lost_s > 0].sum() < _VERY_OFTEN:
            return
        node = int((lost_s * (1 + self._is_tiny) * account.visits).argmax())
        region = int(tree.nearest(tree.is_parallel)[node])
        is_forked = bool(self._is_tiny[region]) or node == region
        if is_forked:
            node, reason = region, "Starting and stopping the team costs more than that is worth."
            reason += " Copies for `reduction` and `firstprivate` are part of that."
            tiny = set(tree.region[tree.is_parallel & self._is_tiny]) - {tree.region[node]}
            if tiny:
                reason += f" The same holds for {units.counted(len(tiny), 'other region')}."
            action = (
                "Make the loop around it the parallel one, if its iterations are independent. "
                "Otherwise open one parallel region around that loop, or run this one serially."
            )
        else:
            reason = "Its barrier costs more than that is worth."
            action = (
                "Give it more work each time, as with larger blocks, or merge it with its "
                "neighbours. If they need none of its data, give it `nowait`."
            )
        work_s = tree.accumulate(account.of(Category.WORK))[node] / entries[node]
        yield Finding(
            f"{_sentence(account.name(node))} is entered {units.count(entries[node])} times, for "
            f"only {units.seconds(work_s)} of work a thread.",
            reason,
            action,
            stake_s=stake_s,
            tone="problem",
            cause="tiny_regions",
            places=account.places(node),
        )

    @cached_property
    def _lock_calls_s(self) -> Floats:
        """Those in tasks are a matter of the tasks."""
        return self.account.of(Category.LOCKS) * ~self.account.profile.tree.in_task

    @cached_property
    def _locked_s(self) -> Floats:
        """By node, waiting for locks, with the waiting at barriers that their queue leaves."""
        locks_s, construct = self._lock_calls_s, self._construct
        queued_s = _summed(construct, locks_s)
        is_queue = queued_s > self._caused_s / 2
        factor = np.where(is_queue, self._caused_s / np.maximum(queued_s, 1e-30), 0)
        return np.asarray(locks_s * (1 + np.append(factor, 0)[construct]))

    def _locks(self) -> Iterator[Finding]:
        account, tree = self.account, self.account.profile.tree
        by_region = np.bincount(tree.region, self._locked_s)
        for number in np.flatnonzero(by_region >= account.notable_s).tolist():
            node = int((self._locked_s * (tree.region == number)).argmax())
            region, entries = tree.regions[number], account.visits[tree.region == number].sum()
            held_s = (tree.accumulate(account.wall_s) - account.wall_s)[tree.region == number].sum()
            held = units.percent(min(held_s * account.threads / account.time_s, 1))
            name = account.name(node)
            if not region.line:
                name += f" in {account.name(tree.parent[node])}"
            yield Finding(
                f"Threads queue for {name}.",
                f"It is passed {units.counted(entries, 'time')}"
                + (f", and held for {held} of the run." if held_s else "."),
                "Keep only the ordered step in it, and give the loop `schedule(static, 1)`."
                if region.role == "ordered"
                else "Let each thread collect its own result and combine them once, as a "
                "`reduction` clause does. Or move work out of the locked part.",
                stake_s=float(by_region[number]),
                tone="problem",
                cause="lock_contention",
                places=account.places(node),
            )

    def _uneven_loops(self) -> Iterator[Finding]:
        account, tree = self.account, self.account.profile.tree
        is_queue = _summed(self._construct, self._locked_s - self._lock_calls_s) > 0
        is_shared_out = tree.where(lambda each: each.role not in ("single", "master"))
        lost_s = self._caused_s * (is_shared_out & ~self._is_tiny & ~is_queue)
        by_region, least_s = np.bincount(tree.region, lost_s), account.notable_s
        stakes = {at: by_region[at] for at in np.flatnonzero(by_region >= least_s).tolist()}
        others = ""
        if not stakes and by_region.sum() >= 2 * least_s:
            stakes = {int(by_region.argmax()): by_region.sum()}
            others = ", and less so in other loops"
        for number, stake_s in stakes.items():
            node = int((lost_s * (tree.region == number)).argmax())
            yield Finding(
                f"The threads have unequal work in {account.name(node)}{others}.",
                self._evidence(node, float(lost_s[node])),
                self._schedule(node),
                stake_s=float(stake_s),
                tone="problem",
                cause="loop_imbalance",
                places=account.places(node),
            )

    def _evidence(self, node: int, lost_s: float) -> str:
        locations = self.account.profile.locations
        loads = self._loads_s.get(node)
        if loads is None or locations.are_aggregated:
            return "The others wait for the slowest at the barrier."
        if self._unevenness_s(node, loads) < lost_s / 2:
            return (
                "The slowest thread changes from one time to the next, and the others wait. "
                "Threads that share a core look the same."
            )
        cpus = locations.only(np.flatnonzero(locations.is_cpu))
        return (
            f"It takes {units.seconds(loads.max())} on {cpus.name(overloaded(loads))} and "
            f"{units.seconds(loads.mean())} on average, and the others wait at the barrier."
        )

    def _schedule(self, node: int) -> str:
        account, tree = self.account, self.account.profile.tree
        threads = round(account.threads)
        if tree.region_of(node).role != "loop":
            return "Share that work out in a loop with `schedule(dynamic)`, or as tasks."
        entries = max(account.visits[node] / threads, 1)
        work_s = (
            tree.accumulate(account.of(Category.WORK))[node] * account.profile.locations.workers
        )
        chunks = np.clip(work_s / entries / _CHUNK_S, threads, _CHUNKS_PER_THREAD * threads)
        # A function that the body calls counts the iterations.
        callees = [at for at in tree.children(node) if tree.region_of(at).paradigm == "compiler"]
        if not callees:
            return f"Give it `schedule(dynamic, 1 + n / {round(chunks)})`, for n iterations."
        iterations = account.visits[callees].min() / entries
        if account.visits[callees].max() / entries < 2 * threads:
            return (
                f"It has too few iterations for {threads} threads. Split them, or `collapse` it "
                "with an inner loop, and give it `schedule(dynamic)`."
            )
        return f"Give it `schedule(dynamic, {max(math.floor(iterations / chunks), 1)})`."

    def _serial_code(self) -> Iterator[Finding]:
        account, profile = self.account, self.account.profile
        is_work = profile.category == Category.WORK
        lost_s = account.of(Category.WORK) * ~account.is_shared * (1 - 1 / account.threads)
        lost_s += self.stalled_s * is_work * ~self._is_tiny[self._construct]
        block = hiding_block(profile)
        for nodes, part_s in account.gathered(lost_s):
            node = int(nodes[0])
            callee = account.main_callee(node, part_s)
            reason = "The other threads of its process idle meanwhile."
            if callee != node and profile.tree.region_of(callee).paradigm != "openmp":
                reason += f" Most of it is in {function_name(profile.tree.names[callee])}."
            action = "Put its loops under `omp parallel for`, or overlap it with parallel work."
            if block and self._is_alone[callee] and profile.tree.names[callee] in block.regions:
                action += " A `taskloop` reads the same under OPARI2: for one, measure with OMPT."
            elif account.name(node) == UNRECORDED:
                action += " To see which it is, record functions too: leave out `--nocompiler`."
            yield Finding(
                f"One thread works alone in {account.name(node)}.",
                reason,
                action,
                stake_s=float(part_s.sum()),
                tone="problem",
                cause="serial",
                places=account.places(node, part_s),
            )

    def _small_teams(self) -> Iterator[Finding]:
        account, profile = self.account, self.account.profile
        tree, locations = profile.tree, profile.locations
        # Only time that a thread spends outside a running region is in no call path.
        if account.time_s - account.wall_s.sum() < account.notable_s or locations.are_aggregated:
            return
        is_outermost = tree.tops(tree.in_parallel) & tree.is_parallel & ~tree.in_task
        # Nested teams bring threads of their own, which no outer region could use.
        if (tree.is_parallel & ~is_outermost).any():
            return
        top, inside_s = tree.nearest(is_outermost), tree.accumulate(account.wall_s) * is_outermost
        regions, labels = _largest(np.bincount(tree.region, inside_s))
        labels = np.where(top >= 0, labels[tree.region[top]], -1)
        spent_s = profile.by_location(labels, len(regions))
        entries = profile.by_location(np.where(is_outermost, labels, -1), len(regions), "visits")
        is_main = locations.is_cpu & (locations.thread == 0)
        for region, each_s, visits in zip(regions, spent_s, entries, strict=True):
            team = visits.sum() / max(visits[is_main].sum(), 1)
            # In Paraver, workers run in a region without entering it.
            if team < account.threads and not each_s[locations.is_cpu & (visits == 0)].any():
                node = int((inside_s * (tree.region == region)).argmax())
                yield Finding(
                    f"{_sentence(account.name(node))} runs on only {team:.3g} of "
                    f"{account.threads:.3g} threads.",
                    "The others idle meanwhile.",
                    "Remove its `num_threads` clause or the call that limits it, or loosen its "
                    "`if` clause.",
                    stake_s=float(each_s[is_main].mean() - each_s.sum() / locations.workers),
                    tone="problem",
                    cause="serial",
                    places=account.places(node),
                )


def _largest(sizes: Floats | Ints) -> tuple[Ints, Ints]:
    """The constructs that are read by location, and for each of all its place among them or -1."""
    largest = np.argsort(-sizes)[: min(np.count_nonzero(sizes), _MOST_CONSTRUCTS)]
    labels = np.full(len(sizes), -1)
    labels[largest] = np.arange(len(largest))
    return largest, labels


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _summed(node: Ints, values: Floats) -> Floats:
    """Each value added to the node that it names. -1 is none."""
    return np.bincount(node + 1, values, len(node) + 1)[1:].astype(np.float64)
