"""What the stretches between a marker's calls have in common."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.analysis.phases.by_calls.calls import Calls
from cubetools.arrays import Ints, Mask
from cubetools.runtime.kernels import kernel

_CORE_PRESENCE = 0.8


class Segments(NamedTuple):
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
    presence = np.zeros(known, np.int64)
    _count_presence(calls.path, inner, presence, np.zeros(known, np.int64))
    core, body = presence >= _CORE_PRESENCE * (len(inner) - 1), presence > 0
    return _segments(calls.path, calls.enter, calls.leave, cuts, core, body)


def closing_order(calls: Calls, cuts: Ints, segments: Segments) -> Ints:
    """A fingerprint of the order in which the core's paths come for the last time."""
    span = slice(cuts[0], cuts[-1])
    paths, times = calls.path[span][::-1].copy(), calls.enter[span]
    backwards = cuts[-1] - cuts[::-1]
    return _segments(paths, times, times, backwards, segments.core, segments.body).order


def _segments(
    paths: NDArray[np.int32], enters: Ints, leaves: Ints, cuts: Ints, core: Mask, body: Mask
) -> Segments:
    counts, fingerprints = (
        np.empty((4, len(cuts) - 1), np.int32),
        np.empty((2, len(cuts) - 1), np.int64),
    )
    segments = Segments(core, body, *counts, *fingerprints)
    _fill(segments, paths, enters, leaves, cuts, np.zeros(len(core), np.int64))
    return segments


@kernel
def _count_presence(paths: NDArray[np.int32], cuts: Ints, presence: Ints, seen_in: Ints) -> None:
    for segment in range(1, len(cuts)):
        for at in range(cuts[segment - 1], cuts[segment]):
            path = paths[at]
            presence[path] += seen_in[path] != segment
            seen_in[path] = segment


@kernel
def _fill(
    segments: Segments,
    paths: NDArray[np.int32],
    enters: Ints,
    leaves: Ints,
    cuts: Ints,
    seen_in: Ints,
) -> None:
    core, body = segments.core, segments.body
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
        segments.core_paths[segment], segments.foreign_calls[segment] = core_paths, foreign_calls
        segments.leaves[segment], segments.core_leaves[segment] = leaf_calls, core_leaves
        segments.order[segment], segments.path_set[segment] = order, path_set
