"""The category of each call path's exclusive time: its region's, or what its place shows."""

from __future__ import annotations

from functools import lru_cache
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.calltree import CallTree
from cubetools.profile.region import Category, Region

if TYPE_CHECKING:
    from cubetools.profile.profile import Profile

_LONGEST_POLLING_GAP_S = 2e-6
"""What a loop's test and the recording of two events take, with counters."""
_POLLS_OF_A_LOOP = 100
"""A function that polls so often in each of its calls holds a polling loop."""
_FORK_AND_JOIN_ALONE_S = 5e-6
_FORK_AND_JOIN_S = 5e-5
"""Enough to wake a team, and for a share of starting its threads."""
_BARRIERS_IN_FORK_AND_JOIN = 4
"""Where threads share cores, fork and join take as long as a few of the region's barriers."""
_LONGEST_FORK_AND_JOIN_S = 2.5e-4
CATEGORY_KEYS = np.array([category.key for category in Category], object)
_LIBRARIES = (Category.MPI, Category.RUNTIME, Category.IO, Category.WAITING)
_INITIALISERS = ("_GLOBAL__sub_I_", "_GLOBAL__I_", "_GLOBAL__sub_D_", "__sti__")


@lru_cache(maxsize=4)
def _classify(tree: CallTree) -> tuple[Ints, Mask, Mask]:
    category = _path_categories(tree)
    category.flags.writeable = False
    return category, tree.is_parallel, tree.where(lambda region: region.is_polling)


def _path_categories(tree: CallTree) -> Ints:
    """What regions and their callers tell, without any measured value."""
    category = np.array([region.category for region in tree.regions], np.int64)[tree.region]
    # A sampled library shows its inner functions, whose names say nothing.
    if (is_inner := tree.where(_is_sampled) & (category == Category.WORK)).any():
        caller = np.append(category, Category.WORK)[tree.nearest(~is_inner)]
        category = np.where(np.isin(caller, _LIBRARIES), caller, category)

    # OMPT's taskgroup holds its body too, and with it all tasks that ran at once.
    if (is_group := tree.where(lambda region: region.name.startswith("!$omp taskgroup"))).any():
        creations = tree.accumulate((category == Category.CREATION).astype(np.float64))
        category[is_group & (creations == 0)] = Category.WORK

    is_program = (tree.parent < 0) & tree.where(lambda region: region.is_program)
    is_outermost = np.append(is_program, True)[tree.parent] & ~tree.in_task
    outermost = np.flatnonzero(is_outermost)
    mains = [at for at in outermost.tolist() if tree.region_of(at).is_main]
    starts = category == Category.STARTUP
    starts[outermost] |= np.array(
        [_is_initialiser(tree, at, bool(mains)) for at in outermost.tolist()], bool
    )
    if starts.any():
        category[(tree.nearest(starts) >= 0) & (category != Category.MEASUREMENT)] = (
            Category.STARTUP
        )
    category[[above for at in mains if (above := tree.parent[at]) >= 0]] = Category.STARTUP
    return category


def _is_sampled(region: Region) -> bool:
    return region.paradigm == "sampling"


def _is_initialiser(tree: CallTree, node: int, has_main: bool) -> bool:
    """Whether an outermost function runs before or after `main`. A thread's root does not."""
    region = tree.region_of(node)
    is_beside_main = has_main and tree.parent[node] >= 0 and not region.is_main
    return (is_beside_main and region.paradigm == "compiler") or any(
        each in region.name for each in _INITIALISERS
    )


def categories_of(profile: Profile) -> Ints:
    """Score-P books fork and join, and the gaps of a polling loop, as the caller's own time.

    A profile cannot split that time. It is no work where these calls explain all of it.
    """
    tree = profile.tree
    category, is_parallel, is_poll = _classify(tree)
    is_timed = profile.in_seconds and profile.has("visits")
    if not (is_parallel.any() or is_poll.any()) or not is_timed or profile.times.is_difference:
        return category
    is_spinning = _in_polling_loop(profile, is_poll & (category == Category.MPI))
    category = np.where(is_spinning & (category == Category.WORK), Category.MPI, category)
    if profile.is_from_trace:
        return category
    own, visits = profile.times.exclusive, profile.totals("visits")
    forks_s = _most_for_forks(profile, is_parallel, category == Category.WAITING)
    polls_s = tree.children_sum(visits * is_poll) * _LONGEST_POLLING_GAP_S
    polls_mpi = tree.children_sum(visits * (is_poll & (category == Category.MPI))) > 0
    overhead = np.where(polls_mpi & (polls_s > forks_s), Category.MPI, Category.RUNTIME)
    is_explained = (own < forks_s + polls_s) & (category == Category.WORK)
    return np.where(is_explained, overhead, category)


def loops_of_work(profile: Profile) -> Mask:
    """The worksharing loops whose barrier waits for their own iterations, more than for tasks."""
    tree, own = profile.tree, profile.times.exclusive
    sign = np.select([tree.is_stub, profile.category == Category.WORK], [-1, 1], 0)
    is_loop = tree.where(lambda each: each.paradigm == "openmp" and each.role == "loop")
    return np.asarray(is_loop & (tree.accumulate(sign * own) > 0))


def spinning_functions(profile: Profile) -> set[Region]:
    """Those whose time is mostly that of a loop that polls MPI. Only call paths tell."""
    tree = profile.tree
    spins = (profile.category == Category.MPI) & (_classify(tree)[0] == Category.WORK)
    mostly = np.bincount(tree.region, np.where(spins, 1, -1) * profile.times.exclusive) > 0
    return set(compress(tree.regions, mostly))


def _in_polling_loop(profile: Profile, is_poll: Mask) -> Mask:
    """The call paths that a polling loop runs in each round, and that do next to nothing.

    If they were faster, the loop would only go round more often.
    """
    tree, visits = profile.tree, profile.totals("visits")
    gaps = visits + tree.children_sum(visits)
    is_in_loop = np.zeros(len(tree), bool)
    for poll in np.flatnonzero(is_poll & (_POLLS_OF_A_LOOP * visits > visits.sum())).tolist():
        callers = (at for at in tree.path(poll) if _POLLS_OF_A_LOOP * visits[at] <= visits[poll])
        if (loop := max(callers, default=None)) is not None:
            inside = slice(loop, tree.end[loop])
            is_in_loop[inside] |= gaps[inside] >= visits[poll] / 2
    return is_in_loop & (profile.times.exclusive < _LONGEST_POLLING_GAP_S * gaps)


def _most_for_forks(profile: Profile, is_parallel: Mask, is_waiting: Mask) -> Floats:
    """For each node, how long forking and joining its parallel regions can have taken."""
    tree, visits = profile.tree, profile.totals("visits")
    region = tree.nearest(is_parallel)
    in_barrier = is_waiting & (region >= 0)
    waited_s, barriers = (
        np.bincount(region[in_barrier], values[in_barrier], len(tree))
        for values in (profile.times.exclusive, visits)
    )
    threads = profile.locations.threads_per_rank
    least_s = _FORK_AND_JOIN_S if threads > 1 else _FORK_AND_JOIN_ALONE_S
    each_s = least_s + _BARRIERS_IN_FORK_AND_JOIN * waited_s / np.maximum(barriers, 1)
    forks = visits * is_parallel / threads
    return tree.children_sum(forks * np.minimum(each_s, _LONGEST_FORK_AND_JOIN_S))
