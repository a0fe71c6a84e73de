"""Which of the things that kept threads from tasks matter on a team, and what to do about them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.directives import place_of
from cubetools.analysis.tasks.granularity import Judgement
from cubetools.analysis.tasks.statistics import (
    TOLERATED_IDLING,
    Construct,
    Holdup,
    Loss,
    TaskStatistics,
    ThreadTimes,
    places,
)
from cubetools.profile.region import Region
from cubetools.results.description import Cause, Finding, Place
from cubetools.signatures import function_name

# Which thread waits where is a race, and so some of this idling comes and goes.
_TOLERATED_BY_CHANCE = 0.2
_BY_CHANCE = (Holdup.TASKWAIT, Holdup.UNKNOWN, Holdup.ABSENCE)
# Threads that contend for tiny tasks wait this long for each, with nothing else amiss.
_CONTENDED_DISPATCH_S = 5e-6
_NEGLIGIBLE = 0.02
_MOST_A_GROUP, _MOST_SOURCES = 2, 8
_PARALLELISE = "Split that work into tasks too, as a parallel merge or partition does."
_MEASURE_AGAIN = "Measure again on a quiet machine, with OMP_PROC_BIND=true."

# The cause, the headline, the evidence and the remedy.
_WORDS: dict[Holdup, tuple[Cause | None, str, str, str]] = {
    Holdup.LOCK: (
        "lock_contention",
        "The tasks at {place} queue for the lock {where}.",
        "Only one of them at a time can do the work that it guards.",
        "Move work out of the locked part, or give each thread a result of its own and combine "
        "them at the end.",
    ),
    Holdup.DEPENDENCES: (
        "ordering",
        "The tasks at {place} wait for one another.",
        "Free threads leave created tasks unstarted, as `depend` clauses make them do.",
        "Let each `depend` clause name only the data that its task uses. If they do, use more "
        "and smaller tiles.",
    ),
    Holdup.TASKWAIT: (
        "runtime_taskwait",
        "Threads idle in a taskwait while other tasks at {place} are ready.",
        "{taskwait} No cut-off cures that.",
        "Where no call needs its children's results, drop the taskwait: the barrier that ends the "
        "parallel region waits for all tasks.{other_runtime}",
    ),
    Holdup.PRODUCER: (
        "slow_producer",
        "The thread that creates the tasks at {place} is the bottleneck.",
        "It works between creations{inside}, and the others run out of tasks.",
        "Move that work into the tasks, or let several threads create them.",
    ),
    Holdup.BEFORE_CREATING: (
        "ordering",
        "Each call at {place} works before it creates its tasks, which limits the speedup.",
        "No task is ready during that work{inside}. No cut-off cures that.",
        "Create tasks before a call's own work. If they need its result, split that work into "
        "tasks too.",
    ),
    Holdup.AFTER_WAITING: (
        "ordering",
        "Each call at {place} works after it has waited for its tasks, which limits the speedup.",
        "No task is ready during that work{inside}. No cut-off cures that.",
        _PARALLELISE,
    ),
    Holdup.UPPER_LEVELS: (
        "ordering",
        "The first calls at {place} do much work themselves, which limits the speedup.",
        "They are too few to keep the threads busy. No cut-off cures that.",
        _PARALLELISE,
    ),
    Holdup.SERIAL: (
        "serial",
        "One thread works alone beside the tasks at {place}.",
        "The thread that creates them does that work itself{inside}.",
        "Split that work into tasks too.",
    ),
    Holdup.NO_TEAM: (
        "serial",
        "The tasks at {place} run outside any parallel region.",
        "So the thread that creates them runs them all.",
        "Put `omp parallel` and `omp single` around the code that creates the first of them.",
    ),
    Holdup.LONG_TASKS: ("too_few_tasks", "The tasks at {place} are too few.", "", ""),
    Holdup.PREEMPTION: (
        None,
        "A few tasks at {place} took far longer than the others.",
        "They took up to {longest}, as when a thread is preempted, and are not held against the "
        "program.",
        f"{_MEASURE_AGAIN} If they stay that long, split them.",
    ),
    Holdup.ABSENCE: (
        None,
        "Threads were not running beside the tasks at {place}.",
        "They started late, were preempted or wrote their trace buffer.",
        f"{_MEASURE_AGAIN} Use a longer input.",
    ),
    Holdup.UNKNOWN: (
        None,
        "Threads idle beside the tasks at {place}, and this run does not show why.",
        "{readings}",
        "{measure}",
    ),
}


@dataclass(frozen=True)
class HeldUp:
    constructs: Sequence[Construct]
    holdup: Holdup
    share: float
    """Of the team's time."""
    finding: Finding


def sources(constructs: Sequence[Construct]) -> tuple[Place, ...]:
    return tuple(_source(each.taskloop or each.region) for each in constructs[:_MOST_SOURCES])


def _source(region: Region) -> Place:
    return Place(region.name, region.file if region.line else None, region.line or None)


def held_up(
    stats: TaskStatistics, times: ThreadTimes, threads: int, members: Sequence[Judgement]
) -> list[HeldUp]:
    """For a team of so many threads, the worst first."""
    tiny = [each.construct for each in members if each.verdict == "too small"]
    dispatching_s = _CONTENDED_DISPATCH_S * sum(e.tasks + e.taskwaits for e in tiny) / stats.ranks
    losses = [
        loss
        for loss in times.losses
        if loss.holdup in (Holdup.LOCK, Holdup.TASKWAIT)
        or max(loss.idle_s / stats.threads, loss.serial_s) > dispatching_s
    ]
    lost_s = [_lost_s(loss, times.work_s, stats.threads, threads) for loss in losses]
    found, all_work_s = [], np.nansum([each.work_s for each in stats.thread_times])
    for loss, each_s in zip(losses, lost_s, strict=True):
        tolerated = _TOLERATED_BY_CHANCE if loss.holdup in _BY_CHANCE else TOLERATED_IDLING
        # On the measured team the losses add up. On another, each is a bound of its own.
        share = each_s / (times.work_s + (sum(lost_s) if threads == stats.threads else each_s))
        if share > tolerated and each_s > _NEGLIGIBLE * all_work_s:
            finding = _finding(stats, times, loss, threads, share, each_s / threads)
            found.append(HeldUp(times.constructs, loss.holdup, share, finding))
    found.sort(key=lambda each: -each.share)
    if not any(each.holdup == Holdup.PRODUCER for each in found):
        found += filter(None, (_creating(each) for each in members if each.verdict == "ok"))
    return found[: _MOST_A_GROUP if threads == stats.threads else 1]


def _lost_s(loss: Loss, work_s: float, measured: int, threads: int) -> float:
    """Wherever the measured threads were idle, further ones would be too."""
    if threads == measured:
        return loss.idle_s
    idle_s = loss.idle_s
    is_certain = loss.holdup != Holdup.DEPENDENCES or idle_s > TOLERATED_IDLING * work_s
    if is_certain and loss.holdup not in (*_BY_CHANCE, Holdup.PREEMPTION, Holdup.LONG_TASKS):
        idle_s += (threads - measured) * loss.stalled_s
    return max(idle_s, threads * loss.serial_s - work_s, 0)


def _finding(
    stats: TaskStatistics,
    times: ThreadTimes,
    loss: Loss,
    threads: int,
    share: float,
    stake_s: float,
) -> Finding:
    cause, headline, evidence, action = _WORDS[loss.holdup]
    members, graph = times.constructs, stats.graph
    is_libgomp = not graph or not graph.waits_take_any_task
    words = {
        "place": places(members),
        "where": _of_lock(loss.where),
        "inside": f", mostly in {function_name(loss.where.name)}" if loss.where else "",
        "longest": units.seconds(max(each.max_s for each in members)),
        "taskwait": "In a taskwait, GCC's libgomp runs only the waiter's own children."
        if is_libgomp
        else "In a taskwait, the runtime runs only the waiting task's descendants.",
        "other_runtime": " Otherwise build with Clang, for LLVM's runtime." if is_libgomp else "",
        "readings": "No task may be ready, `depend` clauses may hold them back, or the threads "
        "may have been preempted."
        if not graph and any(each.creates for each in members)
        else "Either `depend` clauses hold tasks back, or the threads were preempted.",
        "measure": "Trace a longer input on a quiet machine."
        if graph
        else "Trace a small input with SCOREP_ENABLE_TRACING=true, which tells these apart.",
    }
    lose = "lose" if threads == stats.threads else "would lose at least"
    reason = f"{threads} threads {lose} {units.percent(share)} of their time. {evidence}"
    if cause and 0 < times.work_s < threads * loss.serial_s:
        reason += f" No speedup can pass {units.ratio(max(times.work_s / loss.serial_s, 1))}."
    where = list(sources(members))
    if loss.where:
        is_first = loss.holdup == Holdup.LOCK and loss.where.line
        where.insert(0 if is_first else len(where), _source(loss.where))
    return Finding(
        headline.format_map(words),
        reason.format_map(words),
        action.format_map(words),
        stake_s=stake_s,
        evidence="critical_path" if cause == "ordering" and loss.serial_s and graph else "threads",
        tone="problem" if cause or loss.holdup == Holdup.UNKNOWN else "note",
        cause=cause,
        places=tuple(where),
    )


def _of_lock(region: Region | None) -> str:
    if region and region.paradigm == "openmp":
        return f"{'at' if region.line else 'in'} {place_of(region)}"
    return f"in {function_name(region.name)}" if region else "that they take"


def _creating(judged: Judgement) -> HeldUp | None:
    """One thread takes longer just to create the tasks than all threads need to run them."""
    construct, cost, threads = judged.construct, judged.cost, judged.threads
    share = 1 - construct.mean_s / (cost.seconds * threads)
    if share <= TOLERATED_IDLING or not judged.has_one_creator():
        return None
    finding = Finding(
        _WORDS[Holdup.PRODUCER][1].format(place=places([construct])),
        f"It makes a task every {cost.in_words}, while {threads} threads could finish one every "
        f"{units.seconds(construct.mean_s / threads)}. More threads will not help.",
        "Make the tasks larger, or let several threads create them.",
        stake_s=construct.tasks * cost.seconds * share / judged.stats.ranks,
        evidence="constructs",
        tone="problem",
        cause="slow_producer",
        places=sources([construct]),
    )
    return HeldUp([construct], Holdup.PRODUCER, share, finding)
