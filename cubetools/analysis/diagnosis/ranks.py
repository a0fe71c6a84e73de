"""Why ranks spend time in MPI and in file calls, as far as a profile tells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubetools import units
from cubetools.analysis.runs.account import Account
from cubetools.arrays import Floats, Mask
from cubetools.profile.counters import file_traffic
from cubetools.profile.locations import name_workers, overloaded
from cubetools.profile.region import Category
from cubetools.results.description import Finding
from cubetools.signatures import function_name
from cubetools.trace.roles import BETWEEN_POLLS

# A call that returns this soon has not waited for a partner's work.
_QUICK_CALL_S = 2e-5
# Data that moves this fast keeps the call busy.
_FULL_BYTES_PER_S = 2e8
_SMALL_WRITE = 4096
_FAR_LESS = 0.25
_MOST_RANKS = 16
_SEVERAL_POLLS = 10
_COLLECTIVE_FILE_CALL = re.compile(
    r"p?mpi_file_(open|close|sync|set_|preallocate|\w+_(all|ordered))", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Ranks:
    account: Account
    stalled_s: Floats
    """By node, what other threads wait while one runs it."""

    @cached_property
    def _is_collective_file_call(self) -> Mask:
        return self.account.profile.tree.where(lambda e: bool(_COLLECTIVE_FILE_CALL.match(e.name)))

    @cached_property
    def _in_file_calls_s(self) -> Floats:
        """By rank, what collective file calls take beyond another's, while that one works on."""
        account = self.account
        files_s = account.by_rank(self._is_collective_file_call)
        work_s = account.by_rank((account.profile.category == Category.WORK) & files_s.any())
        return np.asarray(np.minimum(files_s - files_s.min(), work_s.max() - work_s))

    @cached_property
    def _awaited_s(self) -> Floats:
        """By node, the waiting in MPI that it causes on the ranks that wait least."""
        account = self.account
        # MPI_Finalize counts as shutdown, but holds the ranks that are done first.
        is_finalize = account.profile.tree.where(lambda each: each.name.lower() == "mpi_finalize")
        waiting_s = account.mpi_s + account.by_rank(is_finalize) + self._in_file_calls_s
        waited_s = waiting_s.mean() - waiting_s.min()
        if waited_s < account.notable_s:
            return np.zeros(len(account.wall_s))
        locations = account.profile.locations
        slow = account.ranks[overloaded(-waiting_s)]
        excess_s = account.on(np.isin(locations.rank, slow) & locations.is_cpu) - account.wall_s
        excess_s = np.maximum(excess_s, 0) * (account.profile.category != Category.MPI)
        return np.asarray(excess_s * waited_s / max(excess_s.sum(), waited_s / 2))

    def _blamed(self, nodes: Mask) -> tuple[tuple[int, ...], Floats]:
        """The ranks with the most time in these nodes, the worst first, and all ranks' times."""
        loads_s = self.account.by_rank(nodes)
        worst = np.argsort(-loads_s, kind="stable")[: overloaded(loads_s).sum()]
        return tuple(self.account.ranks[worst].tolist()), loads_s

    def imbalance(self) -> Iterator[Finding]:
        account = self.account
        for nodes, part_s in account.gathered(
            self._awaited_s * (account.profile.category != Category.IO)
        ):
            ranks, loads_s = self._blamed(part_s > 0)
            yield Finding(
                f"The others wait for {name_workers(ranks)} in {account.name(nodes[0])}.",
                f"It takes up to {units.seconds(loads_s.max())} there, and "
                f"{units.seconds(loads_s.mean())} on the mean rank.",
                "Share its work out evenly over the ranks.",
                stake_s=float(part_s.sum()),
                tone="problem",
                cause="rank_imbalance",
                places=account.places(nodes[0], part_s),
                ranks=ranks[:_MOST_RANKS],
            )

    def communication(self) -> Iterator[Finding]:
        """The time in MPI that even the busiest rank has."""
        account, profile = self.account, self.account.profile
        lost_s = float(account.mpi_s.min())
        if lost_s < account.notable_s:
            return
        mpi_s = account.of(Category.MPI) * np.where(account.is_shared, account.threads, 1)
        calls = np.maximum(account.visits / profile.locations.ranks, 1)
        is_quick = mpi_s < _QUICK_CALL_S * calls
        is_polling = profile.tree.where(
            lambda each: each.is_polling or each.name == BETWEEN_POLLS or each.paradigm != "mpi"
        )
        is_moving = (is_quick & ~is_polling) | (self._bytes_per_s(mpi_s) > _FULL_BYTES_PER_S)
        longest = int(mpi_s.argmax())
        is_moving[longest] |= self._without_waiting_s(longest) > lost_s / 2
        is_transfer = (mpi_s * is_moving).sum() > mpi_s.sum() / 2
        node = int((mpi_s * (is_moving == is_transfer)).argmax())
        caller = max(int(profile.tree.parent[node]), 0)
        where = f"{function_name(profile.tree.names[node])}, called from {account.name(caller)}"
        facts = (
            f"A rank calls it {units.counted(calls[node], 'time')}, for "
            f"{units.seconds(mpi_s[node] / calls[node])} each."
        )
        if is_transfer:
            headline = f"Moving data takes {units.seconds(lost_s)} on every rank"
            action = "Combine messages into fewer" if is_quick[node] else "Send less data"
            action += ", or overlap them with work."
        else:
            headline = f"Even the busiest rank spends {units.seconds(lost_s)} in MPI"
            facts += (
                " The ranks may take turns, be slow in different steps, share cores, or wait for "
                "the data."
            )
            action = "Trace the run with SCOREP_ENABLE_TRACING=true, which tells these apart."
        yield Finding(
            f"{headline}, most of it in {where}.",
            facts,
            action,
            stake_s=lost_s,
            tone="problem",
            cause="transfer" if is_transfer else None,
            places=account.places(node),
        )

    def _without_waiting_s(self, node: int) -> float:
        """Of one collective call. The last rank to enter it waits for nobody."""
        account, tree = self.account, self.account.profile.tree
        is_once = account.visits[node] == account.profile.locations.ranks
        if not is_once or not tree.region_of(node).role.endswith(("2all", "2one")):
            return 0.0
        return float(account.by_rank(np.arange(len(tree)) == node).min())

    def _bytes_per_s(self, mpi_s: Floats) -> Floats:
        """Over all calls of one caller, since a non-blocking send has bytes and its wait time."""
        profile, caller = self.account.profile, self.account.profile.tree.parent + 1
        moved = np.zeros(len(caller))
        for name in filter(profile.has, ("bytes_sent", "bytes_received")):
            moved += profile.totals(name) / profile.locations.ranks
        return (np.bincount(caller, moved) / np.maximum(np.bincount(caller, mpi_s), 1e-30))[caller]

    def file_calls(self) -> Iterator[Finding]:
        account, profile = self.account, self.account.profile
        collective_s = account.wall_s * self._is_collective_file_call
        waited_s = collective_s * min(self._in_file_calls_s.mean() / (collective_s.sum() or 1), 1)
        lost_s = account.wall_s - waited_s + self.stalled_s + self._awaited_s
        for nodes, part_s in account.gathered(lost_s * (profile.category == Category.IO)):
            ranks, loads_s = self._blamed(part_s > 0)
            is_few = bool(loads_s.min() < _FAR_LESS * loads_s.max())
            traffic = file_traffic(profile, account.inside(nodes))
            calls = account.visits[part_s > 0].sum()
            action = "Read or write less, or less often."
            if traffic and traffic.bytes_read + traffic.bytes_written < _SMALL_WRITE * calls:
                action = "Collect the data in memory, and move it in few calls, with no flushes."
            elif is_few:
                action += " Or let every rank handle its own part."
            who = f" on {name_workers(ranks)}" if is_few else ""
            longest = function_name(profile.tree.names[part_s.argmax()])
            yield Finding(
                f"File calls hold up {account.name(nodes[0])}{who}.",
                f"It makes {units.counted(calls, 'call')}, and those of {longest} take the "
                f"longest. {traffic or ''}".strip(),
                action,
                stake_s=float(part_s.sum()),
                tone="problem",
                cause="io",
                places=account.places(nodes[0], part_s),
                ranks=ranks[:_MOST_RANKS] if is_few else (),
            )


def between_polls(account: Account) -> Iterator[Finding]:
    """Score-P records no sleep, so a loop that polls and sleeps seems to work."""
    tree = account.profile.tree
    is_poll = tree.where(lambda each: each.is_polling and each.paradigm == "mpi")
    polls = tree.children_sum(account.visits * is_poll)
    unknown_s = account.of(Category.WORK) * (polls > _SEVERAL_POLLS * account.visits)
    if unknown_s.max() >= account.notable_s:
        node = int(unknown_s.argmax())
        yield Finding(
            f"The {units.seconds(unknown_s[node])} between the polls in {account.name(node)} may "
            "be work or waiting.",
            "They count as work, but a sleep would look the same.",
            "Put any work between the polls in a function of its own, and measure again.",
            places=account.places(node),
        )
