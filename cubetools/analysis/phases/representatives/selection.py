"""Chooses the intervals that stand for a phase: a window, or SimPoint's three selections.

All take a matrix with a row for each interval and a column for each region, which holds times.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cubetools.arrays import Floats, Ints, Mask, running_total, runs
from cubetools.errors import InputError

ACCEPTABLE_ERROR = 0.05
LONG_INTERVALS = 10
MOST_CLUSTERS = 5
_FIRST_WIDTH = 3
_WIDENING = 1.3
_AS_GOOD = 0.005
# A matching length is worth widening up to this share of the loop, beyond which a cut saves little.
_WIDEST_FOR_LENGTH = 1 / 8
# Weights that let one criterion outrank another, or only break its ties.
_OUTRANKS, _BREAKS_TIES = 1e3, 1e-6
_MOST_CLUSTERED = 2048
_MOST_ROUNDS = 20
_CONVERGED = 1e-4
_EXPLAINED = 0.9
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Window:
    first: int
    count: int
    error: float
    length_error: float
    """How far the whole's length, extrapolated from the window's, is off."""


@dataclass(frozen=True)
class Selection:
    technique: str
    intervals: tuple[int, ...]
    weights: tuple[float, ...]
    error: float


def as_intervals(times: ArrayLike) -> Floats:
    matrix = np.asarray(times, dtype=np.float64)
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all() or matrix.min() < 0:
        raise InputError("Give a row for each interval, of times that are finite and not negative.")
    return matrix


def _usable(usable: ArrayLike | None, intervals: int) -> Mask:
    clean = np.ones(intervals, np.bool_) if usable is None else np.asarray(usable, np.bool_)
    if not clean.any():
        raise InputError("No interval is usable.")
    return clean


def _starts(clean: Mask, width: int) -> Ints:
    """Where so many usable intervals follow one another."""
    unusable = running_total(~clean)
    return np.flatnonzero(unusable[width:] == unusable[:-width])


def _fitting_width(clean: Mask, wanted: int) -> int:
    return min(wanted, max(end - start for start, end in runs(clean)))


def shares(times: Floats) -> Floats:
    result: Floats = times / np.maximum(times.sum(axis=-1, keepdims=True), _TINY)
    return result


def share_error(selected: Floats, whole: Floats) -> Floats:
    """The sum over regions of how far a selection's share of the time is from the whole's."""
    error: Floats = np.abs(shares(selected) - shares(whole)).sum(axis=-1)
    return error


def representative_window(
    times: ArrayLike,
    usable: ArrayLike | None = None,
    typicality: ArrayLike | None = None,
    iterations: ArrayLike | None = None,
) -> Window:
    """A few consecutive usable intervals that are like all usable ones, widened until within 5 %.

    Of equally good windows it takes the one whose `typicality` is highest. `iterations` says how
    many iterations each interval holds, if not one.
    """
    matrix = as_intervals(times)
    ones, clean = np.ones(len(matrix)), _usable(usable, len(matrix))
    sizes = ones if iterations is None else np.asarray(iterations, dtype=np.float64)
    whole = matrix[clean].sum(axis=0)
    mean_length = max(whole.sum(), _TINY) / sizes[clean].sum()
    totals, counts = running_total(matrix), running_total(sizes)
    fits = running_total(ones if typicality is None else typicality)

    found: list[Window] = []
    first_iterations = min(_FIRST_WIDTH, counts[-1] // _FIRST_WIDTH + 1)
    width = _fitting_width(clean, int(np.ceil(first_iterations / sizes[0])))
    while len(firsts := _starts(clean, width)):
        ends = firsts + width
        sums = totals[ends] - totals[firsts]
        errors = share_error(sums, whole)
        misfits = np.abs(sums.sum(axis=1) / (counts[ends] - counts[firsts]) / mean_length - 1)
        cost = np.maximum(errors, misfits) + (errors > ACCEPTABLE_ERROR) * (_OUTRANKS * errors)
        good = np.flatnonzero(cost <= cost.min() + _AS_GOOD)
        best = good[np.argmax((fits[ends] - fits[firsts] - _BREAKS_TIES * cost)[good])]
        found.append(Window(int(firsts[best]), width, float(errors[best]), float(misfits[best])))
        is_wide = width >= _WIDEST_FOR_LENGTH * len(matrix)
        if errors[best] <= ACCEPTABLE_ERROR and (misfits[best] <= ACCEPTABLE_ERROR or is_wide):
            return found[-1]
        width = max(width + 1, min(int(_WIDENING * width), len(matrix)))
    return min(found, key=lambda window: window.error)


def simpoints(times: ArrayLike, usable: ArrayLike | None = None) -> list[Selection]:
    """SimPoint's Single, Long and Multiple selections among the usable intervals."""
    matrix = as_intervals(times)
    clean = _usable(usable, len(matrix))
    whole, vectors = matrix[clean].sum(axis=0), shares(matrix)

    def selection(technique: str, intervals: Ints, weights: Floats) -> Selection:
        error = share_error(shares(weights) @ vectors[intervals], whole)
        return Selection(
            technique, tuple(intervals.tolist()), tuple(shares(weights).tolist()), float(error)
        )

    lengths = matrix.sum(axis=1)
    single = _nearest_run(matrix, clean, whole, 1)
    long = _nearest_run(matrix, clean, whole, min(LONG_INTERVALS, max(len(matrix) // 3, 2)))
    members = np.flatnonzero(clean)
    points, weights = _cluster_points(vectors[members], lengths[members])
    return [
        selection("single", single, lengths[single]),
        selection("long", long, lengths[long]),
        selection("multiple", members[points], weights),
    ]


def _nearest_run(matrix: Floats, clean: Mask, whole: Floats, width: int) -> Ints:
    totals, width = running_total(matrix), _fitting_width(clean, width)
    firsts = _starts(clean, width)
    first = firsts[np.argmin(share_error(totals[firsts + width] - totals[firsts], whole))]
    return np.arange(first, first + width)


def _cluster_points(vectors: Floats, lengths: Floats) -> tuple[Ints, Floats]:
    """The interval nearest to each cluster's centre, and the cluster's time.

    This is weighted k-means. SciPy's takes no weights, and importing it slows a run by 40 %.
    """
    picked = np.random.default_rng(0).permutation(len(vectors))[:_MOST_CLUSTERED]
    sample, weights = vectors[picked], lengths[picked] + _TINY
    centres = np.average(sample, axis=0, weights=weights)[None]
    spread = weights @ _distances(sample, centres).min(axis=1)
    while len(centres) < min(MOST_CLUSTERS, len(sample)):
        remaining = weights * _distances(sample, centres).min(axis=1)
        if remaining.sum() <= max((1 - _EXPLAINED) * spread, 1e-12 * weights.sum()):
            break
        centres = _lloyd(sample, weights, np.vstack([centres, sample[np.argmax(remaining)]]))
    distances = _distances(vectors, centres)
    cluster = distances.argmin(axis=1)
    times = np.bincount(cluster, lengths + _TINY, len(centres))
    points = np.where(cluster[:, None] == np.arange(len(centres)), distances, np.inf).argmin(axis=0)
    order = [at for at in np.argsort(points) if times[at]]
    return points[order], times[order].astype(np.float64)


def _lloyd(sample: Floats, weights: Floats, centres: Floats) -> Floats:
    for _ in range(_MOST_ROUNDS):
        cluster = _distances(sample, centres).argmin(axis=1)
        members = (cluster == np.arange(len(centres))[:, None]) * weights
        moved: Floats = shares(members[members.any(axis=1)]) @ sample
        if moved.shape == centres.shape and np.abs(moved - centres).max() < _CONVERGED:
            break
        centres = moved
    return centres


def _distances(vectors: Floats, centres: Floats) -> Floats:
    squares: Floats = (vectors**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1)
    return np.maximum(squares - 2 * vectors @ centres.T, 0)
