"""Mathematical morphology: turns scattered marks into a few solid regions.

Importing `scipy.ndimage` for this would add a quarter to an ordinary run's time.
"""

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases.by_signal.period import as_signal
from cubetools.arrays import Mask, Range, runs

DIAMETER = 1 / 1000
"""The share of a run below which a perturbation, or a gap between two, does not count."""


def closing(signal: ArrayLike, diameter: int) -> Mask:
    """Where the signal is not zero, with the gaps shorter than `diameter` samples filled."""
    marked: Mask = as_signal(signal) != 0
    for start, end in runs(~marked):
        if end - start < diameter and start > 0 and end < len(marked):
            marked[start:end] = True
    return marked


def opening(signal: ArrayLike, diameter: int) -> Mask:
    """Where the signal is not zero, less the stretches shorter than `diameter` samples."""
    marked: Mask = as_signal(signal) != 0
    for start, end in runs(marked):
        if end - start < diameter:
            marked[start:end] = False
    return marked


def perturbed_regions(signal: ArrayLike, diameter: int | None = None) -> list[Range]:
    """The regions in which a signal such as "locations flushing" is dense: closing, then opening.

    The diameter is a thousandth of the signal unless given.
    """
    if diameter is None:
        diameter = round(DIAMETER * np.size(signal))
    return runs(opening(closing(signal, diameter), diameter))
