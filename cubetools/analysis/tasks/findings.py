"""An assessment in words: one finding for each cause and place, and few of them."""

import math
from collections import defaultdict
from dataclasses import replace

from cubetools import units
from cubetools.analysis.tasks.advice.findings import advice_finding
from cubetools.analysis.tasks.assessment import Assessment
from cubetools.analysis.tasks.granularity import Judgement
from cubetools.analysis.tasks.holdups import sources
from cubetools.analysis.tasks.statistics import CriticalPath, TaskStatistics, places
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
        headline = "This run records no OpenMP tasks, but may have had some."
        return Finding(headline, *stats.unrecorded)
    return Finding(
        "This run has no OpenMP tasks.",
        f"{stats.path} records none.",
        "If the program does create some, build it with `scorep --thread=omp` and measure again.",
    )


def task_findings(run: Assessment) -> list[Finding]:
    found = [
        replace(advice_finding(each), evidence="depths", places=sources(each.constructs))
        for each in run.advice.values()
    ]
    found += findings_beside_advice(run)
    notes = [each for each in found if each.tone == "note"]
    found = summarised([each for each in found if each.tone == "problem"]) + notes[:_MOST_PROBLEMS]
    fine = [each for each in run.judgements.values() if each.verdict == "ok"]
    if fine and run.stats.is_explained:
        found.append(_fine(run, fine))
    return [*found, _span(run, run.stats.span)] if run.stats.span else found


def findings_beside_advice(run: Assessment) -> list[Finding]:
    """All but the fine constructs, and the cut-offs that `Assessment.advice` holds."""
    alike = defaultdict(list)
    for each in run.judgements.values():
        if each.action and each.recursion not in run.advice:
            # Constructs that run side by side share a remedy.
            pool = (each.recursion or each.pool) if each.cause else None
            alike[each.verdict, each.cause, pool].append(each)
    found = [*map(_verdict, alike.values()), *(each.finding for each in run.held_up)]
    if run.stats.is_explained:
        return found
    unexplained = Finding(
        "The task graph does not explain this run, so there is no span and no parallelism.",
        f"The run took {units.seconds(run.stats.traced_s)}, and a replay of its tasks takes "
        f"{units.seconds(run.stats.replayed_s)}. The threads spent the rest in the runtime.",
        "Trace a longer input on a quiet machine.",
    )
    return [*found, unexplained]


def summarised(findings: list[Finding]) -> list[Finding]:
    """By falling stake, with the smallest ones in one."""
    findings = sorted(findings, key=lambda each: -(each.stake_s or 0))
    if len(rest := findings[_MOST_PROBLEMS:]) <= 1:
        return findings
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


def _verdict(alike: list[Judgement]) -> Finding:
    constructs, stakes_s = [each.construct for each in alike], [e.stake_s or 0 for e in alike]
    place, worst = places(constructs), max(alike, key=lambda each: each.stake_s or 0)
    if not worst.verdict:
        return Finding(f"No verdict on {place}.", worst.reason, worst.action, evidence="constructs")
    tasks = "tasks of the taskloop" if all(each.taskloop for each in constructs) else "tasks"
    return Finding(
        f"An `if` or `final` clause cuts off the tasks at {place}, and costs too much."
        if worst.cause == "clause_cutoff"
        else f"The {tasks} at {place} are {worst.verdict}.",
        worst.reason,
        worst.action,
        # Idling is the whole pool's, and creating each construct's own.
        stake_s=(max(stakes_s) if worst.verdict == "too few" else sum(stakes_s)) or None,
        evidence="constructs",
        tone="problem" if worst.cause else "note",
        cause=worst.cause,
        places=sources(constructs),
    )


def _fine(run: Assessment, fine: list[Judgement]) -> Finding:
    constructs, largest = [e.construct for e in fine], max(fine, key=lambda e: e.construct.time_s)
    held = {construct for each in run.held_up for construct in each.constructs}
    what = "fine" if held.isdisjoint(constructs) else "neither too small nor too few"
    headline, reason = f"The tasks at {places(constructs)} are {what}.", largest.reason
    if len(fine) > 1:
        reason = reason[0].lower() + reason[1:]
        reason = f"At {largest.construct.place}, which has the most work, {reason}"
    return Finding(headline, reason, evidence="constructs", tone="fine")


def _span(run: Assessment, span: CriticalPath) -> Finding:
    per_rank = " on each rank" if len(span.ranks) > 1 else ""
    facts = (
        f"The work is {units.seconds(span.work_s)} and the span {units.seconds(span.span_s)}, "
        f"a parallelism of {units.number(span.parallelism)}"
    )
    if per_rank:
        facts += f" over {len(span.ranks):,} ranks"
    if library_s := float(span.library_by_rank_s.sum()):
        facts += (
            f". MPI, file and runtime calls take {units.seconds(library_s)} more, which count "
            "towards the span and the parallelism"
        )
    if any(math.isfinite(each.preempted_s) for each in run.stats.constructs):
        facts += ". Tasks that look preempted count at their usual time"
    # So many threads each rank can use, before the longest span ends the gain.
    most = float(span.own_by_rank_s.max()) / span.span_s
    is_ample = most >= _AMPLE_PER_THREAD * run.threads and not run.held_up
    return Finding(
        f"The span leaves room for {run.threads} threads{per_rank}."
        if is_ample
        else f"The span allows a speedup{per_rank} of at most {units.ratio(most)}.",
        f"{facts}. {_SPAN_SOURCES[span.span_source]}",
        evidence="critical_path" if span.span_source == "graph" else "",
        tone="fine" if is_ample else "note",
    )
