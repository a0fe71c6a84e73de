"""An assessment in words: verdicts, why threads lack work, and whether the span limits them."""

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.assessment import Assessment
from cubetools.analysis.tasks.cost import idle_share
from cubetools.analysis.tasks.statistics import CriticalPath, TaskStatistics, ThreadTimes
from cubetools.results.description import Finding

_MOST_CREATIONS = 0.9
_LONG_IDLING = 0.2
_PLENTY_PER_THREAD = 10
# With this much parallelism for each thread, the span adds a tenth to the time at most.
_AMPLE_PER_THREAD = 10
# So many times the 99th percentile may be the doing of the operating system.
_INTERRUPTED_OVER_P99 = 20
_DEPEND = "The span leaves out `depend` clauses, which Score-P does not record."


def no_tasks(stats: TaskStatistics) -> Finding:
    return Finding(
        "This run has no OpenMP tasks.",
        f"{stats.path} records none.",
        "If the program does create some, build it with `scorep --thread=omp` and measure again.",
    )


def verdict_finding(run: Assessment, construct: int) -> Finding:
    judgement = run.judgements[construct]
    word = "fine" if judgement.verdict == "ok" else judgement.verdict
    return Finding(
        f"The tasks at {run.stats.constructs[construct].place} are {word}.",
        judgement.reason,
        judgement.action,
        stake_s=judgement.stake_s,
        evidence="constructs",
        tone="fine" if judgement.verdict == "ok" else "problem",
    )


def idling_findings(run: Assessment) -> list[Finding]:
    """Causes that lie in neither the size nor the number of tasks."""
    found: list[Finding | None] = []
    for times in run.stats.thread_times:
        creators = [_slow_creator(run, at) for at in times.constructs]
        found += creators if any(creators) else [_idle_despite_tasks(run, times)]
    return [finding for finding in (*found, _span_finding(run.stats, run.threads)) if finding]


def _slow_creator(run: Assessment, number: int) -> Finding | None:
    """One thread takes longer to create the tasks than all threads need to run them."""
    stats, judgement, threads = run.stats, run.judgements[number], run.threads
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
    if creators := sum(each.tasks for each in stats.constructs if number in each.creates):
        return creators <= max(construct.rounds, 1)
    # On one thread, or with threads summed, the counts cannot tell one creator from many.
    can_tell = stats.has_threads and stats.threads > 1
    return can_tell and by_busiest >= _MOST_CREATIONS * construct.tasks


def _idle_despite_tasks(run: Assessment, times: ThreadTimes) -> Finding | None:
    stats, members = run.stats, [run.stats.constructs[at] for at in times.constructs]
    tasks = sum(member.tasks for member in members)
    rounds = max(1.0, *(member.rounds for member in members))
    if (
        stats.threads < 2
        or any(run.judgements[at].verdict in (None, "too few") for at in times.constructs)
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


def _span_finding(stats: TaskStatistics, threads: int) -> Finding | None:
    if not stats.traced or not (span := stats.traced.span):
        return None
    most = span.parallelism_per_rank
    per_rank = " on each rank" * (len(span.ranks) > 1)
    facts = (
        f"The work is {units.seconds(span.work_s)} and the span {units.seconds(span.span_s)}, "
        f"a parallelism of {units.number(span.parallelism)}"
        + f" over {len(span.ranks):,} ranks"
        * bool(per_rank)
    )
    if library_s := float(span.library_by_rank_s.sum()):
        facts += (
            f". MPI, file and runtime calls take {units.seconds(library_s)} more, which count "
            "towards the span and the parallelism"
        )
    if most >= threads:
        is_ample = most >= _AMPLE_PER_THREAD * threads
        return Finding(
            f"The span leaves room for {threads} threads{per_rank}"
            + ("." if is_ample else f", but no speedup can pass {units.ratio(most)}."),
            f"{facts}. {_DEPEND}",
            evidence="critical_path",
            tone="fine" if is_ample else "note",
        )
    cause, action = _cause(stats, span)
    return Finding(
        f"The span limits the speedup{per_rank} to {units.ratio(most)}, on any number of threads.",
        f"{facts}. {cause} {_DEPEND}",
        action,
        stake_s=span.span_s * (1 - most / threads),
        evidence="critical_path",
        tone="problem",
    )


def _cause(stats: TaskStatistics, span: CriticalPath) -> tuple[str, str]:
    worst = int(span.path_s.argmax())
    share = units.percent(span.path_s[worst] / span.path_s.sum())
    if worst == len(stats.constructs):
        return (
            f"Code outside any task makes up {share} of it.",
            "Move that work into tasks, or let all threads share it.",
        )
    construct, tasks = stats.constructs[worst], span.path_tasks[worst] / len(span.ranks)
    if 2 * construct.max_s * len(span.ranks) > span.path_s[worst]:
        return (
            f"Tasks at {construct.place} make up {share} of it, most of that a single one of "
            f"{units.seconds(construct.max_s)}.",
            "Trace again on a quiet machine, as it may have been interrupted. If not, split it."
            if construct.max_s > _INTERRUPTED_OVER_P99 * construct.percentiles[-1]
            else "Split the longest tasks.",
        )
    return (
        f"A chain of {units.counted(tasks, 'task')} at {construct.place}, each after the one "
        f"before, makes up {share} of it. The cause is their order, and not their size.",
        "Create tasks before doing a task's own work, and wait less often.",
    )
