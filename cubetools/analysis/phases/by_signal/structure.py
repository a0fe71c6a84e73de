"""The loops of a signal, and the loops inside them: the spectral steps joined by recursion."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases.by_signal.correlation import iteration_bounds
from cubetools.analysis.phases.by_signal.period import as_signal, find_period, without_outliers
from cubetools.analysis.phases.by_signal.regions import regions_by_level
from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.thresholds import FEWEST_PERIODS, FEWEST_SAMPLES, MINOR, SAME_PERIOD
from cubetools.arrays import Floats, Range, between

_SHORTEST = FEWEST_PERIODS * FEWEST_SAMPLES


def find_structure(signal: ArrayLike, shortest: int | None = None) -> list[Loop]:
    """The loops of a signal in time order, with their bounds in samples.

    A loop must last `shortest` samples, by default 2.5 % of the signal.
    """
    values = as_signal(signal)
    shortest = round(MINOR / 2 * len(values)) if shortest is None else shortest
    return _search(values, (0, len(values)), max(shortest, _SHORTEST))


def _search(signal: Floats, span: Range, shortest: int) -> list[Loop]:
    start, end = span
    if end - start < shortest:
        return []
    candidates = list(_candidates(without_outliers(signal[start:end]), shortest))
    if not candidates:
        return []
    best = max(candidates, key=lambda each: each[0] * each[1].duration ** 2)[1]
    loop = replace(best, bounds=best.bounds + start)
    found = [replace(loop, children=tuple(_inner_loops(signal, loop)))]
    for rest in between([(loop.start, loop.end)], start, end):
        # Less than a period beside a loop is a piece of an iteration, not a phase.
        if rest[1] - rest[0] > loop.period:
            found += _search(signal, rest, shortest)
    return sorted(found, key=lambda each: each.start)


def _candidates(signal: Floats, shortest: int) -> Iterator[tuple[float, Loop]]:
    """Each with its correlation."""
    # The wavelet can join a loop to the set-up beside it, so each quarter is tried as well.
    regions = {
        (0, len(signal)),
        *((at * len(signal) // 8, (at + 2) * len(signal) // 8) for at in range(7)),
    }
    for level in regions_by_level(signal):
        regions.update(sorted(level, key=lambda span: span[0] - span[1])[:2])
    followed: list[Loop] = []
    for start, end in sorted(regions, key=lambda span: span[0] - span[1]):
        period = find_period(signal[start:end]) if end - start >= shortest else None
        if period is None or any(_explains(loop, start, end, period.samples) for loop in followed):
            continue
        bounds = iteration_bounds(signal, period.samples, (start, end))
        loop = Loop(bounds, np.arange(len(bounds)), source="signal")
        if loop.iterations < FEWEST_PERIODS or loop.duration < shortest:
            continue
        followed.append(loop)
        # Among many regions one may repeat by chance. A loop also does between its own bounds.
        whole = find_period(signal[loop.start : loop.end])
        if whole and _explains(loop, loop.start, loop.end, whole.samples):
            yield period.correlation, loop


def _explains(loop: Loop, start: int, end: int, period: float) -> bool:
    inside = loop.start - loop.period <= start and end <= loop.end + loop.period
    return inside and abs(loop.period / period - 1) < SAME_PERIOD


def _inner_loops(signal: Floats, loop: Loop) -> list[Loop]:
    """Searches one period. Where it begins is arbitrary, and may split a loop, so tries several."""
    middle = loop.iterations // 2
    start, end = int(loop.bounds[middle]), int(loop.bounds[middle + 1])
    width = end - start
    if width < _SHORTEST:
        return []
    shifts = range(-width // 2, width // 2, max(width // 4, 1))
    tries = (_search(signal, (start + by, end + by), max(width // 4, _SHORTEST)) for by in shifts)
    return max(tries, key=lambda loops: max((inner.duration for inner in loops), default=0))
