"""The period of a signal, from its autocorrelation."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases import thresholds
from cubetools.analysis.phases.thresholds import COMPETING, FEWEST_PERIODS, SAME_PERIOD
from cubetools.arrays import Floats, Ints, running_total
from cubetools.errors import InputError

_COARSER = 4
_MOST_REFINEMENTS = 6


@dataclass(frozen=True)
class Period:
    samples: float
    correlation: float
    """The autocorrelation at that lag. 1 is exact repetition."""
    refinements: int
    """How often the signal was low-pass filtered before one maximum stood out."""


def as_signal(values: ArrayLike) -> Floats:
    signal = np.asarray(values, dtype=np.float64)
    if signal.ndim != 1:
        raise InputError(f"A signal has one dimension, not {signal.ndim}.")
    if not np.isfinite(signal).all():
        raise InputError("The signal holds NaN or infinity. Fill those samples or cut them off.")
    return signal


def lagged_products(signal: Floats, pattern: Floats) -> Floats:
    """For each shift from 0, the sum of signal[shift + i] * pattern[i]."""
    size = 1 << (len(signal) + len(pattern)).bit_length()
    spectrum = np.fft.rfft(signal, size) * np.fft.rfft(pattern, size).conj()
    return np.fft.irfft(spectrum, size)[: len(signal)]


def autocorrelation(signal: ArrayLike) -> Floats:
    """The correlation of a signal with itself at each lag. A constant signal gives zeros."""
    values = as_signal(signal)
    # Rounding errors can be periodic.
    if not len(values) or np.ptp(values) <= 1e-9 * np.abs(values).max():
        return np.zeros(len(values))
    centred = values - values.mean()
    products = lagged_products(centred, centred)
    return products / float(products[0])


def find_period(signal: ArrayLike) -> Period | None:
    """The largest local maximum of the autocorrelation, or None if chance explains it.

    While a maximum that is no harmonic comes within 90 % of it, the signal is low-pass filtered
    and the search repeated. The signal must hold at least four periods.
    """
    values, scale = as_signal(signal), 1
    while len(values) >= 4 * FEWEST_PERIODS * min(scale, _COARSER):
        if found := _refined_period(without_outliers(values)):
            return replace(found, samples=found.samples * scale)
        # Narrow pulses that jitter miss one another at every lag, until they are made wider.
        values = values[: len(values) // _COARSER * _COARSER].reshape(-1, _COARSER).mean(axis=1)
        scale *= _COARSER
    return None


def _refined_period(values: Floats) -> Period | None:
    values, found = values - _moving_mean(values - values.mean(), len(values) // 3), None
    for refinements in range(_MOST_REFINEMENTS + 1):
        curve = autocorrelation(values)
        lags = _local_maxima(curve)
        if not len(lags) or not _is_significant(values, curve, lag := _fundamental(curve, lags)):
            break
        found = Period(_precise(curve, lag), float(curve[lag]), refinements)
        near = lags[curve[lags] >= COMPETING * curve[lag]]
        multiple = np.maximum(near, found.samples) / np.minimum(near, found.samples)
        competing = near[np.abs(multiple - multiple.round()) > SAME_PERIOD + multiple / lag]
        if not len(competing):
            break
        values = _moving_mean(values, max(min(lag, competing[np.argmax(curve[competing])]), 2))
    return found


def without_outliers(signal: Floats) -> Floats:
    """Clips the few samples that lie far outside the range of the others."""
    low, high = np.quantile(signal, [thresholds.OUTLIERS, 1 - thresholds.OUTLIERS])
    # Where the others are all alike, the few are the signal.
    return np.clip(signal, low, high) if low < high else signal


def _moving_mean(signal: Floats, width: int) -> Floats:
    """The mean of the `width` samples around each, and of fewer near the ends."""
    total = running_total(signal)
    first = np.arange(len(signal)) - width // 2
    low, high = np.maximum(first, 0), np.minimum(first + width, len(signal))
    mean: Floats = (total[high] - total[low]) / (high - low)
    return mean


def _local_maxima(curve: Floats) -> Ints:
    """The top of each positive lobe after the central one. Ripples on a lobe are no maxima."""
    searched = curve[: len(curve) // FEWEST_PERIODS + 2]
    rises = np.flatnonzero((searched[:-1] <= 0) & (searched[1:] > 0)) + 1
    if not len(rises):
        return rises
    tops = np.maximum.reduceat(searched, rises)
    at_top = searched[rises[0] :] == np.repeat(tops, np.diff(rises, append=len(searched)))
    lags: Ints = np.flatnonzero(at_top) + rises[0]
    return lags[lags < len(searched) - 1]


def _fundamental(curve: Floats, lags: Ints) -> int:
    """The highest maximum, or the one of which it is only a multiple."""
    # How high the maxima would be if each fell on a sample. Short periods seldom do.
    heights = curve[lags] + np.abs(curve[lags + 1] - curve[lags - 1]) / 2
    highest, slack = lags[np.argmax(heights)], thresholds.STANDARD_ERRORS / 2 / np.sqrt(len(curve))
    near = lags[heights >= max(COMPETING * heights.max() - slack, heights.max() / 2)]
    multiple = highest / near
    return int(near[np.abs(multiple - multiple.round()) <= SAME_PERIOD + multiple / near][0])


def _is_significant(signal: Floats, curve: Floats, lag: int) -> bool:
    height = curve[lag] / (1 - lag / len(curve))
    # Bartlett's formula: a smooth signal has fewer independent samples than it has samples.
    central = curve[1 : int(np.argmax(curve <= 0))]
    chance = thresholds.STANDARD_ERRORS * np.sqrt((1 + 2 * np.sum(central**2)) / len(curve))
    harmonics = [curve[_top_near(curve, lag * times, lag)] for times in (1, 2, 3)]
    is_high = max(sum(harmonics) / np.sqrt(3), harmonics[0]) >= chance or height >= COMPETING
    # Many periods must bear it out. A few spikes can lie a lag apart by chance.
    products = (signal[:-lag] - signal.mean()) * (signal[lag:] - signal.mean())
    by_period = products[: len(products) // lag * lag].reshape(-1, lag).sum(axis=1)
    scatter = thresholds.STANDARD_ERRORS / 2 * by_period.std() * np.sqrt(len(by_period))
    is_strong = height >= thresholds.WEAKEST_PEAK * curve[1]
    return bool(is_high and is_strong and by_period.sum() >= scatter)


def _top_near(curve: Floats, lag: float, period: float) -> int:
    reach = max(round(SAME_PERIOD * period), 1) if period > 3 else 0
    low = round(lag) - reach
    return low + int(np.argmax(curve[low : round(lag) + reach + 1]))


def _precise(curve: Floats, lag: int) -> float:
    """The period to a fraction of a sample, from the farthest harmonic that is still clear."""
    period, times = float(lag), 2
    while (times + 1) * period < len(curve) / 2:
        top = _top_near(curve, times * period, period)
        if curve[top] < curve[lag] / 2:
            break
        period, times = top / times, 2 * times
    return period
