"""Array types, and the grouped reduction that trees and profiles share."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]


def reduce_by(labels: Ints, rows: Floats, combine: np.ufunc = np.add) -> tuple[Ints, Floats]:
    """The distinct labels in rising order, and for each its rows combined into one."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return distinct, combine.reduceat(rows[order], starts) if len(order) else rows
