"""An assessment in words: one finding for each cause and place, and few of them."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from cubetools import units
from cubetools.analysis.tasks.assessment import Assessment
from cubetools.analysis.tasks.cutoff.findings import advice_finding
from cubetools.analysis.tasks.statistics import TaskStatistics
from cubetools.results.description import Finding

_MOST_PROBLEMS = 5
# With this much parallelism for each thread, the span adds a tenth to the time at most.
_AMPLE_PER_THREAD = 10
_SPAN_SOURCES = {
    "graph": "The span leaves out `depend` clauses, which Score-P does not record. They show "
    "only in a trace on so many threads that some idle.",
    "locks": "That span is the time for which one lock was held.",
    "starts": "That span is the time in which a free thread could start no task, so the "
    "parallelism is at most this.",
}


def no_tasks(stats: TaskStatistics) -> Finding:
    if stats.unrecorded:
        return Finding(
            "This run records no OpenMP tasks, but may have had some.", *stats.unrecorded
        )
    return Finding(
        "This run has no OpenMP tasks.",
        f"{stats.path} records none.",
        "If the program does create some, build it with `scorep --thread=omp` and measure again.",
    )


def task_findings(run: Assessment) -> list[Finding]:
    advised = [
        replace(
            advice_finding(advice), evidence="depths", places=run.stats.sources(each.constructs)
        )
        for each, advice in run.advice.items()
    ]
    found = [*advised, *findings_beside_advice(run)]
    problems = summarised([each for each in found if each.tone == "problem"])
    notes = [each for each in found if each.tone == "note"]
    return [*problems, *notes[:_MOST_PROBLEMS], *_fine(run), *_span(run)]


def findings_beside_advice(run: Assessment) -> list[Finding]:
    """All but the fine constructs, and the cut-offs that `Assessment.advice` holds."""
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for at, judged in enumerate(run.judgements):
        recursion = run.recursion_of(at)
        if judged.action and recursion not in run.advice:
            # Constructs that run side by side share a remedy.
            pool = recursion or tuple(run.granularity.pools[at])
            alike[judged.verdict, judged.cause and (judged.cause, pool)].append(at)
    return [
        *(_verdict(run, constructs) for constructs in alike.values()),
        *(each.finding for each in run.held_up),
        *_unexplained(run.stats),
    ]


def summarised(findings: list[Finding]) -> list[Finding]:
    """By falling stake, with the smallest ones in one."""
    findings = sorted(findings, key=lambda each: -(each.stake_s or 0))
    if len(findings) <= _MOST_PROBLEMS + 1:
        return findings
    rest = findings[_MOST_PROBLEMS:]
    causes = {each.cause for each in rest}
    summary = Finding(
        f"{len(rest):,} more places have less at stake, up to "
        f"{units.seconds(rest[0].stake_s or 0)} each.",
        "`cubetools tasks --table constructs` lists every construct with its verdict.",
        stake_s=sum(each.stake_s or 0 for each in rest),
        tone="problem",
        cause=causes.pop() if len(causes) == 1 else None,
    )
    return [*findings[:_MOST_PROBLEMS], summary]


def _verdict(run: Assessment, constructs: list[int]) -> Finding:
    judgements, place = [run.judgements[at] for at in constructs], run.stats.places(constructs)
    worst = max(judgements, key=lambda each: each.stake_s or 0)
    if not worst.verdict:
        return Finding(f"No verdict on {place}.", worst.reason, worst.action, evidence="constructs")
    is_taskloop = all(run.stats.constructs[at].taskloop for at in constructs)
    stakes_s = [each.stake_s or 0 for each in judgements]
    return Finding(
        f"An `if` or `final` clause cuts off the tasks at {place}, and costs too much."
        if worst.cause == "clause_cutoff"
        else f"The tasks {'of the taskloop ' * is_taskloop}at {place} are {worst.verdict}.",
        worst.reason,
        worst.action,
        # Idling is the whole pool's, and creating each construct's own.
        stake_s=(max(stakes_s) if worst.verdict == "too few" else sum(stakes_s)) or None,
        evidence="constructs",
        tone="problem" if worst.cause else "note",
        cause=worst.cause,
        places=run.stats.sources(constructs),
    )


def _fine(run: Assessment) -> list[Finding]:
    fine = [at for at, each in enumerate(run.judgements) if each.verdict == "ok"]
    if not fine or (run.stats.traced and not run.stats.traced.is_explained):
        return []
    largest = max(fine, key=lambda at: run.stats.constructs[at].time_s)
    held = {at for each in run.held_up for at in each.constructs}
    what = "fine" if held.isdisjoint(fine) else "neither too small nor too few"
    of_largest = f"At {run.stats.constructs[largest].place}, which has the most work, "
    reason = run.judgements[largest].reason
    return [
        Finding(
            f"The tasks at {run.stats.places(fine)} are {what}.",
            of_largest + reason[0].lower() + reason[1:] if len(fine) > 1 else reason,
            evidence="constructs",
            tone="fine",
        )
    ]


def _unexplained(stats: TaskStatistics) -> list[Finding]:
    if not stats.traced or stats.traced.is_explained:
        return []
    return [
        Finding(
            "The task graph does not explain this run, so there is no span and no parallelism.",
            f"The run took {units.seconds(stats.traced.wall_s)}, and a replay of its tasks takes "
            f"{units.seconds(stats.traced.replayed_s)}. The threads spent the rest in the runtime.",
            "Trace a longer input on a quiet machine.",
        )
    ]


def _span(run: Assessment) -> list[Finding]:
    if not run.stats.traced or not (span := run.stats.traced.span):
        return []
    most, per_rank = span.parallelism_per_rank, " on each rank" * (len(span.ranks) > 1)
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
    if any(each.preempted for each in run.stats.constructs):
        facts += ". Tasks that look preempted count at their usual time"
    is_ample = most >= _AMPLE_PER_THREAD * run.threads and not run.held_up
    return [
        Finding(
            f"The span leaves room for {run.threads} threads{per_rank}."
            if is_ample
            else f"The span allows a speedup{per_rank} of at most {units.ratio(most)}.",
            f"{facts}. {_SPAN_SOURCES[span.source]}",
            evidence="critical_path" * (span.source == "graph"),
            tone="fine" if is_ample else "note",
        )
    ]
