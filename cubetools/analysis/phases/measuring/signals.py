"""The signals of a trace, and the stretches in which something disturbed the program."""

import numpy as np

from cubetools.analysis.phases.by_signal.regions import closing, opening
from cubetools.analysis.phases.measuring import accumulate
from cubetools.analysis.phases.measuring.timeline import Timeline
from cubetools.analysis.phases.thresholds import DIAMETER, MINOR, NEGLIGIBLE, STALL_OVER_FLIGHT
from cubetools.arrays import Floats, Ints, Mask, Range, runs
from cubetools.profile.region import Category

STALL = "stall"
_BUSY = (Category.WORK, Category.IO, Category.STARTUP, Category.MEASUREMENT)
_ROUNDING = 1e-6


def sample_signals(timeline: Timeline, edges: Ints) -> dict[str, Floats]:
    """Each signal's mean between each edge and the next. The counters come last."""
    ticks, second = np.diff(edges), timeline.trace.ticks_per_second
    per_tick = timeline.between(edges, slice(-len(timeline.names))).T / ticks
    signals = {
        "computing": timeline.time_between(edges) @ timeline.of(Category.WORK) / ticks,
        "burst_s": np.maximum(per_tick[accumulate.BURST], 0) / second,
        "flushing": per_tick[accumulate.FLUSHING].copy(),
        "calls_per_s": per_tick[accumulate.CALLS] * second,
        "messages_per_s": per_tick[accumulate.SENT] * second,
        "bytes_per_s": per_tick[accumulate.BYTES] * second,
    }
    for column, counter in timeline.counters.items():
        if counter.mode == "absolute":
            signals[counter.name] = counter.scale * per_tick[column]
        else:
            signals[f"{counter.name}_per_s"] = counter.scale * per_tick[column] * second
    return signals


def searched_signals(timeline: Timeline, edges: Ints) -> dict[str, Floats]:
    """Those in which a period is sought, by what they show. Samples show only the regions."""
    signals = sample_signals(timeline, edges)
    counters = list(signals)[len(signals) - len(timeline.counters) :]
    times = timeline.time_between(edges) / np.diff(edges)[:, None]
    varying = np.argsort(-times.std(axis=0) * timeline.of(Category.WORK), kind="stable")[:2]
    return {
        # A program takes locks as it computes, at no step of its own.
        "the locations computing": times @ timeline.of(Category.WORK, Category.LOCKS),
        **{f"the locations in {timeline.names[at]}": times[:, at] for at in varying},
        "the calls a second": signals["calls_per_s"],
        "the length of the running compute bursts": signals["burst_s"],
        **{name: signals[name] for name in counters[:3]},
    }


def find_perturbations(timeline: Timeline) -> dict[Range, str]:
    """The perturbed regions in time order, with their causes. They are made of whole samples."""
    edges, loops = timeline.grid.samples, timeline.grid.loops
    sums, ticks = timeline.between(edges, slice(accumulate.FIRST_COUNTER)).T, np.diff(edges)
    # Few cycles in set-up or output are mostly the program's own reading and writing.
    ends = [time for loop in loops for time in (loop.start, loop.end)]
    is_in_loop = np.searchsorted(ends, edges[:-1], side="right") % 2 == 1
    occurs = sums > _ROUNDING * ticks
    causes = {
        "flushing": occurs[accumulate.FLUSHING],
        "measurement off": occurs[accumulate.SWITCHED_OFF],
        "preemption": is_in_loop & occurs[accumulate.PREEMPTED],
    }
    # Others may compute, send and receive outside the root.
    if not timeline.trace.narrowing.root and sums[accumulate.RECEIVED].any():
        causes[STALL] = _stalled(sums, timeline.time_between(edges) @ timeline.of(*_BUSY) / ticks)
    diameter = round(DIAMETER * len(ticks))
    joined = closing(np.any(list(causes.values()), axis=0), diameter)
    # What lasts as long as an iteration of one of the loops counts, however brief it is.
    shortest = min([diameter, *(int(loop.period / ticks.mean()) for loop in loops)])
    found = {}
    for start, end in runs(opening(joined, shortest)):
        names = [name for name, marks in causes.items() if marks[start:end].any()]
        found[int(edges[start]), int(edges[end])] = ", ".join(names)
    return found


def _stalled(sums: Floats, busy: Floats) -> Mask:
    """Where messages are under way but none arrives, and nobody is too busy to receive."""
    received = sums[accumulate.RECEIVED]
    under_way = np.maximum(np.cumsum(sums[accumulate.SENT] - received), 0)
    # Little's law gives the mean time that a message is under way.
    flight = under_way.sum() / received.sum()
    is_still = (under_way.round() > 0) & (received.round() == 0) & (busy < MINOR)
    return opening(is_still, int(max(NEGLIGIBLE * len(busy), STALL_OVER_FLIGHT * flight)))


def untouched(bounds: Ints | Floats, perturbed: dict[Range, str]) -> Mask:
    """Which of the stretches between the bounds no perturbed region touches."""
    starts, ends = np.reshape(list(perturbed), (-1, 2)).T
    return np.asarray(ends.searchsorted(bounds[:-1], "right") >= starts.searchsorted(bounds[1:]))
