from functools import partial
from typing import Unpack

from cubetools.analysis.inputs.profiles import Measurement, with_system_tree
from cubetools.analysis.waits.causes import causes_of
from cubetools.analysis.waits.result import WaitsResult
from cubetools.errors import InputError
from cubetools.formats.cube.profile import read_profile
from cubetools.formats.experiment import StrPath, find_experiment
from cubetools.model.trace import Trace
from cubetools.narrowing import Narrow, Narrowing
from cubetools.profile.profile import Profile
from cubetools.profile.wait_metrics import has_wait_metrics
from cubetools.workers import Scheduler, Workers


def waits(
    trace: Measurement,
    *,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    **narrow: Unpack[Narrow],
) -> WaitsResult:
    """Finds the wait states of a traced run, the functions that cause them, and what a fix wins.

    Scalasca's own analysis of a trace gives the same, less the forecasts and the messages.
    """
    asked = Narrowing.of(**narrow)
    if not isinstance(trace, Trace) and not asked and (stored := _stored(trace)):
        return WaitsResult(profile=stored, causes=causes_of(stored), warnings=stored.warnings)
    with Workers.open(jobs, scheduler) as workers:
        return _of_trace(trace.path if isinstance(trace, Profile) else trace, asked, workers)


def _stored(run: StrPath | Profile) -> Profile | None:
    """Scalasca's analysis, if that is what was named or there is no trace."""
    if isinstance(run, Profile):
        return run if has_wait_metrics(run) else _stored(run.path)
    experiment = find_experiment(run)
    if experiment.traces:
        return None
    if analysis := experiment.trace_analysis:
        if has_wait_metrics(profile := read_profile(analysis)):
            return profile
        if not experiment.whole_run().traces:
            raise InputError(
                f"{analysis} holds no wait states. Measure with SCOREP_ENABLE_TRACING=true."
            )
    return None


def _of_trace(trace: StrPath | Trace, asked: Narrowing, anywhere: Workers) -> WaitsResult:
    from cubetools.analysis.phases.narrowing import narrowed
    from cubetools.analysis.waits.forecasts import forecast, summary
    from cubetools.formats.traces import open_for
    from cubetools.trace.waits.analysis import find_dependences, with_wait_metrics

    opened, workers = open_for(anywhere, trace)
    found = find_dependences(narrowed(opened, asked, workers), workers)
    profile, traced = with_wait_metrics(found, workers), summary(found)
    found.forget("all_waits")
    return WaitsResult(
        profile=with_system_tree(profile, opened),
        causes=causes_of(profile, partial(forecast, found)),
        traced=traced,
        narrowed=(found.trace.narrowing,),
        warnings=profile.warnings,
    )
