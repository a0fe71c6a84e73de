"""Cross-correlation: finds each iteration of a signal, and how typical it is."""

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases.by_signal.period import as_signal, lagged_products
from cubetools.analysis.phases.thresholds import MOST_MISSES, REACH, WEAKEST_PEAK
from cubetools.arrays import Floats, Ints, Range, running_total
from cubetools.errors import InputError

_SEEDS = 5


def cross_correlation(signal: ArrayLike, pattern: ArrayLike) -> Floats:
    """How well `pattern` fits at each position, in shape and amplitude. 1 is an exact fit."""
    values, wanted = as_signal(signal), as_signal(pattern)
    width = len(wanted)
    if not 0 < width <= len(values):
        raise InputError(f"The pattern must have 1 to {len(values)} samples, not {width}.")
    values, wanted = values - values.mean(), wanted - wanted.mean()
    sums, squares = running_total(values), running_total(values**2)
    energy = squares[width:] - squares[:-width] - (sums[width:] - sums[:-width]) ** 2 / width
    both = np.maximum(energy + np.sum(wanted**2), 1e-12 * squares[-1] + np.finfo(float).tiny)
    fit: Floats = 2 * lagged_products(values, wanted)[: len(energy)] / both
    return fit


def typicality(signal: ArrayLike, starts: ArrayLike, period: float) -> Floats:
    """How well each of the iterations that begin at `starts` fits their mean."""
    values = as_signal(signal)
    width = min(max(round(period), 1), len(values))
    first = np.clip(np.asarray(starts, dtype=np.int64), 0, len(values) - width)
    return cross_correlation(values, _mean_shape(values, first, width))[first]


def iteration_bounds(signal: ArrayLike, period: float, within: Range | None = None) -> Ints:
    """Where each iteration begins, and where the last ends, however the period drifts.

    It starts from a typical iteration in `within`, and goes both ways for as long as they recur.
    """
    values = as_signal(signal)
    start, end = within or (0, len(values))
    width = round(period)
    if not 2 <= width <= (end - start) // 2:
        raise InputError(f"The period must be 2 to {(end - start) // 2} samples, not {period}.")
    seeds = np.linspace(start, end - width, _SEEDS + 2).astype(np.int64)[1:-1]
    inside = values[start:end]
    shuffled = np.random.default_rng(0).permutation(inside)
    seed = int(max(seeds, key=lambda at: _usual_fit(inside, values[at : at + width])))
    pattern = values[seed : seed + width]
    # The second round matches against the mean iteration, which has less noise than any one.
    for _ in range(2):
        fit = cross_correlation(values, pattern)
        least = max((_usual_fit(inside, pattern) + _usual_fit(shuffled, pattern)) / 2, WEAKEST_PEAK)
        before = _follow(fit, seed, -period, least)
        starts = np.array([*reversed(before), seed, *_follow(fit, seed, period, least)])
        pattern = _mean_shape(values, starts, width)
    return np.append(starts, starts[-1] + width)


def _mean_shape(values: Floats, starts: Ints, width: int) -> Floats:
    shape: Floats = values[starts[:, None] + np.arange(width)].mean(axis=0)
    return shape


def _usual_fit(values: Floats, pattern: Floats) -> float:
    fit, width = cross_correlation(values, pattern), len(pattern)
    return float(np.median(np.maximum.reduceat(fit, np.arange(0, len(fit), width))))


def _follow(fit: Floats, at: int, step: float, least: float) -> list[int]:
    """Steps from one good fit to the next. Bad ones stay only if later ones make up for them."""
    found, kept, credit = list[int](), 0, 0.0
    while credit > -MOST_MISSES * least:
        reach, expected = max(REACH * abs(step), 1), at + step
        places = np.arange(round(expected - reach), round(expected + reach) + 1)
        places = places[(places >= 0) & (places < len(fit)) & (places != at)]
        if len(places) < reach / 2:
            break
        best = int(places[np.argmax(fit[places] - least * ((places - expected) / reach) ** 2 / 2)])
        if fit[best] >= least:
            step += REACH / 2 * (best - expected)
        at, credit = best, credit + fit[best] - least
        found.append(at)
        if credit >= 0:
            kept, credit = len(found), 0.0
    return found[:kept]
