"""Array types, and the grouped reduction that trees and profiles share."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

_WIDE_ROW = 256


def combine_into(target: Floats, labels: Ints, rows: Floats, combine: np.ufunc = np.add) -> None:
    """Combines each row into the row of the C-contiguous `target` that its label names."""
    width = rows.shape[1]
    if width < _WIDE_ROW:
        cells = labels[:, None] * width + np.arange(width)
        combine.at(target.reshape(-1), cells.ravel(), rows.ravel())
        return
    for label, row in zip(labels.tolist(), rows, strict=True):
        combine(target[label], row, out=target[label])
