"""Two reasons why threads lack work that neither the size nor the number of tasks explains."""

from collections.abc import Sequence

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.cost import idle_share
from cubetools.analysis.tasks.statistics import TaskStatistics, ThreadTimes
from cubetools.analysis.tasks.verdicts import Judgement
from cubetools.results.description import Finding

_MOST_CREATIONS = 0.9
_LONG_IDLING = 0.2
_PLENTY_PER_THREAD = 10


def slow_creator(
    stats: TaskStatistics, number: int, judgement: Judgement, threads: int
) -> Finding | None:
    """One thread takes longer to create the tasks than all threads need to run them."""
    construct = stats.constructs[number]
    if construct.flaw or construct.creates or construct.tasks < _PLENTY_PER_THREAD * threads:
        return None
    ranks = max(1, round(len(construct.created_by_thread) / stats.threads))
    by_busiest = np.sort(construct.created_by_thread)[-ranks:].sum()
    cost_s = judgement.cost.seconds
    if not _has_one_creator(stats, number, by_busiest) or cost_s * threads <= construct.mean_s:
        return None
    return Finding(
        f"One thread's creating is the bottleneck at {construct.place}.",
        f"It makes a task every {judgement.cost.in_words}, while {threads} threads could finish "
        f"one every {units.seconds(construct.mean_s / threads)}. More threads will not help.",
        "Make the tasks larger, or let all threads create them.",
        stake_s=construct.tasks * (cost_s - construct.mean_s / threads) / ranks,
        evidence="constructs",
        tone="problem",
    )


def _has_one_creator(stats: TaskStatistics, number: int, by_busiest: float) -> bool:
    construct = stats.constructs[number]
    created_in_tasks = any(number in each.creates for each in stats.constructs)
    if created_in_tasks:
        creators = sum(each.tasks for each in stats.constructs if number in each.creates)
        return creators <= max(construct.rounds, 1)
    # On one thread, or with threads summed, the counts cannot tell one creator from many.
    can_tell = stats.has_threads and stats.threads > 1
    return can_tell and by_busiest >= _MOST_CREATIONS * construct.tasks


def idle_despite_tasks(
    stats: TaskStatistics, times: ThreadTimes, judgements: Sequence[Judgement]
) -> Finding | None:
    members = [stats.constructs[at] for at in times.constructs]
    tasks = sum(member.tasks for member in members)
    rounds = max(1.0, *(member.rounds for member in members))
    if (
        stats.threads < 2
        or any(judgements[at].verdict in (None, "too few") for at in times.constructs)
        or tasks < _PLENTY_PER_THREAD * stats.threads * rounds
        or sum(each.critical_s for each in members) * stats.threads
        > sum(each.time_s for each in members)
        or (idle := idle_share(times)) < _LONG_IDLING
    ):
        return None
    whole = times.busy_s + times.waiting_s
    worst = int(times.waiting_s.argmax())
    one = f", one of them for {units.percent(times.waiting_s[worst] / whole[worst])}"
    return Finding(
        f"Threads wait although tasks abound at {stats.places(times.constructs)}.",
        f"They idle for {units.percent(idle)} of their time{one if stats.has_threads else ''}, "
        f"beside {units.counted(tasks, 'task')}. A cut-off will not cure that. Either the tasks "
        "depend on one another, or the runtime does not hand them out: in a taskwait, GCC's "
        "libgomp runs only the waiter's own children.",
        "Wait once, in a taskgroup around the whole job, or try LLVM's OpenMP runtime.",
        stake_s=idle * float(whole.max()),
        evidence="threads",
        tone="problem",
    )
