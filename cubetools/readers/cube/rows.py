"""Reads blocks of one metric's rows from its `.index` and `.data` members."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from pycubexr.classes.values import MAX_UINT64_DOUBLE
from pycubexr.parsers.data_parser import DATA_HEADER, ZDATA_HEADER
from pycubexr.parsers.index_parser import parse_index
from pycubexr.utils.exceptions import CorruptIndexError

from cubetools.model.arrays import Floats, Ints
from cubetools.model.metric import BLOCK_VALUES
from cubetools.readers.cube.archive import Archive
from cubetools.readers.cube.metrics import StoredMetric

_EMPTY_INDEX_BYTES = 22
_UNSET_EXTREME = 1e308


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
        self._member = f"{stored.stem}.data"
        byte_order, rows = self._index(len(node_of_row))
        self._dtype = stored.dtype.newbyteorder(byte_order)
        self._row_bytes = width * self._dtype.itemsize
        self._node_at = node_of_row[rows]
        self._position = np.full(len(node_of_row) + 1, -1)
        self._position[self._node_at] = np.arange(len(rows))
        self._packed = self._packed_rows(byte_order) if len(rows) else None

    @property
    def nodes(self) -> Ints:
        return self._node_at[self._node_at >= 0]

    def scan(self, nodes: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
        stored = np.flatnonzero(self._node_at >= 0) if nodes is None else self._position[nodes]
        positions = np.sort(stored[stored >= 0])
        height = max(1, BLOCK_VALUES // self._width)
        buffer = np.empty((min(height, len(positions)), self._width), self._dtype)
        with self._archive.path.open("rb", buffering=0) as file:
            for start in range(0, len(positions), height):
                chosen = positions[start : start + height]
                block = buffer[: len(chosen)]
                fill = self._fill_plain if self._packed is None else self._fill_packed
                fill(file, chosen, block.view(np.uint8))
                yield self._node_at[chosen], self._numbers(block)

    def read(self, nodes: Ints) -> Floats:
        matrix = np.full((len(nodes), self._width), self._stored.metric.neutral)
        order = np.argsort(nodes)
        for present, block in self.scan(nodes):
            matrix[order[np.searchsorted(nodes, present, sorter=order)]] = block
        return matrix

    def _index(self, row_count: int) -> tuple[Literal["<", ">"], Ints]:
        name, members = f"{self._stored.stem}.index", self._archive.members
        if (name in members) != (self._member in members):
            raise self._archive.damaged(f"it has only one of {name} and {self._member}")
        if name not in members or members[name].size == _EMPTY_INDEX_BYTES:
            return "<", np.empty(0, np.int64)
        try:
            index = parse_index(io.BufferedReader(io.BytesIO(self._archive.read(name))))
        except (AssertionError, CorruptIndexError, struct.error) as error:
            raise self._archive.damaged(f"{name} is not a whole index") from error
        rows = np.array(index.tree_indices, np.int64)
        if rows.min() < 0 or rows.max() >= row_count:
            raise self._archive.damaged(f"{name} lists call paths that do not exist")
        return index.endianness_format, rows

    def _packed_rows(self, byte_order: str) -> Ints | None:
        """For compressed data, each row's offset in the file and its size."""
        member = self._archive.members[self._member]
        head = self._archive.read(self._member, size=len(ZDATA_HEADER) + 8)
        if head.startswith(DATA_HEADER):
            # Scalasca stores one row more than it lists, so only too few is damage.
            if member.size < len(DATA_HEADER) + len(self._node_at) * self._row_bytes:
                raise self._cut_short()
            return None
        if not head.startswith(ZDATA_HEADER) or len(head) < len(ZDATA_HEADER) + 8:
            raise self._archive.damaged(f"{self._member} holds no CUBE data")
        (entries,) = struct.unpack_from(f"{byte_order}Q", head, len(ZDATA_HEADER))
        table = self._archive.read(self._member, len(head), 24 * entries)
        if len(table) < 24 * entries:
            raise self._cut_short()
        plain_at, packed_at, sizes = np.frombuffer(table, f"{byte_order}i8").reshape(-1, 3).T
        used = (sizes > 0) & (plain_at >= 0) & (plain_at < len(self._node_at) * self._row_bytes)
        starts = len(head) + len(table) + packed_at[used]
        if ((starts < 0) | (starts > member.size) | (sizes[used] > member.size - starts)).any():
            raise self._cut_short()
        packed = np.zeros((len(self._node_at), 2), np.int64)
        packed[plain_at[used] // self._row_bytes] = np.c_[member.offset + starts, sizes[used]]
        return packed

    def _fill_plain(self, file: BinaryIO, positions: Ints, target: NDArray[np.uint8]) -> None:
        first_byte = self._archive.members[self._member].offset + len(DATA_HEADER)
        breaks = (np.flatnonzero(np.diff(positions) != 1) + 1).tolist()
        for start, stop in zip([0, *breaks], [*breaks, len(positions)], strict=True):
            file.seek(first_byte + int(positions[start]) * self._row_bytes)
            run = target[start:stop]
            if file.readinto(run.data) != run.size:  # type: ignore[attr-defined]
                raise self._cut_short()

    def _fill_packed(self, file: BinaryIO, positions: Ints, target: NDArray[np.uint8]) -> None:
        assert self._packed is not None
        rows = []
        for offset, size in self._packed[positions].tolist():
            file.seek(offset)
            rows.append(self._inflate(file.read(size)) if size else bytes(self._row_bytes))
        target[:] = np.frombuffer(b"".join(rows), np.uint8).reshape(target.shape)

    def _inflate(self, packed: bytes) -> bytes:
        inflater = zlib.decompressobj()
        try:
            row = inflater.decompress(packed, self._row_bytes + 1)
        except zlib.error as error:
            raise self._archive.damaged(f"a row of {self._member} cannot be unpacked") from error
        if len(row) != self._row_bytes or not inflater.eof:
            raise self._archive.damaged(f"a row of {self._member} has the wrong length")
        return row

    def _numbers(self, block: NDArray[Any]) -> Floats:
        if self._stored.is_tuple:
            block = block[self._field]
        elif block.dtype.kind == "u" and block.itemsize == 8:
            # A counter that ran backwards wraps around; CubeLib shows such readings as 0.
            block[block > MAX_UINT64_DOUBLE] = 0
        numbers = block.astype(np.float64, copy=False)
        if self._stored.metric.combines_by != "sum":
            numbers[(numbers == 0) | (np.abs(numbers) > _UNSET_EXTREME)] = np.nan
        return numbers

    def _cut_short(self) -> Exception:
        return self._archive.damaged(f"{self._member} has fewer values than its index lists")
