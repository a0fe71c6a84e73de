"""Decides whether the stretches between a marker's calls are the iterations of a loop.

Either their durations or their calls must be too alike for chance. Unequal blocks with one or two
calls each are how set-up looks, so they make no loop.
"""

import numpy as np

from cubetools.analysis.phases.by_calls import timing
from cubetools.analysis.phases.by_calls.calls import Calls
from cubetools.analysis.phases.by_calls.markers import ANY, Marker
from cubetools.analysis.phases.by_calls.segments import Segments, closing_order
from cubetools.analysis.phases.statistics import (
    MOST,
    is_gradual,
    logarithm,
    mostly_equal,
    quartile_dispersion,
    scatter,
    usual,
)
from cubetools.arrays import Ints

# Gaps between calls that come at random have a quartile dispersion of 0.66, and a variation of 1.
_NOT_RANDOM = 0.52
_MODERATE_SCATTER = 0.3
_WILD_SCATTER = 1.0
_SEVERAL_SEGMENTS = 4
_MANY_SEGMENTS = 9
_MANY_CALLS = 8
_MANY_PATHS = 4
_MOST_CALLS = 4096
_PREDICTABLE = 0.55


def is_loop(calls: Calls, marker: Marker, marks: Ints, segments: Segments, is_inner: bool) -> bool:
    """An inner loop needs less proof, since it comes again in each outer iteration."""
    count, durations = len(marks) - 1, calls.own_time(marks)
    spread = scatter(logarithm(durations))
    leaves, leaf_paths = usual(segments.leaves), usual(segments.core_leaves)
    is_moderate = spread <= _MODERATE_SCATTER
    if count < 3 and (np.ptp(segments.path_set) if is_inner else leaves < _MANY_CALLS):
        return False

    if marker.after != ANY:
        # Among many pairs of calls that come at random, some look orderly in one respect.
        respects = segments.order, segments.path_set, closing_order(calls, marks, segments)
        if not all(map(mostly_equal, respects)):
            return False
        predictability = _predictability(calls, marks)
        if is_moderate and predictability >= _PREDICTABLE and timing.is_steady(durations):
            return True
        is_orderly = leaves >= _MANY_CALLS and predictability >= MOST
        return is_orderly and _repeats(segments, is_moderate, is_inner)

    share = 0 if is_inner else durations.mean() * len(marks) / max(calls.duration, 1)
    if (
        timing.is_steady(durations, share)
        or is_gradual(durations)
        or timing.has_sharp_mode(durations)
    ):
        # Of many calls that come at random, a rare one may do so evenly a few times.
        is_alike = mostly_equal(segments.path_set)
        if count >= _MANY_SEGMENTS or (leaves < _MANY_CALLS and is_alike):
            return True
        return _predictability(calls, marks) >= (_PREDICTABLE / 2 if is_alike else _PREDICTABLE)
    encloses = np.mean(calls.leave[marks[:-1]] > calls.enter[marks[1:] - 1]) >= MOST
    if encloses and leaves >= 3:
        return is_inner or count >= (
            _SEVERAL_SEGMENTS if spread < _WILD_SCATTER else _MANY_SEGMENTS
        )
    if not mostly_equal(segments.order):
        return False
    if is_inner and (is_moderate or (segments.core.sum() > 1 and leaves == leaf_paths)):
        return True
    if not is_inner and _predictability(calls, marks) < _PREDICTABLE:
        return False
    return _repeats(segments, is_moderate, is_inner)


def _predictability(calls: Calls, marks: Ints) -> float:
    """How often two calls are followed by the same call as the time before."""
    paths = calls.path[marks[0] : marks[-1]][:_MOST_CALLS].astype(np.int64)
    contexts = paths[:-2] * len(calls.regions) + paths[1:-1]
    order = np.argsort(contexts, kind="stable")
    is_seen = np.diff(contexts[order]) == 0
    return float(np.sum(is_seen & (np.diff(paths[2:][order]) == 0)) / max(is_seen.sum(), 1))


def _repeats(segments: Segments, is_moderate: bool, is_inner: bool) -> bool:
    """Whether segments with the same order of calls have enough of them to make a loop."""
    count, leaves = len(segments.leaves), segments.leaves
    if usual(segments.core_leaves) < 2 or usual(leaves) < 3:
        return False
    # A few segments say little about their dispersion, so there many call paths decide.
    is_decided = count < _MANY_SEGMENTS and usual(segments.core_leaves) >= _MANY_PATHS
    dispersion = min(quartile_dispersion(leaves), leaves.std() / leaves.mean())
    if dispersion > _NOT_RANDOM and not is_decided:
        return False
    if usual(leaves) >= _MANY_CALLS or is_moderate:
        fewest = _SEVERAL_SEGMENTS - is_decided
        return is_inner or count >= fewest or (is_moderate and not dispersion)
    return count >= _MANY_SEGMENTS
