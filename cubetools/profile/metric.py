"""A measured quantity, and the stored rows behind it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from cubetools.arrays import Floats, Ints, Mask
from cubetools.units import Unit

TICKS = "ticks"
IDLE_THREADS = "omp_idle_threads"
"""In Scalasca's summaries. The file counts it as `time` too; a `Profile` does not."""
VOID = "it is marked VOID, so it was not measured"
BLOCK_VALUES = 1 << 17
"""Few enough that a block is still in the cache when it is reduced."""
# A minimum or maximum is NaN where there was no visit, and these two pass over NaN.
_COMBINE: dict[str, np.ufunc] = {"sum": np.add, "min": np.fmin, "max": np.fmax}
_UNITS = {"sec": Unit.SECONDS, "bytes": Unit.BYTES, "occ": Unit.COUNT, "#": Unit.COUNT}
_UNITS |= {"fraction": Unit.FRACTION, "Hz": Unit.HERTZ, "bytes/sec": Unit.BANDWIDTH}


@dataclass(frozen=True, eq=False)
class Rows:
    """One metric's values as stored: a row for each call-tree node, a column for each location."""

    is_present: Mask
    """By node, whether it has a row."""
    width: int
    read: Callable[[Ints], Floats]
    """Gives a new array with the rows of some distinct nodes, neutral where none is stored."""
    sums: Callable[[], Floats] | None = None
    """Gives the sum of every row, where there is a faster way than to read them."""
    position: Ints | None = None
    """By node, where a file has its row. They are read fastest in that order."""

    def in_order(self, nodes: Ints | None = None) -> Ints:
        """Those of all or some nodes that have a row."""
        nodes = self.is_present.nonzero()[0] if nodes is None else nodes[self.is_present[nodes]]
        return nodes if self.position is None else nodes[self.position[nodes].argsort()]

    def scan(self, nodes: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
        """The stored rows of all or some nodes, in blocks."""
        return ((some, self.read(some)) for some in in_blocks(self.in_order(nodes), self.width))

    def only(self, columns: Ints) -> "Rows":
        def read(nodes: Ints) -> Floats:
            # A block of few columns is too high to read with all of them.
            parts = in_blocks(nodes, self.width) or [nodes]
            return np.concatenate([self.read(some).take(columns, axis=1) for some in parts])

        return Rows(self.is_present, len(columns), read, position=self.position)


def in_blocks(nodes: Ints, width: int) -> list[Ints]:
    height = max(1, BLOCK_VALUES // max(width, 1))
    return [nodes[start : start + height] for start in range(0, len(nodes), height)]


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


def unit_of(metric: Metric) -> Unit:
    """How its values are shown."""
    return _UNITS.get(metric.unit, Unit.NUMBER)


def sparse_rows(
    metric: Metric, shape: tuple[int, int], columns: Sequence[tuple[Any, Any, Floats]]
) -> Rows:
    """Rows in memory, where only the values that were given take room.

    `columns` holds one or as many locations, nodes, and values. A node may come twice.
    """
    locations, nodes, values = zip((0, np.zeros(0, np.int32), []), *columns, strict=True)
    node = np.concatenate(nodes)
    order, count = np.argsort(node, kind="stable"), np.bincount(node, minlength=shape[0])
    each = (np.full(len(own), at, np.int32) for at, own in zip(locations, nodes, strict=True))
    location, value = np.concatenate(list(each))[order], np.concatenate(values)[order]
    end, width = count.cumsum(), shape[1]

    def read(some: Ints) -> Floats:
        row = np.repeat(np.arange(len(some)), count[some])
        at = np.arange(len(row)) + (end[some] - count[some].cumsum())[row]
        block = np.full(len(some) * width, metric.neutral)
        metric.combine.at(block, row * width + location[at], value[at])
        return block.reshape(len(some), width)

    return Rows(count > 0, width, read)
