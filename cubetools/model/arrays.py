"""Array types, and the grouped reductions that trees and profiles share."""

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


def reduce_by(labels: Ints, rows: Floats, combine: np.ufunc = np.add) -> tuple[Ints, Floats]:
    """The distinct labels in rising order, and for each its rows combined into one."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return distinct, combine.reduceat(rows[order], starts) if len(order) else rows
