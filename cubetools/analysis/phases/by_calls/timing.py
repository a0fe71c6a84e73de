"""What the durations of successive iterations say: steady, grouped, or changed."""

import math

import numpy as np

from cubetools.analysis.phases.by_signal.period import FEWEST_PERIODS, autocorrelation
from cubetools.analysis.phases.statistics import (
    DRIFT_WINDOW,
    deviations,
    logarithm,
    middle_part,
    robust_sigma,
    scatter,
    usual,
)
from cubetools.arrays import Floats, Ints, Mask, running_total

# Scatter is the standard deviation of the logarithm, so 0.1 is about 10 %.
_SCATTER_OF_UNRELATED = 0.6
_MOST_SCATTER = 0.47
_LEAST_EVIDENCE = 3.5
_FEWEST_FOR_MODE = 12
_MODE_SHARE = 0.6
_WIDEST_MODE = 0.45
_REPEATS = 0.75
_UNEVEN_SHARE = 0.2
_FEWEST_A_SIDE = 5
_PURITY = 0.9
_ORDINARY_SIGMAS = 3.5
_LEAP = 2.5


def is_steady(durations: Ints, share: float = 0.0) -> bool:
    """Whether so many unrelated blocks of work would hardly be this alike.

    The larger their `share` of the run, the likelier a loop is to begin with.
    """
    logs = logarithm(durations)
    needed = _LEAST_EVIDENCE * max(1 - share, 0.5)
    if 4 <= len(logs) < 8:
        # Too few for `scatter` to drop an outlier. Being allowed to choose one has its price.
        others = np.sort(logs)[:-1]
        if _evidence(scatter(others), len(others)) >= needed + 1:
            return True
    return _evidence(scatter(logs), len(logs)) >= needed


def has_sharp_mode(durations: Ints) -> bool:
    """On a crowded node many iterations are held up, but most still take the same time."""
    logs = logarithm(middle_part(durations))
    if len(logs) < _FEWEST_FOR_MODE:
        return False
    rising = np.sort(deviations(logs) if len(logs) >= 4 * DRIFT_WINDOW else logs)
    most = math.ceil(_MODE_SHARE * len(logs))
    width = np.min(rising[most - 1 :] - rising[: len(logs) - most + 1])
    return bool(width <= min(len(logs) / 100, _WIDEST_MODE))


def follows_trend(durations: Ints) -> Mask:
    """Which of some gradual durations are short, or are reached from the middle without a leap."""
    middle = len(durations) // 2
    later, earlier = (
        np.logical_and.accumulate(np.diff(logarithm(side)) <= math.log(_LEAP))
        for side in (durations[middle:], durations[middle::-1])
    )
    fitting: Mask = np.concatenate([earlier[::-1], [True], later]) | (durations < usual(durations))
    return fitting


def _evidence(spread: float, count: int) -> float:
    """The logarithm of a likelihood ratio."""
    if spread > _MOST_SCATTER:
        return 0.0
    relative = max(spread, 0.01) / _SCATTER_OF_UNRELATED
    return (count - 1) * ((relative**2 - 1) / 2 - math.log(relative))


def is_ordinary(durations: Ints, factor: float) -> Mask:
    """Which lie within a factor of their neighbours, or within what the scatter explains."""
    off = deviations(logarithm(durations))
    return np.abs(off) <= max(_ORDINARY_SIGMAS * robust_sigma(middle_part(off)), math.log(factor))


def group_size(durations: Ints) -> int:
    """How many of them make one true iteration, if short and long ones come in a fixed pattern."""
    logs = logarithm(middle_part(durations))
    if len(logs) < 2 * FEWEST_PERIODS:
        return 1
    curve = autocorrelation(logs)[: len(logs) // FEWEST_PERIODS + 1]
    curve /= 1 - np.arange(len(curve)) / len(logs)
    dips = np.flatnonzero(curve < 0)
    if not len(dips) or curve[dips[0] :].max() < _REPEATS:
        return 1
    curve[: dips[0]] = 0
    size = int(np.argmax(curve >= 0.8 * curve.max()))
    while size + 1 < len(curve) and curve[size + 1] > curve[size]:
        size += 1
    pattern = np.exp(np.median(logs[: len(logs) // size * size].reshape(-1, size), axis=0))
    uneven = np.abs(pattern - np.median(pattern)).sum() / pattern.sum()
    return size if uneven >= _UNEVEN_SHARE else 1


def step_in(values: Floats, least: float) -> int | None:
    """Where the values jump by at least `least`, once and for good."""
    count = len(values)
    if count < 2 * _FEWEST_A_SIDE or np.ptp(values) < least:
        return None
    places = np.arange(_FEWEST_A_SIDE, count - _FEWEST_A_SIDE + 1)
    total = running_total(values - values.mean())
    at = int(places[np.argmax(total[places] ** 2 / (places * (count - places)))])
    near = min(max(min(at, count - at) // 4, 3), DRIFT_WINDOW)
    before, after = np.median(values[at - near : at]), np.median(values[at : at + near])
    if abs(after - before) < least or abs(np.median(values[at:]) - np.median(values[:at])) < least:
        return None
    crossed = (values > (before + after) / 2) == (after > before)
    strays = crossed[:at], ~crossed[at:]
    is_pure = all(side.sum() <= max((1 - _PURITY) * len(side), len(side) >= 8) for side in strays)
    is_clear = abs(after - before) >= 3 * max(scatter(values[:at]), scatter(values[at:]))
    return at if is_pure and is_clear else None
