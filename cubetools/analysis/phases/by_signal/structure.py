"""The loops of a signal, and the loops inside them: the spectral steps joined by recursion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases.by_signal.correlation import iteration_bounds
from cubetools.analysis.phases.by_signal.period import (
    FEWEST_PERIODS,
    Period,
    as_signal,
    find_period,
    without_outliers,
)
from cubetools.analysis.phases.by_signal.wavelet import regions_by_level
from cubetools.analysis.phases.loop import SMALLEST_SHARE, Loop
from cubetools.arrays import Floats, Range, between

_FEWEST_SAMPLES = 32
_REGIONS_PER_LEVEL = 2
_NEARLY_AS_LONG = 0.8


@dataclass(frozen=True)
class _Candidate:
    loop: Loop
    period: Period


def find_structure(signal: ArrayLike, shortest: int | None = None) -> list[Loop]:
    """The loops of a signal in time order, with their bounds in samples.

    A loop must last `shortest` samples, by default 2 % of the signal.
    """
    values = as_signal(signal)
    if shortest is None:
        shortest = round(SMALLEST_SHARE * len(values))
    return _search(values, (0, len(values)), max(shortest, _FEWEST_SAMPLES))


def _search(signal: Floats, span: Range, shortest: int) -> list[Loop]:
    start, end = span
    if end - start < shortest:
        return []
    candidates = list(_candidates(without_outliers(signal[start:end]), shortest))
    if not candidates:
        return []
    longest = max(each.loop.duration for each in candidates)
    long = [each for each in candidates if each.loop.duration >= _NEARLY_AS_LONG * longest]
    best = max(long, key=lambda each: each.period.correlation * each.loop.duration).loop
    loop = replace(best, bounds=best.bounds + start)
    found = [replace(loop, children=tuple(_inner_loops(signal, loop)))]
    for rest in between([(loop.start, loop.end)], start, end):
        # Less than a period beside a loop is a piece of an iteration, not a phase.
        if rest[1] - rest[0] > loop.period:
            found += _search(signal, rest, shortest)
    return sorted(found, key=lambda each: each.start)


def _candidates(signal: Floats, shortest: int) -> Iterator[_Candidate]:
    regions = {(0, len(signal))}
    for level in regions_by_level(signal):
        regions.update(sorted(level, key=lambda span: span[0] - span[1])[:_REGIONS_PER_LEVEL])
    followed: list[Loop] = []
    for start, end in sorted(regions, key=lambda span: span[0] - span[1]):
        period = find_period(signal[start:end]) if end - start >= shortest else None
        if period is None or any(_explains(loop, start, end, period) for loop in followed):
            continue
        bounds = iteration_bounds(signal, period.samples, (start, end))
        loop = Loop(bounds, np.arange(len(bounds)), source="signal")
        if loop.iterations < FEWEST_PERIODS or loop.duration < shortest:
            continue
        followed.append(loop)
        # Among many regions one may repeat by chance. A loop also does between its own bounds.
        whole = find_period(signal[loop.start : loop.end])
        if whole and _explains(loop, loop.start, loop.end, whole):
            yield _Candidate(loop, period)


def _explains(loop: Loop, start: int, end: int, period: Period) -> bool:
    inside = loop.start - loop.period <= start and end <= loop.end + loop.period
    return inside and abs(loop.period / period.samples - 1) < 0.1


def _inner_loops(signal: Floats, loop: Loop) -> list[Loop]:
    """Searches one period. Where it begins is arbitrary, and may split a loop, so tries several."""
    middle = loop.iterations // 2
    start, end = int(loop.bounds[middle]), int(loop.bounds[middle + 1])
    width = end - start
    if width < _FEWEST_SAMPLES:
        return []
    shifts = range(-width // 2, width // 2, max(width // 4, 1))
    tries = (
        _search(signal, (start + by, end + by), max(width // 4, _FEWEST_SAMPLES)) for by in shifts
    )
    return max(tries, key=lambda loops: max((inner.duration for inner in loops), default=0))
