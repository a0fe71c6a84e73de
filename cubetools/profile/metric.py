"""A measured quantity, and the stored rows behind it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from cubetools.arrays import Floats, Ints, Mask

TICKS = "ticks"
IDLE_THREADS = "omp_idle_threads"
"""In Scalasca's summaries. The file counts it as `time` too; a `Profile` does not."""
VOID = "it is marked VOID, so it was not measured"
BLOCK_VALUES = 1 << 17
"""Few enough that a block is still in the cache when it is reduced."""
# A minimum or maximum is NaN where there was no visit, and these two pass over NaN.
_COMBINE: dict[str, np.ufunc] = {"sum": np.add, "min": np.fmin, "max": np.fmax}


class Rows(Protocol):
    """One metric's values as stored: a row for each call-tree node, a column for each location."""

    @property
    def nodes(self) -> Ints:
        """The nodes that have a row, in the order in which they are read fastest."""

    def scan(self, nodes: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
        """The stored rows of all or some nodes, in blocks, each valid until the next."""

    @property
    def read(self) -> Callable[[Ints], Floats]:
        """Gives some nodes' rows; the neutral value where none is stored."""


@dataclass(frozen=True)
class ChangedRows:
    stored: Rows
    change: Callable[[Ints, Floats], Floats]
    """Takes some nodes and their stored rows."""

    @property
    def nodes(self) -> Ints:
        return self.stored.nodes

    def scan(self, nodes: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
        return ((some, self.change(some, block)) for some, block in self.stored.scan(nodes))

    def read(self, nodes: Ints) -> Floats:
        # Where the change keeps few columns, a block's height would be too much for all of them.
        parts = list(in_blocks(nodes, self.stored.read(nodes[:0]).shape[1])) or [nodes]
        return np.concatenate([self.change(some, self.stored.read(some)) for some in parts])


@dataclass(frozen=True, eq=False)
class ComputedRows:
    is_present: Mask
    """By node, whether it has a row."""
    width: int
    read: Callable[[Ints], Floats]
    sums: Callable[[], Floats] | None = None
    """Gives the sum of every row, where there is a faster way than to read them."""

    @property
    def nodes(self) -> Ints:
        return np.flatnonzero(self.is_present)

    def scan(self, nodes: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
        present = self.nodes if nodes is None else nodes[self.is_present[nodes]]
        return ((some, self.read(some)) for some in in_blocks(present, self.width))


def in_blocks(nodes: Ints, width: int) -> Iterator[Ints]:
    height = max(1, BLOCK_VALUES // max(width, 1))
    return (nodes[start : start + height] for start in range(0, len(nodes), height))


class Formula(NamedTuple):
    """A derived metric's CubePL texts, each empty if the file has none."""

    type: str
    """`POSTDERIVED`, `PREDERIVED_INCLUSIVE` or `PREDERIVED_EXCLUSIVE`."""
    rowwise: bool
    expression: str
    init: str
    plus: str
    minus: str
    aggr: str


@dataclass(frozen=True)
class Metric:
    name: str
    title: str = ""
    unit: str = ""
    """`sec`, `occ`, `bytes`, a counter's own, or `ticks` for times that cannot be converted."""
    description: str = ""
    stored_inclusive: bool = False
    combines_by: Literal["sum", "min", "max", "formula"] = "sum"
    """A `formula`, such as a ratio, does not add up. `Profile.derive` takes it after summing."""
    omits_workers: bool = False
    """Whether inclusive values above a parallel region leave out its worker threads."""
    per_visit: bool = False
    """Whether it is the extreme of single visits, callees included, and so has just one form."""
    parent: str | None = None
    unreadable: str = ""
    """Why its values cannot be read, if they cannot."""
    formula: Formula | None = None
    locations_combine_by: Literal["sum", "min", "max"] | None = None
    """Where a derived metric has a way of its own."""

    @property
    def adds_up(self) -> bool:
        return self.combines_by == "sum" and self.locations_combine_by is None

    @property
    def is_postderived(self) -> bool:
        """Whether it is a formula of other metrics' sums."""
        return self.formula is not None and self.formula.type == "POSTDERIVED"

    @property
    def is_void(self) -> bool:
        return self.unreadable == VOID

    @property
    def combine(self) -> np.ufunc:
        return _COMBINE[self.combines_by]

    @property
    def combine_locations(self) -> np.ufunc:
        return _COMBINE[self.locations_combine_by or self.combines_by]

    @property
    def neutral(self) -> float:
        return 0.0 if self.combines_by == "sum" else np.nan


class SparseRows:
    """Rows in memory. Only the values that were given take room."""

    def __init__(
        self, metric: Metric, shape: tuple[int, int], columns: Sequence[tuple[Any, Any, Floats]]
    ) -> None:
        """`columns` holds one or as many locations, nodes, and values. A node may come twice."""
        self._metric, self._width = metric, shape[1]
        locations, nodes, values = zip((0, np.zeros(0, np.int32), []), *columns, strict=True)
        node = np.concatenate(nodes)
        order = np.argsort(node, kind="stable")
        each = (np.full(len(own), at, np.int32) for at, own in zip(locations, nodes, strict=True))
        self._location = np.concatenate(list(each))[order]
        self._value = np.concatenate(values)[order]
        self._count = np.bincount(node, minlength=shape[0])
        self._end = self._count.cumsum()

    @property
    def nodes(self) -> Ints:
        return np.flatnonzero(self._count)

    def scan(self, nodes: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
        present = self.nodes if nodes is None else nodes[self._count[nodes] > 0]
        return ((some, self.read(some)) for some in in_blocks(present, self._width))

    def read(self, nodes: Ints) -> Floats:
        counts = self._count[nodes]
        row = np.repeat(np.arange(len(nodes)), counts)
        at = np.arange(len(row)) + (self._end[nodes] - counts.cumsum())[row]
        block = np.full(len(nodes) * self._width, self._metric.neutral)
        self._metric.combine.at(block, row * self._width + self._location[at], self._value[at])
        return block.reshape(len(nodes), self._width)
