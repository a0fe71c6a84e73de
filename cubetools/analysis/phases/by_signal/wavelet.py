"""Tells high-frequency computing from low-frequency set-up and output."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases.by_signal.morphology import closing, opening
from cubetools.analysis.phases.by_signal.period import as_signal
from cubetools.analysis.phases.statistics import robust_sigma
from cubetools.arrays import Range, runs

_LEVELS = 12
# In coefficients, so that both scale with the level.
_WIDEST_GAP = 6
_SHORTEST_REGION = 16
_SHARE_OF_STRONG = 0.2
_ABOVE_NOISE = 3.5


def high_frequency_regions(signal: ArrayLike) -> list[Range]:
    """Where the signal keeps changing, at the wavelet level that shows the most of it."""
    return max(regions_by_level(signal), key=_mean_length, default=[])


def regions_by_level(signal: ArrayLike) -> Iterator[list[Range]]:
    """For each Haar level from the finest, the regions whose large details lie close together."""
    import pywt

    smooth = as_signal(signal)
    length = len(smooth)
    noise = None
    for level in range(1, _LEVELS + 1):
        if len(smooth) < 2 * _SHORTEST_REGION:
            return
        smooth, detail = pywt.dwt(smooth, "haar")
        size = np.abs(detail)
        if noise is None:
            # White noise is equally strong on all levels. On the finest, little else is.
            noise = robust_sigma(detail)
        large = size > max(_SHARE_OF_STRONG * np.quantile(size, 0.99), _ABOVE_NOISE * noise, 1e-12)
        solid = opening(closing(large, _WIDEST_GAP), _SHORTEST_REGION)
        yield [(start << level, min(end << level, length)) for start, end in runs(solid)]


def _mean_length(regions: list[Range]) -> float:
    # Too fine a level shatters a region, and too coarse a one loses it.
    return sum(end - start for start, end in regions) / max(len(regions), 1)
