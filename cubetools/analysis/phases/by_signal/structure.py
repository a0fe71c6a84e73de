"""The loops of a signal, and the loops inside them: the spectral steps joined by recursion."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases import thresholds
from cubetools.analysis.phases.by_signal.correlation import iteration_bounds
from cubetools.analysis.phases.by_signal.period import as_signal, find_period, without_outliers
from cubetools.analysis.phases.by_signal.regions import regions_by_level
from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.thresholds import ALIKE, BEYOND_CHANCE, FEWEST_PERIODS, MINOR
from cubetools.arrays import Floats, Ints, Range, between

_SHORTEST = FEWEST_PERIODS * thresholds.FEWEST_SAMPLES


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
            if loop.period >= thresholds.FEWEST_SAMPLES * max(spacing, 1)
            and signal[loop.start : loop.end].std() >= MINOR * signal[loop.start : loop.end].mean()
        ]
        best = max(best, loops, key=lambda found: sum(each.duration for each in found))
        if sum(each.duration for each in best) >= ALIKE * (ticks[-1] - ticks[0]):
            break
    return best


def find_structure(signal: ArrayLike, shortest: int | None = None) -> list[Loop]:
    """The loops of a signal in time order, with their bounds in samples.

    A loop must last `shortest` samples, by default 2.5 % of the signal.
    """
    values = as_signal(signal)
    shortest = round(MINOR / 2 * len(values)) if shortest is None else shortest
    return _search(values, (0, len(values)), max(shortest, _SHORTEST))


def _search(signal: Floats, span: Range, shortest: int) -> list[Loop]:
    start, end = span
    if end - start < shortest or not (candidates := list(_candidates(signal[start:end], shortest))):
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
    signal, eighths = without_outliers(signal), [at * len(signal) // 8 for at in range(9)]
    # The wavelet can join a loop to the set-up beside it, so each quarter is tried as well.
    regions = {(0, len(signal)), *zip(eighths, eighths[2:], strict=False)}
    for level in regions_by_level(signal):
        regions.update(sorted(level, key=lambda span: span[0] - span[1])[:2])
    followed: list[Loop] = []
    for start, end in sorted(regions, key=lambda span: span[0] - span[1]):
        period = find_period(signal[start:end]) if end - start >= shortest else None
        if period is None or any(_explains(loop, start, end, period.samples) for loop in followed):
            continue
        bounds = iteration_bounds(signal, period.samples, (start, end))
        loop = Loop(bounds, np.arange(len(bounds)), "signal")
        if loop.iterations < FEWEST_PERIODS or loop.duration < shortest:
            continue
        followed.append(loop)
        # Among many regions one may repeat by chance. A loop also does between its own bounds.
        whole = find_period(signal[loop.start : loop.end])
        if whole and _explains(loop, loop.start, loop.end, whole.samples):
            yield period.correlation, loop


def _explains(loop: Loop, start: int, end: int, period: float) -> bool:
    inside = loop.start - loop.period <= start and end <= loop.end + loop.period
    return inside and abs(loop.period / period - 1) < thresholds.SAME_PERIOD


def _inner_loops(signal: Floats, loop: Loop) -> list[Loop]:
    """Searches one period. Where it begins is arbitrary, and may split a loop, so tries several."""
    middle = loop.iterations // 2
    start, end = int(loop.bounds[middle]), int(loop.bounds[middle + 1])
    width = end - start
    shifts = range(-width // 2, width // 2, max(width // 4, 1))
    tries = (_search(signal, (start + by, end + by), max(width // 4, _SHORTEST)) for by in shifts)
    return max(tries, key=lambda loops: max((inner.duration for inner in loops), default=0))


def regrouped_by_gaps(loop: Loop) -> Loop:
    """One library call over and over says nothing of the steps. The gaps between the calls may."""
    if (calls := loop.single_calls) is None:
        return loop
    is_ungrouped = loop.iterations == len(calls) - 1
    bounds = _bursts(loop, calls) if is_ungrouped or loop.iterations < BEYOND_CHANCE else None
    if bounds is None and is_ungrouped:
        period = find_period(np.log(np.diff(calls).clip(1)))
        bounds = calls[:: round(period.samples)] if period and period.correlation >= ALIKE else None
    if bounds is None:
        return loop
    numbers = np.arange(len(bounds))
    return replace(loop, bounds=bounds, numbers=numbers, source="signal", children=())


def _bursts(loop: Loop, calls: Ints) -> Ints | None:
    """Equal bursts of work at equal distances refute iterations that hold unequal numbers."""
    gaps = np.diff(calls)
    is_burst = gaps >= ALIKE * gaps.max()
    bounds = np.r_[loop.start, calls[1:][is_burst][:-1], loop.end]
    are_many = BEYOND_CHANCE <= is_burst.sum() <= ALIKE * len(gaps)
    is_steady = np.diff(bounds).std() <= thresholds.MOST_SCATTER * np.diff(bounds).mean()
    are_steps = are_many and is_steady and gaps[is_burst].sum() >= ALIKE * gaps.sum()
    held = np.histogram((calls[1:] - gaps // 2)[is_burst], loop.bounds)[0]
    return bounds if are_steps and np.ptp(held) else None
