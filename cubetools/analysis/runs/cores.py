"""Threads or ranks that share a core. They wait for their turn on it, and not for work."""

from collections.abc import Iterator

import numpy as np

from cubetools import units
from cubetools.analysis.runs.account import Account
from cubetools.profile.locations import name_workers
from cubetools.profile.region import Category
from cubetools.results.description import Finding

# A scheduler lets a spinning thread keep its core for longer than this.
_TIME_SLICE_S = 5e-4
# Waking a thread on a core of its own, at the fork and at the join, takes less.
_TWO_WAKE_UPS_S = 1e-4
# Gigabit Ethernet, with all ranks on one link.
_SLOW_NETWORK_BYTES_PER_S = 1e8
_OFTEN = 100
_EVEN = 1.25
FALSIFYING = 0.25
"""From this share of the run on, measuring or sharing cores makes the other times meaningless."""


def shared_cores(account: Account) -> Iterator[Finding]:
    if account.profile.has("visits") and not account.profile.locations.are_aggregated:
        yield from _ranks_on_one_core(account)
        yield from _threads_on_one_core(account)


def _ranks_on_one_core(account: Account) -> Iterator[Finding]:
    profile, ranks = account.profile, account.profile.locations.ranks
    mpi_s, calls = account.of(Category.MPI), account.visits / ranks
    is_slow = mpi_s > _TIME_SLICE_S * calls
    lost_s = account.beyond_all_work_s - mpi_s[~is_slow].sum()
    slow_calls = calls[is_slow].sum()
    if slow_calls < _OFTEN or lost_s < _TIME_SLICE_S * slow_calls or not profile.has("bytes_sent"):
        return
    if profile.totals("bytes_sent").sum() < _SLOW_NETWORK_BYTES_PER_S * lost_s / 2:
        yield Finding(
            "The ranks share cores, or their network is far too slow.",
            f"On the mean rank, {units.count(slow_calls)} MPI calls take "
            f"{units.seconds(lost_s / slow_calls)} each, beyond what their data and all ranks' "
            "work can explain.",
            "Give each rank a core of its own. `mpirun --report-bindings` shows where they run.",
            stake_s=account.beyond_all_work_s,
            tone="problem",
            places=account.places(int(mpi_s.argmax())),
        )


def _threads_on_one_core(account: Account) -> Iterator[Finding]:
    profile, tree = account.profile, account.profile.tree
    if account.threads <= 1 or not tree.is_parallel.any():
        return
    in_team = profile.counted & (tree.in_parallel | tree.in_task)
    is_barrier = in_team & (profile.category == Category.WAITING)
    is_fork = ~in_team & (account.fork_and_join_s > 0)
    # Time slices make fork and join too long for a profile to tell them from the caller's work.
    is_caller = ~in_team & (tree.children_sum(tree.is_parallel.astype(np.float64)) > 0)
    labels = np.select([is_barrier, in_team, is_fork, is_caller], range(4), -1)
    waiting_s, busy_s, fork_s, caller_s = profile.by_location(labels, 4)
    labels = np.select([is_barrier, tree.is_parallel], range(2), -1)
    barriers, entries = profile.by_location(labels, 2, "visits")

    # From here on, each figure is a rank's.
    ranks, rank = np.unique(profile.locations.rank, return_inverse=True)
    threads = np.maximum(np.bincount(rank, entries > 0), 1)
    work_s, fork_s, caller_s = (np.bincount(rank, each) for each in (busy_s, fork_s, caller_s))
    waiting_s, barriers, entries = (
        np.bincount(rank, each) / threads for each in (waiting_s, barriers, entries)
    )
    most_s = np.zeros(len(ranks))
    np.maximum.at(most_s, rank, busy_s)
    lost_s = waiting_s + fork_s

    # No thread can wait for more work than the whole team has.
    spins = (waiting_s > work_s) & (waiting_s > _TIME_SLICE_S * barriers)
    # Threads that sleep in a barrier start one after another, so their equal shares add up.
    is_even = most_s < _EVEN * work_s / threads
    starts_late = (fork_s > waiting_s / 2) & (waiting_s > fork_s / 2)
    of_others_s = work_s - most_s
    adds_up = (of_others_s < lost_s) & (lost_s < 2 * of_others_s)
    take_turns = is_even & starts_late & adds_up & (lost_s > _TWO_WAKE_UPS_S * entries)
    is_sharing = (spins & (barriers >= _OFTEN)) | (take_turns & (entries >= _OFTEN))
    if not is_sharing.any():
        return
    lost_s += spins * np.minimum(caller_s, threads * waiting_s)
    lost_s = np.minimum(lost_s, account.time_s - work_s / threads)
    worst = int(np.argmax(lost_s * is_sharing))
    sharing = ranks[is_sharing].tolist()
    yield Finding(
        f"The threads of {name_workers(sharing)} share cores."
        if len(ranks) > 1
        else "The threads share cores.",
        f"Each works {units.seconds(work_s[worst] / threads[worst])} in parallel regions, and "
        f"spends {units.seconds(lost_s[worst])} in barriers, fork and join. Uneven work cannot "
        "explain that.",
        "Give each thread a core of its own, as with `srun --cpus-per-task` or "
        "`mpirun --map-by slot:PE=N`. OMP_DISPLAY_AFFINITY=true shows where they run.",
        stake_s=float(lost_s[worst]),
        tone="problem",
        places=account.places(int((account.wall_s * is_barrier).argmax())),
        ranks=tuple(sharing),
    )
