"""Gets from whatever a user passed to its task statistics."""

from typing import Unpack

from cubetools.analysis.inputs.profiles import Measurement, load
from cubetools.analysis.inputs.traces import load_trace
from cubetools.analysis.tasks.directives import construct_key
from cubetools.analysis.tasks.from_profile import profile_statistics
from cubetools.analysis.tasks.recursions import find_recursions
from cubetools.analysis.tasks.statistics import DEPTH, Flaw, TaskStatistics
from cubetools.errors import InputError
from cubetools.formats.experiment import StrPath, find_experiment
from cubetools.formats.traces import open_for
from cubetools.model.trace import Trace
from cubetools.narrowing import Narrow, Narrowing
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.workers import Workers


def task_statistics(
    run: Measurement, workers: Workers, by: str = DEPTH, **narrow: Unpack[Narrow]
) -> TaskStatistics:
    """A narrowed run must hold its tasks whole, since a part of a task graph predicts nothing."""
    if asked := Narrowing.of(**narrow):
        if isinstance(run, Trace) or (
            not isinstance(run, Profile)
            and (asked.needs_trace or (by == DEPTH and find_experiment(run).traces))
        ):
            run = load_trace(run, workers.jobs, workers.cluster, **narrow)
        else:
            run = load(run, jobs=workers.jobs, **narrow)
    stats = _statistics(run, workers, by)
    if not isinstance(run, Profile | Trace) or not run.narrowing:
        return stats
    is_cut = any(each.flaw in (Flaw.MIGRATED, Flaw.INCOMPLETE) for each in stats.constructs)
    if is_cut or (isinstance(run, Profile) and _lacks_task_trees(run)):
        raise InputError(
            f"Narrowed to {run.narrowing}, {run.path} has tasks that are created or run partly "
            "outside, or that are untied. Choose a part that holds whole parallel regions."
        )
    stats.narrowing = run.narrowing
    return stats


def _lacks_task_trees(profile: Profile) -> bool:
    tree = profile.tree
    is_seen = tree.where(lambda region: region.is_task) | (profile.category == Category.CREATION)
    seen, whole = (
        {construct_key(tree.regions[at]) for at in set(tree.region[nodes].tolist())}
        for nodes in (is_seen, tree.in_task & (tree.parent < 0))
    )
    return not seen <= whole


def _statistics(run: Measurement, workers: Workers, by: str) -> TaskStatistics:
    """Of a folder with both, the trace is used unless the profile has sound depths."""
    if isinstance(run, Trace):
        return _of_trace(run, by, workers)
    if isinstance(run, Profile):
        return profile_statistics(load(run, jobs=workers.jobs), by)
    experiment = find_experiment(run)
    if not experiment.profiles:
        return _of_trace(experiment.trace, by, workers)
    stats = profile_statistics(load(experiment.profile, jobs=workers.jobs), by)
    if not experiment.traces or by != DEPTH or not _lacks_depths(stats):
        return stats
    try:
        traced = _of_trace(experiment.trace, by, workers)
    except InputError as error:
        cause = str(error)
    else:
        if traced.graph:
            return traced
        flaw = traced.constructs[0].flaw if traced.constructs else None
        cause = f"{traced.path} has {flaw.value if flaw else 'no tasks'}."
    stats.warnings.append(f"Only the profile was used. {cause}")
    return stats


def _lacks_depths(stats: TaskStatistics) -> bool:
    recursions = find_recursions(stats)
    return bool(stats.constructs) and (not recursions or any(each.flaw for each in recursions))


def _of_trace(trace: StrPath | Trace, by: str, workers: Workers) -> TaskStatistics:
    # It loads Numba, which a profile does without.
    from cubetools.analysis.tasks.from_trace import trace_statistics

    opened, readers = open_for(workers, trace)
    if opened.format != "otf2":
        raise InputError(
            f"{opened.path} is a Paraver trace, which gives no task graph. Trace with Score-P."
        )
    if by != DEPTH:
        raise InputError(
            f"{opened.path} is a trace, whose tasks are grouped by depth only. "
            f"To group by {by!r}, give the run's profile."
        )
    return trace_statistics(opened, readers)
