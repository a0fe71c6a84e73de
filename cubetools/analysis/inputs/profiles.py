from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias, Unpack

from cubetools.formats.cube.profile import read_profile
from cubetools.formats.experiment import StrPath, find_experiment, is_named_like_trace
from cubetools.model.trace import Trace
from cubetools.narrowing import Narrow, Narrowing
from cubetools.profile.profile import Profile
from cubetools.profile.wait_metrics import named_in
from cubetools.workers import Scheduler, Workers

Measurement: TypeAlias = StrPath | Profile | Trace


def load(
    run: Measurement,
    *,
    metrics: Iterable[str] = (),
    iterations: bool = False,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    **narrow: Unpack[Narrow],
) -> Profile:
    """Opens a `scorep-*` folder or a `.cubex` file, or folds a trace into a profile.

    A profile's values are read when they are asked for. `iterations` lists clustered iterations
    one by one. `jobs` bounds the cores that read, and a `scheduler` reads a trace. If
    `metrics` name a wait state, it comes from Scalasca's analysis of the run, or from its trace.
    """
    asked, waits = Narrowing.of(**narrow), named_in(metrics)
    if waits and not asked.needs_trace:
        run = _with_waits(run, waits)
    if reads_trace(run, narrow):
        with Workers.open(jobs, scheduler) as workers:
            trace = run.path if isinstance(run, Profile) else run
            profile = _from_trace(trace, replace(asked, root=None), workers, bool(waits))
    else:
        assert not isinstance(run, Trace)
        profile = run if isinstance(run, Profile) else read_profile(find_experiment(run).profile)
    if jobs is not None and jobs != profile.jobs:
        # Unlike `replace`, a copy keeps the sums that have been read.
        profile = copy(profile)
        object.__setattr__(profile, "jobs", Workers(jobs).cores)
    if iterations and profile.attributes.get("CLUSTERING") != "LISTED":
        from cubetools.profile.iterations import list_iterations

        profile = list_iterations(profile)
    # A trace that was narrowed to a root still has time in the root's callers.
    for root in (run.narrowing.root if isinstance(run, Trace) else None, asked.root):
        if root is not None:
            from cubetools.profile.subtrees import only_calls

            profile = only_calls(profile, root)
    return profile


def reads_trace(run: Measurement, narrow: Narrow) -> bool:
    if isinstance(run, Trace) or Narrowing.of(**narrow).needs_trace:
        return True
    if isinstance(run, Profile) or str(run).endswith(".cubex"):
        return False
    return not find_experiment(run).profiles


def _with_waits(run: Measurement, names: set[str]) -> Measurement:
    """The part of the same run that has those metrics, if there is one."""
    if isinstance(run, Trace | Profile) or is_named_like_trace(Path(run)):
        return run
    experiment = find_experiment(run)
    analysis, traces = experiment.trace_analysis, experiment.whole_run().traces
    stored = read_profile(analysis) if analysis else None
    if stored and (not traces or all(map(stored.has, names))):
        return stored
    return experiment.trace if traces else run


def _from_trace(
    trace: StrPath | Trace, window: Narrowing, anywhere: Workers, with_waits: bool
) -> Profile:
    from cubetools.analysis.phases.narrowing import narrowed
    from cubetools.formats.traces import open_for
    from cubetools.trace.to_profile import to_profile

    opened, workers = open_for(anywhere, trace)
    part = narrowed(opened, window, workers)
    if with_waits:
        from cubetools.trace.waits.analysis import find_dependences, with_wait_metrics

        profile = with_wait_metrics(find_dependences(part, workers), workers)
    else:
        profile = to_profile(part, workers)
    return with_system_tree(profile, opened)


def with_system_tree(profile: Profile, opened: Trace) -> Profile:
    if opened.format == "paraver":
        from cubetools.formats.paraver import reader

        return replace(
            profile, read_system=partial(reader.read_system_tree, opened.path, profile.locations)
        )
    from cubetools.formats.otf2.system_tree import read_system_tree

    return replace(profile, read_system=partial(read_system_tree, opened))
