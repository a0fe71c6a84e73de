"""The solid regions of a signal: by mathematical morphology, and by the wavelet transform.

Importing `scipy.ndimage` for the first would add a quarter to an ordinary run's time.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases import thresholds
from cubetools.analysis.phases.by_signal.period import as_signal
from cubetools.arrays import Floats, Mask, Range, runs

_MAD_TO_SIGMA = 1.4826


def noise_limit(deviations: Floats) -> float:
    """How far from zero noise can take a value, if most of these are noise."""
    return float(thresholds.ABOVE_NOISE * _MAD_TO_SIGMA * np.median(np.abs(deviations)))


def closing(signal: ArrayLike, diameter: int) -> Mask:
    """Where the signal is not zero, with the gaps shorter than `diameter` samples filled."""
    marked: Mask = as_signal(signal) != 0
    for (_, start), (end, _) in pairwise(runs(marked)):
        marked[start:end] = end - start < diameter
    return marked


def opening(signal: ArrayLike, diameter: int) -> Mask:
    """Where the signal is not zero, less the stretches shorter than `diameter` samples."""
    marked: Mask = as_signal(signal) != 0
    for start, end in runs(marked):
        marked[start:end] = end - start >= diameter
    return marked


def perturbed_regions(signal: ArrayLike, diameter: int | None = None) -> list[Range]:
    """The regions in which a signal such as "locations flushing" is dense: closing, then opening.

    The diameter is a thousandth of the signal unless given.
    """
    if diameter is None:
        diameter = round(thresholds.DIAMETER * np.size(signal))
    return runs(opening(closing(signal, diameter), diameter))


def high_frequency_regions(signal: ArrayLike) -> list[Range]:
    """Where the signal keeps changing. Too fine a level shatters that, and too coarse loses it."""
    levels = filter(None, regions_by_level(signal))
    return max(levels, key=lambda regions: float(np.diff(regions).mean()), default=[])


def regions_by_level(signal: ArrayLike) -> Iterator[list[Range]]:
    """For each Haar level from the finest, the regions whose large details lie close together."""
    import pywt

    smooth, level, noise = as_signal(signal), 0, 0.0
    while len(smooth) >= 2 * thresholds.SHORTEST_REGION:
        (smooth, detail), level = pywt.dwt(smooth, "haar"), level + 1
        size = np.abs(detail)
        # White noise is equally strong on all levels. On the finest, little else is.
        noise = noise or max(noise_limit(detail), 1e-12)
        strong = thresholds.STRONG_DETAIL * np.quantile(size, 1 - thresholds.OUTLIERS / 2)
        joined = closing(size > max(strong, noise), thresholds.WIDEST_GAP)
        solid = runs(opening(joined, thresholds.SHORTEST_REGION))
        yield [(start << level, min(end << level, np.size(signal))) for start, end in solid]
