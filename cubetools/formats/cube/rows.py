"""One metric's values, as blocks of rows of numbers."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Floats, Ints
from cubetools.formats.cube.archive import Archive
from cubetools.formats.cube.members import Data, read_index
from cubetools.formats.cube.metrics import StoredMetric
from cubetools.profile.metric import BLOCK_VALUES

_PAGE_BYTES = 8192
"""Reading this much more costs less than reading twice."""
_UNSET_EXTREME = 1e308
_UNSET_VISIT_S = 1e8
"""Score-P's shortest visit starts at 2⁶⁴ ticks, and stays there on nodes that it makes up."""


class MetricRows:
    """`node_of_row` gives the normal form's node for each row number, or -1 if it has none."""

    def __init__(
        self,
        archive: Archive,
        stored: StoredMetric,
        node_of_row: Ints,
        width: int,
        field: str = "sum",
    ) -> None:
        self._archive, self._stored, self._width, self._field = archive, stored, width, field
        self._cnodes = len(node_of_row)
        index = read_index(archive, stored.stem, self._cnodes)
        # NumPy's fastest loops want its own native types, not equal ones made by `newbyteorder`.
        is_native = (index.byte_order == "<") == np.little_endian
        self._dtype = stored.dtype if is_native else stored.dtype.newbyteorder()
        self._data = Data(archive, stored.stem, index, width * self._dtype.itemsize)
        self._node_at = node_of_row[index.rows]

    @cached_property
    def nodes(self) -> Ints:
        return self._node_at[self._positions]

    @property
    def has_every_row(self) -> bool:
        return len(self._node_at) == self._cnodes

    def scan(self, nodes: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
        if nodes is None:
            positions = self._positions
        else:
            stored = self._position_of[nodes]
            positions = np.sort(stored[stored >= 0])
        if not len(positions):
            return
        if len(self._node_at) * self._width <= BLOCK_VALUES:
            yield self._node_at[positions], self._only_block[positions]
            return
        covering = self._whole_pages(positions)
        is_wanted = np.zeros(len(covering), bool)
        is_wanted[covering.searchsorted(positions)] = True
        for part, block in self._blocks(covering):
            if (keep := is_wanted[part]).all():
                yield self._node_at[covering[part]], block
            elif keep.any():
                yield self._node_at[covering[part][keep]], block[keep]

    def read(self, nodes: Ints) -> Floats:
        matrix = np.full((len(nodes), self._width), self._stored.metric.neutral)
        order = np.argsort(nodes)
        for present, block in self.scan(nodes):
            matrix[order[np.searchsorted(nodes, present, sorter=order)]] = block
        return matrix

    @cached_property
    def _positions(self) -> Ints:
        return (self._node_at >= 0).nonzero()[0]

    @cached_property
    def _position_of(self) -> Ints:
        position = np.full(self._cnodes + 1, -1)
        position[self._node_at] = np.arange(len(self._node_at))
        return position

    @cached_property
    def _only_block(self) -> Floats:
        ((_, block),) = self._blocks(np.arange(len(self._node_at)))
        return block

    def _whole_pages(self, positions: Ints) -> Ints:
        page = _PAGE_BYTES // (self._width * self._dtype.itemsize)
        if page < 2 or self._data.is_compressed:
            return positions
        pages = positions // page
        firsts = page * pages[np.diff(pages, prepend=-1) > 0]
        covering = (firsts[:, None] + np.arange(page)).ravel()
        return covering[covering < len(self._node_at)]

    def _blocks(self, positions: Ints) -> Iterator[tuple[slice, Floats]]:
        height = max(1, BLOCK_VALUES // self._width)
        buffer = np.empty((min(height, len(positions)), self._width), self._dtype)
        with self._archive.open() as file:
            for start in range(0, len(positions), height):
                part = slice(start, start + height)
                block = buffer[: len(positions) - start]
                self._data.fill(file, positions[part], block.reshape(-1).view(np.uint8))
                yield part, self._numbers(block)

    def _numbers(self, block: NDArray[Any]) -> Floats:
        stored = self._stored
        numbers = (block[self._field] if stored.is_tuple else block).astype(np.float64, copy=False)
        # CubeLib, too, shows as 0 what a counter that ran backwards left.
        if stored.is_unsigned and block.min() < 0:
            if stored.metric.name == "visits":
                raise self._archive.damaged("it has negative numbers of visits")
            np.maximum(numbers, 0, out=numbers)
        if stored.metric.combines_by != "sum":
            unset = _UNSET_VISIT_S if stored.metric.per_visit else _UNSET_EXTREME
            numbers[(numbers == 0) | (np.abs(numbers) > unset)] = np.nan
        return numbers
