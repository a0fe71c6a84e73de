"""Says whether the span limits the speedup, and what it consists of."""

from cubetools import units
from cubetools.analysis.tasks.statistics import CriticalPath, TaskStatistics
from cubetools.results.description import Finding

# With this much parallelism for each thread, the span adds a tenth to the time at most.
_AMPLE_PER_THREAD = 10
# So many times the 99th percentile may be the doing of the operating system.
_INTERRUPTED_OVER_P99 = 20
_DEPEND = "The span leaves out `depend` clauses, which Score-P does not record."


def span_finding(stats: TaskStatistics, threads: int) -> Finding | None:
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
