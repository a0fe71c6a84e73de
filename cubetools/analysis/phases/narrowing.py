"""Narrows a trace, also to a phase or an iteration, and finds the phases of a narrowed one."""

from __future__ import annotations

from dataclasses import fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any

from cubetools.analysis.phases.phase import longest_loops, numbered
from cubetools.errors import InputError
from cubetools.model.trace import Trace
from cubetools.narrowing import Narrowing
from cubetools.workers import Workers

if TYPE_CHECKING:
    from cubetools.analysis.phases.loop import Method
    from cubetools.analysis.phases.result import PhasesResult

_TIMES = ("start_s", "end_s", "bounds_s")


def narrowed(
    trace: Trace, asked: Narrowing, workers: Workers, method: Method | None = None
) -> Trace:
    if not asked:
        return trace
    from cubetools.trace.window import narrow_trace

    if asked.phase is not None or asked.iteration is not None:
        asked = _with_times(asked, phases_of(trace, workers, method))
    return narrow_trace(trace, asked, workers)


def phases_of(trace: Trace, workers: Workers, method: Method | None = None) -> PhasesResult:
    """With times that count from the whole trace's first event."""
    from cubetools.analysis.phases.analyse import find_phases

    result = find_phases(replace(trace, whole=None), workers, method)
    if not trace.narrowing:
        return result
    start_s = trace.seconds(trace.start)
    return replace(
        result,
        phases=_later(result.phases, start_s),
        perturbations=_later(result.perturbations, start_s),
        samples=result.samples | {"time_s": result.samples["time_s"] + start_s},
        narrowed=(trace.narrowing,),
    )


def _later(found: Any, seconds: float) -> Any:
    if isinstance(found, tuple):
        return tuple(_later(each, seconds) for each in found)
    if not is_dataclass(found) or isinstance(found, type):
        return found
    own = {each.name: getattr(found, each.name) for each in fields(found)}
    moved = {name: own[name] + seconds for name in _TIMES if name in own}
    return replace(found, **{name: _later(each, seconds) for name, each in own.items()} | moved)


def _with_times(asked: Narrowing, result: PhasesResult) -> Narrowing:
    phases = numbered(result.phases)
    number = next(iter(longest_loops(phases)), "1") if asked.phase is None else asked.phase
    if number not in phases:
        raise InputError(f"{result.path} has no phase {number}. It has {', '.join(phases)}.")
    phase = phases[number]
    if asked.iteration is None:
        return replace(asked, from_s=phase.start_s, to_s=phase.end_s)
    bounds = dict(zip(phase.bound_numbers.tolist(), phase.bounds_s.tolist(), strict=True))
    if not bounds:
        raise InputError(f"Phase {number} of {result.path} is no loop, so it has no iterations.")
    if not min(bounds) <= asked.iteration < max(bounds):
        known = f"{min(bounds)} to {max(bounds) - 1}"
        raise InputError(f"Phase {number} of {result.path} has the iterations {known}.")
    if not {asked.iteration, asked.iteration + 1} <= bounds.keys():
        raise InputError(
            f"Phase {number} of {result.path} has too many iterations to keep the times of each. "
            "Give --from and --to."
        )
    from_s, to_s = bounds[asked.iteration], bounds[asked.iteration + 1]
    return replace(asked, phase=number, from_s=from_s, to_s=to_s)
