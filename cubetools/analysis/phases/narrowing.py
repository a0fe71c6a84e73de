"""Narrows a trace, also to a phase or an iteration."""

from dataclasses import replace

from cubetools.analysis.phases.loop import Method
from cubetools.analysis.phases.phase import Phase, longest_loops, numbered
from cubetools.errors import InputError
from cubetools.model.trace import Trace
from cubetools.narrowing import Narrowing
from cubetools.workers import Workers


def narrowed(
    trace: Trace, asked: Narrowing, workers: Workers, method: Method | None = None
) -> Trace:
    if not asked:
        return trace
    from cubetools.trace.window import narrow_trace

    if asked.phase is not None or asked.iteration is not None:
        from cubetools.analysis.phases.analyse import find_phases

        asked = _with_times(asked, numbered(find_phases(trace, workers, method).phases), trace)
    return narrow_trace(trace, asked, workers)


def _with_times(asked: Narrowing, phases: dict[str, Phase], trace: Trace) -> Narrowing:
    number = next(iter(longest_loops(phases)), "1") if asked.phase is None else asked.phase
    if number not in phases:
        raise InputError(f"{trace.path} has no phase {number}. It has {', '.join(phases)}.")
    phase = phases[number]
    if asked.iteration is None:
        return replace(asked, from_s=phase.start_s, to_s=phase.end_s)
    bounds = dict(zip(phase.bound_numbers.tolist(), phase.bounds_s.tolist(), strict=True))
    if not bounds:
        raise InputError(f"Phase {number} of {trace.path} is no loop, so it has no iterations.")
    if not min(bounds) <= asked.iteration < max(bounds):
        known = f"{min(bounds)} to {max(bounds) - 1}"
        raise InputError(f"Phase {number} of {trace.path} has the iterations {known}.")
    if not {asked.iteration, asked.iteration + 1} <= bounds.keys():
        raise InputError(
            f"Phase {number} of {trace.path} has too many iterations to keep the times of each. "
            "Give --from and --to."
        )
    from_s, to_s = bounds[asked.iteration], bounds[asked.iteration + 1]
    return replace(asked, phase=number, from_s=from_s, to_s=to_s)
