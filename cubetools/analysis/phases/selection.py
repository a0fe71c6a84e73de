"""Chooses the intervals that stand for a phase: a window, SimPoints, or slices to multiplex.

All take a matrix with a row for each interval and a column for each region, which holds times.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases.thresholds import MINOR, NEGLIGIBLE, WIDEST_WINDOW
from cubetools.arrays import Floats, Ints, Mask, running_total, runs
from cubetools.errors import InputError

GROUPS = 2
_LONG_INTERVALS, _MOST_CLUSTERS = 10, 5
_MOST_CLUSTERED, _ROUNDS = 1024, 5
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


def _intervals(times: ArrayLike, usable: ArrayLike | None = None) -> tuple[Floats, Mask]:
    matrix = np.asarray(times, dtype=np.float64)
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all() or matrix.min() < 0:
        raise InputError("Give a row for each interval, of times that are finite and not negative.")
    clean = np.ones(len(matrix), np.bool_) if usable is None else np.asarray(usable, np.bool_)
    if not clean.any():
        raise InputError("No interval is usable.")
    return matrix, clean


def _windows(clean: Mask, width: int) -> tuple[Ints, Ints]:
    """Where so many usable intervals in a row begin and end, or else the most that there are."""
    unusable, width = running_total(~clean), min(width, int(np.diff(runs(clean)).max()))
    firsts = np.flatnonzero(unusable[width:] == unusable[:-width])
    return firsts, firsts + width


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
    fewest: int = 3,
) -> Window:
    """A few consecutive usable intervals that are like all usable ones, widened until within 5 %.

    Of equally good windows it takes the one whose `typicality` is highest. `iterations` says how
    many iterations each interval holds, if not one. It starts from the `fewest` iterations.
    """
    matrix, clean = _intervals(times, usable)
    ones = np.ones(len(matrix))
    sizes = ones if iterations is None else np.asarray(iterations, dtype=np.float64)
    whole = matrix[clean].sum(axis=0)
    mean_length = max(whole.sum(), _TINY) / sizes[clean].sum()
    totals, counts = running_total(matrix), running_total(sizes)
    fits = running_total(ones if typicality is None else typicality)

    found: list[Window] = []
    width = int(np.ceil(min(fewest, counts[-1] // 3 + 1) / sizes[0]))
    while not found or width <= np.diff(runs(clean)).max():
        firsts, ends = _windows(clean, width)
        width = int(ends[0] - firsts[0])
        sums = totals[ends] - totals[firsts]
        errors = share_error(sums, whole)
        misfits = np.abs(sums.sum(axis=1) / (counts[ends] - counts[firsts]) / mean_length - 1)
        cost = np.where(errors > MINOR, 1 + errors, np.maximum(errors, misfits.clip(max=1)))
        good = np.flatnonzero(cost <= cost.min() + NEGLIGIBLE / 2)
        best = good[np.lexsort((cost[good], (fits[firsts] - fits[ends])[good]))[0]]
        found.append(Window(int(firsts[best]), width, float(errors[best]), float(misfits[best])))
        is_wide = width >= WIDEST_WINDOW * len(matrix)
        if errors[best] <= MINOR and (misfits[best] <= MINOR or is_wide):
            return found[-1]
        width = max(width + 1, min(width + width // 3, len(matrix)))
    return min(found, key=lambda window: window.error)


def simpoints(times: ArrayLike, usable: ArrayLike | None = None) -> list[Selection]:
    """SimPoint's Single, Long and Multiple selections among the usable intervals."""
    matrix, clean = _intervals(times, usable)
    whole, vectors, lengths = matrix[clean].sum(axis=0), shares(matrix), matrix.sum(axis=1)
    totals, members, chosen = running_total(matrix), np.flatnonzero(clean), {}
    for name, width in ("single", 1), ("long", min(_LONG_INTERVALS, max(len(matrix) // 3, 2))):
        firsts, ends = _windows(clean, width)
        best = share_error(totals[ends] - totals[firsts], whole).argmin()
        intervals = np.arange(firsts[best], ends[best])
        chosen[name] = intervals, shares(lengths[intervals])
    points, weights = _cluster_points(vectors[members], lengths[members])
    chosen["multiple"] = members[points], shares(weights)
    found = []
    for name, (intervals, weights) in chosen.items():
        error = float(share_error(weights @ vectors[intervals], whole))
        found.append(Selection(name, tuple(intervals.tolist()), tuple(weights.tolist()), error))
    return found


def _cluster_points(vectors: Floats, lengths: Floats) -> tuple[Ints, Floats]:
    """The interval nearest to each cluster's centre, and the cluster's time.

    This is weighted k-means. SciPy's takes no weights, and importing it slows a run by 40 %.
    """
    picked = np.random.default_rng(0).permutation(len(vectors))[:_MOST_CLUSTERED]
    sample, weights = vectors[picked], lengths[picked] + _TINY
    centres = np.average(sample, axis=0, weights=weights)[None]
    spread = weights @ _distances(sample, centres).min(axis=1)
    for _ in range(_MOST_CLUSTERS - 1):
        remaining = weights * _distances(sample, centres).min(axis=1)
        if remaining.sum() <= max(MINOR * spread, 1e-12 * weights.sum()):
            break
        centres = np.vstack([centres, sample[np.argmax(remaining)]])
        for _ in range(_ROUNDS):
            cluster = _distances(sample, centres).argmin(axis=1)
            centres = shares((cluster == np.unique(cluster)[:, None]) * weights) @ sample
    distances = _distances(vectors, centres)
    cluster = distances.argmin(axis=1)
    used = np.unique(cluster)
    points = np.sort(np.where(cluster[:, None] == used, distances[:, used], np.inf).argmin(axis=0))
    return points, np.bincount(cluster, lengths + _TINY)[cluster[points]].astype(np.float64)


def _distances(vectors: Floats, centres: Floats) -> Floats:
    squares: Floats = (vectors**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1)
    return np.maximum(squares - 2 * vectors @ centres.T, 0)


def multiplexing_error(counts: ArrayLike, groups: int = GROUPS) -> float:
    """The error if each of `groups` sets of counters sees one slice in turn.

    `counts` has a row for each time slice and a column for each counter. Each slice is extrapolated
    to its round of `groups` slices. The error is how far that is from the round's true counts, as
    a share of all counts.
    """
    matrix = _intervals(counts)[0]
    if not 1 <= groups <= len(matrix):
        raise InputError(f"{len(matrix)} slices cannot serve {groups} groups of counters.")
    rounds = matrix[: len(matrix) // groups * groups].reshape(-1, groups, matrix.shape[1])
    missed = np.abs(rounds - rounds.mean(axis=1, keepdims=True)).sum()
    return float(missed / rounds.sum()) if rounds.any() else 0.0
