"""The period of a signal, from its autocorrelation."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cubetools.arrays import Floats, Ints, running_total
from cubetools.errors import InputError

FEWEST_PERIODS = 4
_COMPETING = 0.9
_COARSER = 4
_FEWEST_COARSE_SAMPLES = 64
_MOST_REFINEMENTS = 6
_HARMONIC_TOLERANCE = 0.1
_OUTLIER_SHARE = 0.02
# A peak counts if it explains this much of the variance that is not white noise ...
_WEAKEST = 0.3
# ... and if it and its harmonics stand so many standard errors above chance.
_STANDARD_ERRORS = 6.0
_CERTAIN_CORRELATION = 0.9
_WIDESPREAD = 3.0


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
    spectrum = np.fft.rfft(signal, size)
    other = spectrum if pattern is signal else np.fft.rfft(pattern, size)
    return np.fft.irfft(spectrum * other.conj(), size)[: len(signal)]


def autocorrelation(signal: ArrayLike) -> Floats:
    """The correlation of a signal with itself at each lag. A constant signal gives zeros."""
    values = as_signal(signal)
    if _is_constant(values):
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
    while len(values) >= (_FEWEST_COARSE_SAMPLES if scale > 1 else 4 * FEWEST_PERIODS):
        if found := _refined_period(without_outliers(values)):
            return replace(found, samples=found.samples * scale)
        # Narrow pulses that jitter miss one another at every lag, until they are made wider.
        values = values[: len(values) // _COARSER * _COARSER].reshape(-1, _COARSER).mean(axis=1)
        scale *= _COARSER
    return None


def _is_constant(values: Floats) -> bool:
    """Rounding errors can be periodic."""
    return not len(values) or bool(np.ptp(values) <= 1e-9 * np.abs(values).max())


def _refined_period(values: Floats) -> Period | None:
    if _is_constant(values):
        return None
    values = values - _moving_mean(values, len(values) // 3)
    found = None
    for refinements in range(_MOST_REFINEMENTS + 1):
        curve = autocorrelation(values)
        lags = _local_maxima(curve)
        if not len(lags):
            break
        lag = _fundamental(curve, lags)
        if not (_is_significant(curve, lag) and _is_widespread(values, lag)):
            break
        found = Period(_precise(curve, lag), float(curve[lag]), refinements)
        competing = _competing_maximum(curve, lags, found.samples)
        if competing is None:
            break
        values = _moving_mean(values, max(min(lag, competing), 2))
    return found


def without_outliers(signal: Floats) -> Floats:
    """Clips the few samples that lie far outside the range of the others."""
    low, high = np.quantile(signal, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE])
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


def _heights(curve: Floats, lags: Ints) -> Floats:
    """How high the maxima would be if each fell on a sample. Short periods seldom do."""
    before, top, after = curve[lags - 1], curve[lags], curve[lags + 1]
    return top + np.abs(after - before) / 2 * (lags < 32)


def _fundamental(curve: Floats, lags: Ints) -> int:
    """The highest maximum, or the one of which it is only a multiple."""
    heights = _heights(curve, lags)
    highest = lags[np.argmax(heights)]
    slack = 3 / np.sqrt(len(curve))
    near = lags[heights >= max(_COMPETING * heights.max() - slack, heights.max() / 2)]
    blur = _HARMONIC_TOLERANCE + highest / near**2
    return int(near[_off_harmonic(highest / near) <= blur][0])


def _competing_maximum(curve: Floats, lags: Ints, period: float) -> int | None:
    near = lags[curve[lags] >= _COMPETING * curve[round(period)]]
    multiple = np.maximum(near, period) / np.minimum(near, period)
    competing = near[_off_harmonic(multiple) > _HARMONIC_TOLERANCE + multiple / period]
    return int(competing[np.argmax(curve[competing])]) if len(competing) else None


def _off_harmonic(multiple: Floats) -> Floats:
    return np.abs(multiple - np.round(multiple))


def _is_significant(curve: Floats, lag: int) -> bool:
    height = curve[lag] / (1 - lag / len(curve))
    if height < _WEAKEST * curve[1]:
        return False
    # Bartlett's formula: a smooth signal has fewer independent samples than it has samples.
    central = curve[1 : int(np.argmax(curve <= 0))]
    standard_error = np.sqrt((1 + 2 * np.sum(central**2)) / len(curve))
    harmonics = np.array([curve[_top_near(curve, lag * times, lag)] for times in (1, 2, 3)])
    evidence = max(harmonics.sum() / np.sqrt(3), harmonics[0]) / standard_error
    return bool(evidence >= _STANDARD_ERRORS or height >= _CERTAIN_CORRELATION)


def _is_widespread(signal: Floats, lag: int) -> bool:
    """Whether many periods bear the maximum out. A few spikes can lie a lag apart by chance."""
    centred = signal - signal.mean()
    products = centred[:-lag] * centred[lag:]
    by_period = products[: len(products) // lag * lag].reshape(-1, lag).sum(axis=1)
    return bool(by_period.sum() >= _WIDESPREAD * by_period.std() * np.sqrt(len(by_period)))


def _top_near(curve: Floats, lag: float, period: float) -> int:
    reach = max(round(_HARMONIC_TOLERANCE * period), 1) if period > 3 else 0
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
