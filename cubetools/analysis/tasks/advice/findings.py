"""The advice in words, with the branch to write."""

from dataclasses import replace
from pathlib import PurePath

from cubetools import units
from cubetools.analysis.tasks.advice.choice import Advice, Choice
from cubetools.results.description import Finding

_FORTRAN_ENDINGS = (".f", ".for", ".ftn", ".f77", ".f90", ".f95", ".f03", ".f08", ".f18", ".fpp")
_SMALL_INPUT_S = 1e-3
_MOSTLY = 0.9
_C_BRANCH = """\
if ({condition})
    return solve_serially(...);  /* your recursion, without tasks */"""
_FORTRAN_BRANCH = """\
if ({condition}) then
   call solve_serially(...)  ! your recursion, without tasks
   return
end if"""
_NO_CLAUSES = "The `if` and `final` clauses are no substitute: they still pay for every task."


def advice_finding(advice: Advice) -> Finding:
    what = f"the recursion at {advice.place}" if advice.place else "the recursion"
    table = "thresholds" if advice.by_size else "predicted"
    evidence = "size_cuts" if advice.prefers_bulk_cut else table
    is_too_few = advice.verdict == "too few"
    if advice.verdict == "ok":
        return replace(_no_change(advice, what), evidence=evidence)
    if not advice.choice.chosen:
        finding = _no_tasks(advice, what)
    elif advice.by_size:
        finding = _by_size(advice, what)
    elif advice.prefers_bulk_cut or (is_too_few and not advice.levels.ends_at_a_depth):
        finding = _by_factor(advice, what)
    else:
        finding = _by_depth(advice, what)
    tasks = advice.levels.tasks.sum()
    now, mean = units.counted(tasks, "task"), units.seconds(advice.levels.time_s.sum() / tasks)
    symptom = (
        f"With {now}, it cannot keep {advice.threads:,} threads evenly busy."
        if is_too_few
        else f"It now creates {now} of {mean} each, and creating one takes {advice.cost.in_words}."
    )
    return replace(
        finding,
        reason=f"{symptom} {finding.reason}{_doubt(advice.choice)}",
        stake_s=advice.stake_s,
        evidence=evidence,
        tone="problem",
        cause="too_few_tasks" if is_too_few else "tasks_too_small",
    )


def branch(advice: Advice, choice: Choice) -> str:
    files = [PurePath(each.region.file or advice.place) for each in advice.constructs]
    is_fortran = any(file.suffix.lower().partition(":")[0] in _FORTRAN_ENDINGS for file in files)
    on_depth = "depth <=" if advice.levels.counts_down else "depth >="
    condition = f"{'n <' if choice is advice.by_size else on_depth} {choice.cutoff}"
    return (_FORTRAN_BRANCH if is_fortran else _C_BRANCH).format(condition=condition)


def _no_change(advice: Advice, what: str) -> Finding:
    choice, threads = advice.choice, units.counted(advice.threads, "thread")
    if advice.threads > 1 and choice.relative_time[0] <= 1 + choice.setup.target:
        return Finding(
            f"No cut-off speeds up {what}.",
            f"On {threads} it takes as long without tasks as with them.",
        )
    tasks = units.counted(choice.tasks[choice.chosen], "task")
    if advice.by_size:
        headline = f"Keep the size threshold of {what}."
        reason = f"It is cut well for {threads}, into {tasks}, at about {choice.cutoff:,}."
    elif advice.levels.ends_at_a_depth:
        headline = f"Leave {what} as it is."
        reason = (
            f"It is cut well for {threads}, into {tasks}, and ends at depth {choice.cutoff}"
            f"{_safe(choice)}. If the code has no cut-off, it needs none."
        )
    else:
        headline = f"{what[0].upper()}{what[1:]} needs no cut-off."
        reason = (
            f"With {tasks} on {threads}, neither fewer nor more would gain much. "
            "If the code stops at a size, that threshold may stay."
        )
    return Finding(headline, reason, tone="fine")


def _no_tasks(advice: Advice, what: str) -> Finding:
    reason = f"On {units.counted(advice.threads, 'thread')}, they cost more than they gain."
    if advice.work_s < _SMALL_INPUT_S:
        work = units.seconds(advice.work_s)
        reason += f" But this input has only about {work} of work: trace a larger one."
    if not advice.by_depth or advice.by_depth.chosen:
        return Finding(f"Create no tasks in {what}.", reason, "Call the serial code.")
    headline = f"Create no tasks in {what}: cut it off at depth {advice.by_depth.cutoff}."
    return Finding(headline, reason, _depth_action(advice), branch(advice, advice.by_depth))


def _by_depth(advice: Advice, what: str) -> Finding:
    choice = advice.choice
    start = "Cut" if advice.verdict == "too small" else "Go deeper: cut"
    headline = f"{start} {what} off at depth {choice.cutoff}{_safe(choice)}"
    action, by_bulk = _depth_action(advice), advice.by_bulk
    if by_bulk and by_bulk.chosen and by_bulk.verdict == advice.verdict:
        action += f" Does the code stop at a size instead? {_factor_action(by_bulk)}"
        # Leaves that the timer resolves run serial code, so it may well do so.
        if advice.levels.resolved_s[-1] > _MOSTLY * advice.levels.time_s[-1]:
            headline += f", or {_change(by_bulk, 'its size threshold')}"
    reason = _outcome(advice, f"Depth {choice.cutoff}")
    return Finding(f"{headline}.", reason, action, branch(advice, choice))


def _by_size(advice: Advice, what: str) -> Finding:
    choice = advice.choice
    return Finding(
        f"Set the size threshold of {what} to {choice.cutoff:,}{_safe(choice)}.",
        _outcome(advice, "This threshold"),
        f"Branch to serial code before {advice.place}, where n is the tagged size. {_NO_CLAUSES}",
        branch(advice, choice),
    )


def _by_factor(advice: Advice, what: str) -> Finding:
    choice, change = advice.choice, _change(advice.choice, f"the size threshold of {what}")
    reason, action = _outcome(advice, "This"), _factor_action(choice)
    if advice.prefers_bulk_cut and advice.by_depth and advice.verdict == "too small":
        reason += " The work splits unevenly, so a cut by size beats any depth"
        is_kept = advice.by_depth.verdict == "ok"
        reason += "." if is_kept else f"; of those, take {advice.by_depth.cutoff}."
        action += (
            " Without a threshold, branch to serial code where a call stands for less than "
            f"1/{choice.cutoff:,} of the traced input."
        )
    return Finding(f"{change[0].upper()}{change[1:]}.", reason, action)


def _change(choice: Choice, threshold: str) -> str:
    return f"{'raise' if choice.coarsening > 1 else 'lower'} {threshold} {_factor(choice)}-fold"


def _factor(choice: Choice) -> str:
    return f"{float(f'{max(choice.coarsening, 1 / choice.coarsening):.2g}'):,.10g}"


def _factor_action(choice: Choice) -> str:
    return (
        f"{'Multiply' if choice.coarsening > 1 else 'Divide'} the limit in `if (n < limit)` by "
        f"{_factor(choice)}, where n counts elements and not a matrix's side. With "
        "CUBETOOLS_SIZE (`cubetools header`), a profile gives the number."
    )


def _safe(choice: Choice) -> str:
    low, high = choice.safe_range
    safe = f"{low:,} to {high:,}" if low < high else f"only {low:,}"
    return f" (safe: {safe})" if choice.is_safe and choice.verdict != "too few" else ""


def _outcome(advice: Advice, cut: str) -> str:
    tasks = units.counted(advice.choice.tasks[advice.choice.chosen], "task")
    if advice.verdict == "too few":
        return f"{cut} gives about {tasks}, if the last ones can be split. Measure again then."
    return f"{cut} gives {tasks}. That suits {units.counted(advice.threads, 'thread')}."


def _doubt(choice: Choice) -> str:
    if choice.is_safe or choice.verdict == "too few":
        return ""
    loss = units.percent(choice.worst_loss)
    if choice.is_replayed:
        return f" It may lose up to {loss}, by the order in which tasks start."
    ask = " A trace would decide." if choice.worst_loss > 2 * choice.setup.target else ""
    return f" Over all trees with these counts it loses least, but up to {loss}.{ask}"


def _depth_action(advice: Advice) -> str:
    where = advice.place or "the task directive"
    action = (
        f"Branch to serial code before {where}, where depth is {advice.levels.values[0]} for the "
        f"outermost tasks. {_NO_CLAUSES}"
    )
    if advice.by_bulk:
        action += " Depth counts nested tasks: add 1 inside each task."
    if any(each.keeps_a_share for each in advice.constructs):
        action += " The part that a task keeps for itself stays at its depth."
    return action
