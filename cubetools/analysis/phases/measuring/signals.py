"""The signals of a trace, and the stretches in which something disturbed the program."""

import numpy as np

from cubetools.analysis.phases import thresholds
from cubetools.analysis.phases.by_signal.regions import closing, opening
from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.measuring import accumulate
from cubetools.analysis.phases.measuring.timeline import Timeline
from cubetools.analysis.phases.phase import Perturbation
from cubetools.arrays import Floats, Ints, Mask, runs
from cubetools.model.trace import Trace
from cubetools.profile.region import Category

STALL = "stall"
_BUSY = (Category.WORK, Category.IO, Category.STARTUP, Category.MEASUREMENT)
_ROUNDING = 1e-6


def sample_signals(trace: Trace, timeline: Timeline, edges: Ints) -> dict[str, Floats]:
    """Each signal's mean between each edge and the next."""
    ticks = np.diff(edges)
    second = trace.ticks_per_second
    sums = timeline.between(edges, slice(-len(timeline.names))).T
    signals = {
        "computing": timeline.time_between(edges) @ timeline.of(Category.WORK) / ticks,
        "burst_s": np.maximum(sums[accumulate.BURST], 0) / ticks / second,
        "flushing": sums[accumulate.FLUSHING] / ticks,
        "calls_per_s": sums[accumulate.CALLS] / ticks * second,
        "messages_per_s": sums[accumulate.SENT] / ticks * second,
        "bytes_per_s": sums[accumulate.BYTES] / ticks * second,
    }
    for column, at in enumerate(timeline.counters, accumulate.FIRST_COUNTER):
        metric = trace.metrics[at]
        per_tick = metric.scale * sums[column] / ticks
        if metric.mode == "absolute":
            signals[metric.name] = per_tick
        else:
            signals[f"{metric.name}_per_s"] = per_tick * second
    return signals


def searched_signals(trace: Trace, timeline: Timeline, edges: Ints) -> dict[str, Floats]:
    """Those in which a period is sought, by what they show. Samples show only the regions."""
    signals, times = sample_signals(trace, timeline, edges), timeline.time_between(edges)
    times = times / np.diff(edges)[:, None]
    varying = np.argsort(-times.std(axis=0) * timeline.of(Category.WORK), kind="stable")[:2]
    return {
        # A program takes locks as it computes, at no step of its own.
        "the locations computing": times @ timeline.of(Category.WORK, Category.LOCKS),
        **{f"the locations in {timeline.names[at]}": times[:, at] for at in varying},
        "the calls a second": signals["calls_per_s"],
        "the length of the running compute bursts": signals["burst_s"],
        **dict(list(signals.items())[len(signals) - len(timeline.counters) :][:3]),
    }


def find_perturbations(
    trace: Trace, timeline: Timeline, edges: Ints, loops: list[Loop]
) -> tuple[list[Perturbation], Mask]:
    """The perturbed regions, and which of the samples between even edges they cover.

    What lasts as long as an iteration of one of the loops counts, however brief it is.
    """
    sums = timeline.between(edges, slice(accumulate.FIRST_COUNTER)).T
    ticks = np.diff(edges)
    # Few cycles in set-up or output are mostly the program's own reading and writing.
    ends = [time for loop in loops for time in (loop.start, loop.end)]
    is_in_loop = np.searchsorted(ends, edges[:-1], side="right") % 2 == 1
    occurs = sums > _ROUNDING * ticks
    causes = {
        "flushing": occurs[accumulate.FLUSHING],
        "measurement off": occurs[accumulate.SWITCHED_OFF],
        "preemption": is_in_loop & occurs[accumulate.PREEMPTED],
        STALL: _stalled(sums, timeline.time_between(edges) @ timeline.of(*_BUSY) / ticks),
    }
    if trace.narrowing.root:
        # Others may compute, send and receive outside the root.
        del causes[STALL]

    covered = np.zeros(len(ticks), np.bool_)
    found = []
    diameter = round(thresholds.DIAMETER * len(ticks))
    period = min((loop.period for loop in loops), default=edges[-1])
    joined = closing(np.any(list(causes.values()), axis=0), diameter)
    for start, end in runs(opening(joined, int(min(diameter, period / ticks.mean())))):
        covered[start:end] = True
        cause = ", ".join(name for name, marks in causes.items() if marks[start:end].any())
        times = (edges[[start, end]] / trace.ticks_per_second).tolist()
        found.append(Perturbation(times[0], times[1], cause))
    return found, covered


def _stalled(sums: Floats, busy: Floats) -> Mask:
    """Where messages are under way but none arrives, and nobody is too busy to receive."""
    received = sums[accumulate.RECEIVED]
    if not received.any():
        return np.zeros(len(busy), np.bool_)
    under_way = np.maximum(np.cumsum(sums[accumulate.SENT] - received), 0)
    # Little's law gives the mean time that a message is under way.
    flight = under_way.sum() / received.sum()
    shortest = max(thresholds.NEGLIGIBLE * len(busy), thresholds.STALL_OVER_FLIGHT * flight)
    is_still = (under_way.round() > 0) & (received.round() == 0) & (busy < thresholds.MINOR)
    return opening(is_still, int(shortest))
