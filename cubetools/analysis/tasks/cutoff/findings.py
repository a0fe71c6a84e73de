"""The advice in words, with the branch to write."""

from pathlib import PurePath

from cubetools import units
from cubetools.analysis.tasks.cutoff.advise import Advice, Recommendation
from cubetools.analysis.tasks.remeasure import remeasure
from cubetools.results.description import Finding

_FORTRAN_ENDINGS = (".f", ".for", ".ftn", ".f77", ".f90", ".f95", ".f03", ".f08", ".f18", ".fpp")
_SMALL_INPUT_S = 1e-3
_C_BRANCH = """\
if (depth >= {cutoff})
    return solve_serially(...);  /* your recursion, without tasks */"""
_FORTRAN_BRANCH = """\
if (depth >= {cutoff}) then
   call solve_serially(...)  ! your recursion, without tasks
   return
end if"""


def recommendation_finding(recommendation: Recommendation) -> Finding:
    if recommendation.advice:
        return advice_finding(recommendation.advice)
    assert recommendation.flaw
    withheld = f"No cut-off for the recursion at {recommendation.place}"
    return remeasure(recommendation.flaw, withheld, recommendation.evidence)


def advice_finding(advice: Advice) -> Finding:
    what = f"the recursion at {advice.place}" if advice.place else "the recursion"
    choice, threads = advice.choice, units.counted(advice.threads, "thread")
    safe = (
        f"safe: {choice.low} to {choice.high}"
        if choice.low < choice.high
        else f"safe: only {choice.low}"
    )
    if choice.cutoff == choice.current and advice.replayed and _is_futile(advice):
        return Finding(
            f"No cut-off speeds up {what}; it may stay at depth {choice.cutoff} ({safe}).",
            f"On {threads} it takes as long without tasks as with them.",
            evidence="predicted",
        )
    if choice.cutoff == choice.current:
        return Finding(
            f"Keep the cut-off of {what} at depth {choice.cutoff} ({safe}).",
            f"It is cut well for {threads}. {_outcome(advice)}",
            evidence="predicted",
            tone="fine",
        )
    if choice.cutoff == advice.prediction.cutoffs[0]:
        headline = f"Create no tasks in {what}: cut it off at depth {choice.cutoff}."
        reason = f"On {threads}, its tasks cost more than they gain."
        if advice.replayed and advice.replayed.work_s < _SMALL_INPUT_S:
            work = units.seconds(advice.replayed.work_s)
            reason += f" But this input has only about {work} of work: trace a larger one."
    elif choice.cutoff > choice.current:
        headline = f"Go deeper: cut {what} off at depth {choice.cutoff} ({safe})."
        reason = (
            f"Its cut-off at {choice.current} is too early to keep {threads} evenly busy. "
            f"{_outcome(advice)} Depths past {choice.current - 1} were not recorded and continue "
            "the trend, so measure again at the new cut-off."
        )
    else:
        headline = f"Cut {what} off at depth {choice.cutoff} ({safe})."
        now = units.counted(advice.levels.tasks.sum(), "task")
        reason = (
            f"It now creates {now} of {units.seconds(_mean_s(advice))} each, and creating one "
            f"takes {advice.cost.in_words}. {_outcome(advice)} That suits {threads}."
        )
    return Finding(
        headline,
        reason,
        _action(advice),
        branch(advice),
        advice.stake_s,
        "predicted",
        "problem",
    )


def size_finding(recommendation: Recommendation) -> Finding | None:
    advice = recommendation.advice
    cuts = advice.replayed.size_cuts if advice and advice.replayed else None
    if not cuts or not cuts.is_clearly_better:
        return None
    least_s, gain = cuts.least_s[cuts.chosen], 1 - cuts.relative_time[cuts.chosen]
    return Finding(
        f"A cut by size would be clearly better at {recommendation.place}: create no task "
        f"under {units.seconds(least_s)}.",
        f"The work splits unevenly, so any depth leaves tasks of very unequal size. With "
        f"{units.counted(cuts.tasks[cuts.chosen], 'task')}, the cut by size takes "
        f"{units.percent(gain)} less time than the best depth.",
        "If your code can tell how much work a call stands for, branch to serial code under "
        f"1/{cuts.whole_s / least_s:,.0f} of the traced input's whole work.",
        evidence="speedup",
    )


def branch(advice: Advice) -> str:
    files = [PurePath(region.file or advice.place) for region in advice.constructs]
    is_fortran = any(file.suffix.lower().partition(":")[0] in _FORTRAN_ENDINGS for file in files)
    return (_FORTRAN_BRANCH if is_fortran else _C_BRANCH).format(cutoff=advice.choice.cutoff)


def _is_futile(advice: Advice) -> bool:
    return advice.threads > 1 and advice.choice.low == advice.prediction.cutoffs[0]


def _mean_s(advice: Advice) -> float:
    return float(advice.levels.time_s.sum() / advice.levels.tasks.sum())


def _outcome(advice: Advice) -> str:
    prediction = advice.prediction
    at = int((prediction.cutoffs == advice.choice.cutoff).argmax())
    about = "about " if at > prediction.recorded else ""
    return (
        f"Depth {advice.choice.cutoff} gives {about}{units.counted(prediction.tasks[at], 'task')}."
    )


def _action(advice: Advice) -> str:
    where = advice.place or "the task directive"
    return (
        f"Branch to serial code before {where}, where depth is {advice.levels.depths[0]} for the "
        "outermost tasks. The `if` and `final` clauses are no substitute: they still pay for "
        "every task." + _about_nesting(advice)
    )


def _about_nesting(advice: Advice) -> str:
    if not advice.replayed:
        return ""
    nesting = " Depth counts nested tasks: add 1 inside each task."
    if advice.replayed.keeps_a_share:
        nesting += " The part that a task keeps for itself stays at its depth."
    return nesting
