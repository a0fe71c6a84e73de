"""Searches the signals of a trace where it has no usable calls."""

from dataclasses import replace

import numpy as np

from cubetools.analysis.phases.by_signal.period import find_period
from cubetools.analysis.phases.by_signal.structure import find_structure
from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.thresholds import ALIKE, BEYOND_CHANCE, FEWEST_SAMPLES, MINOR
from cubetools.arrays import Floats, Ints


def search_signals(signals: list[Floats], edges: Ints, samples: Ints, spacing: float) -> list[Loop]:
    """The loops among some samples, from the signal in which they last longest.

    The trace itself took a reading every `spacing` samples.
    """
    ticks, best = np.append(edges[samples], edges[samples[-1] + 1]), list[Loop]()
    for signal in (each[samples] for each in signals):
        if signal.std() <= MINOR * abs(signal.mean()):
            continue
        # What is faster than the samples shows as a faint beat, which is not its period.
        loops = [
            loop.mapped(lambda bounds: ticks[bounds])
            for loop in find_structure(signal, round(MINOR / 2 * len(edges)))
            if loop.period >= FEWEST_SAMPLES * max(spacing, 1)
            and signal[loop.start : loop.end].std() >= MINOR * signal[loop.start : loop.end].mean()
        ]
        best = max(best, loops, key=lambda found: sum(each.duration for each in found))
        if sum(each.duration for each in best) >= ALIKE * (ticks[-1] - ticks[0]):
            break
    return best


def grouped_by_duration(loop: Loop) -> Loop:
    """One library call over and over says nothing of the steps. The gaps between may repeat."""
    if loop.single_calls and loop.iterations < BEYOND_CHANCE:
        return _by_bursts(loop, loop.single_calls.bounds)
    if loop.has_work or loop.calls > loop.iterations or len(loop.bounds) <= loop.iterations:
        return loop
    period = find_period(np.log(np.diff(loop.bounds).clip(1)))
    if not period or period.correlation < ALIKE:
        return loop
    bounds = loop.bounds[:: round(period.samples)]
    return replace(loop, bounds=bounds, numbers=np.arange(len(bounds)), source="signal")


def _by_bursts(loop: Loop, calls: Ints) -> Loop:
    """Equal bursts of work refute a few iterations that hold unequal numbers of them."""
    gaps = np.diff(calls)
    is_burst = gaps >= ALIKE * gaps.max()
    ends = calls[1:][is_burst]
    is_telling = len(ends) >= BEYOND_CHANCE and gaps[is_burst].sum() >= ALIKE * gaps.sum()
    if not is_telling or not np.ptp(np.histogram(ends - gaps[is_burst] // 2, loop.bounds)[0]):
        return loop
    bounds = np.r_[loop.start, ends[:-1], loop.end]
    return replace(
        loop, bounds=bounds, numbers=np.arange(len(bounds)), source="signal", children=()
    )
