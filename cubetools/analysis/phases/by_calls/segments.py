"""What the stretches between a marker's calls have in common."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cubetools.analysis.phases.by_calls.calls import Calls
from cubetools.arrays import Ints, Mask
from cubetools.runtime.kernels import kernel

_CORE_PRESENCE = 0.8


@dataclass(frozen=True)
class Segments:
    core: Mask
    """The call paths that nearly every segment has."""
    body: Mask
    """The call paths that any segment has, apart from the outermost few."""
    core_paths: Ints
    """How many of the core's paths each segment has."""
    foreign_calls: Ints
    """How many of its calls are not of the body."""
    leaves: Ints
    """How many of its calls make no further call."""
    core_leaves: Ints
    """How many of the core's paths those are."""
    order: Ints
    """A fingerprint of the order in which the core's paths first come."""
    path_set: Ints
    """A fingerprint of the set of its paths."""


def describe_segments(calls: Calls, cuts: Ints) -> Segments:
    cuts = np.ascontiguousarray(cuts)
    count, known = len(cuts) - 1, len(calls.regions)
    # The outermost segments may hold set-up or output, if those share the marker.
    margin = min(max(count // 10, 1), (count - 1) // 2)
    inner = cuts[margin : len(cuts) - margin]
    presence = _presence(calls.path, inner, known)
    core, body = presence >= _CORE_PRESENCE * (len(inner) - 1), presence > 0
    return Segments(core, body, *_features(calls.path, calls.enter, calls.leave, cuts, core, body))


def closing_order(calls: Calls, cuts: Ints, segments: Segments) -> Ints:
    """A fingerprint of the order in which the core's paths come for the last time."""
    span = slice(cuts[0], cuts[-1])
    paths, times = calls.path[span][::-1].copy(), calls.enter[span]
    backwards = cuts[-1] - cuts[::-1]
    order: Ints = _features(paths, times, times, backwards, segments.core, segments.body)[4]
    return order


@kernel
def _presence(paths: NDArray[np.int32], cuts: Ints, known: int) -> Ints:
    presence, seen_in = np.zeros(known, np.int64), np.zeros(known, np.int64)
    for segment in range(1, len(cuts)):
        for at in range(cuts[segment - 1], cuts[segment]):
            path = paths[at]
            presence[path] += seen_in[path] != segment
            seen_in[path] = segment
    return presence


@kernel
def _features(
    paths: NDArray[np.int32], enters: Ints, leaves: Ints, cuts: Ints, core: Mask, body: Mask
) -> Ints:
    features = np.zeros((6, len(cuts) - 1), np.int64)
    seen_in = np.zeros(len(core), np.int64)
    for segment in range(len(cuts) - 1):
        core_paths = foreign_calls = leaf_calls = core_leaves = order = path_set = 0
        for at in range(cuts[segment], cuts[segment + 1]):
            path = paths[at]
            is_leaf = at + 1 == len(paths) or leaves[at] <= enters[at + 1]
            leaf_calls += is_leaf
            foreign_calls += not body[path]
            if seen_in[path] != segment + 1:
                seen_in[path] = segment + 1
                path_set += ((path + 1) * 0x9E3779B1 % 0x7FFFFFFF) ** 2 % 0x7FFFFFFF
                if core[path]:
                    core_paths += 1
                    core_leaves += is_leaf
                    order = order * 1000003 + path
        features[0, segment], features[1, segment] = core_paths, foreign_calls
        features[2, segment], features[3, segment] = leaf_calls, core_leaves
        features[4, segment], features[5, segment] = order, path_set
    return features
