"""A measured quantity, and the stored rows behind it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from cubetools.model.arrays import Floats, Ints

TICKS = "ticks"
BLOCK_VALUES = 1 << 17
"""Few enough that a block is still in the cache when it is reduced."""


class Rows(Protocol):
    """One metric's values as stored: a row for each call-tree node, a column for each location."""

    def scan(self, nodes: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
        """The stored rows of all or some nodes, in blocks, each valid until the next."""

    def read(self, nodes: Ints) -> Floats:
        """These nodes' rows; the neutral value where none is stored."""


@dataclass(frozen=True)
class Metric:
    name: str
    title: str = ""
    unit: str = ""
    """`sec`, `occ`, `bytes`, a counter's own, or `ticks` for times that cannot be converted."""
    description: str = ""
    stored_inclusive: bool = False
    combines_by: Literal["sum", "min", "max"] = "sum"
    omits_workers: bool = False
    """Whether inclusive values above a parallel region leave out its worker threads."""
    parent: str | None = None
    unreadable: str = ""
    """Why its values cannot be read, if they cannot."""

    @property
    def combine(self) -> np.ufunc:
        # A minimum or maximum is NaN where there was no visit, and these two pass over NaN.
        ufuncs: dict[str, np.ufunc] = {"sum": np.add, "min": np.fmin, "max": np.fmax}
        return ufuncs[self.combines_by]

    @property
    def neutral(self) -> float:
        return 0.0 if self.combines_by == "sum" else np.nan
