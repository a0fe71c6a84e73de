"""Overhead by depth, and which rows of a long depth table are worth a look."""

from collections.abc import Iterable

import numpy as np

from cubetools.arrays import Floats, Ints

BANDS = (5, 10, 20, 100)
_MOST_ROWS = 16
_FIRST_ROWS = 4


def overheads(cost_s: float, mean_s: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return cost_s / mean_s


def band_starts(depths: Ints, overhead: Floats) -> dict[str, int | None]:
    """For each percentage, the first depth whose overhead is above it."""
    above = {str(band): depths[overhead > band / 100] for band in BANDS}
    return {band: int(found[0]) if len(found) else None for band, found in above.items()}


def band_labels(depths: Ints, overhead: Floats) -> list[str]:
    """The highest band that starts at each depth, if any does."""
    starts = {depth: band for band, depth in band_starts(depths, overhead).items()}
    return [f"> {starts[depth]} %" if depth in starts else "" for depth in depths.tolist()]


def rows_to_show(count: int, notable: Iterable[int]) -> list[int]:
    """All rows of a short table; of a long one, its two ends and the notable ones."""
    if count <= _MOST_ROWS:
        return list(range(count))
    rows = {*range(_FIRST_ROWS), count - 1, *(row for row in notable if 0 <= row < count)}
    # A fold that hides a single row saves nothing.
    return sorted(rows | {row + 1 for row in rows if row + 2 in rows})
