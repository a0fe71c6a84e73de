from typing import Unpack

from cubetools.analysis.inputs.profiles import Measurement
from cubetools.analysis.tasks.assessment import Assessment
from cubetools.analysis.tasks.goal import DEFAULT_TARGET, Goal
from cubetools.analysis.tasks.inputs import task_statistics
from cubetools.analysis.tasks.result import TasksResult, withheld
from cubetools.analysis.tasks.statistics import DEPTH
from cubetools.narrowing import Narrow
from cubetools.quantities import as_fraction, as_seconds
from cubetools.workers import Scheduler, Workers


def tasks(
    run: Measurement,
    *,
    by: str = DEPTH,
    threads: int | None = None,
    target: float | str = DEFAULT_TARGET,
    creation_cost: float | str | None = None,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    **narrow: Unpack[Narrow],
) -> TasksResult:
    """Says which OpenMP task constructs are too small or too few, from a profile or a trace.

    `by` names the tag to group tasks by. `threads` is the team to judge for, `target` the
    overhead that is acceptable, and `creation_cost` replaces the measured seconds per creation.
    """
    goal = Goal(threads, as_fraction(target), as_seconds(creation_cost))
    by = by.strip().casefold()
    with Workers.open(jobs, scheduler) as workers:
        stats = task_statistics(run, workers, by, **narrow)
    judged = Assessment(stats, goal)
    warnings = stats.warnings + [each.warning for each in withheld(judged)]
    warnings += [each.cost.caveat for each in judged.judgements.values() if each.verdict]
    distinct = tuple(dict.fromkeys(filter(None, warnings)))
    return TasksResult(assessment=judged, by=by, warnings=distinct, narrowed=(stats.narrowing,))
