"""One metric's values: the rows that its `.index` lists, from where its `.data` has them."""

import os
import sys
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from pycubexr.parsers.data_parser import DATA_HEADER, ZDATA_HEADER
from pycubexr.parsers.index_parser import INDEX_HEADER
from pycubexr.utils.metric_formats import METRIC_FORMATS

from cubetools.arrays import Floats, Ints
from cubetools.formats.cube import limits
from cubetools.formats.cube.archive import Archive
from cubetools.formats.cube.markup import are_distinct
from cubetools.formats.cube.metrics import TUPLE, StoredMetric
from cubetools.formats.cube.program import Program
from cubetools.formats.faults import damaged
from cubetools.profile.metric import BLOCK_VALUES, Rows

ByteOrder = Literal["little", "big"]

_FORMAT_AT = len(INDEX_HEADER) + 6
_SPARSE, _DENSE = b"\1", b"\3"
_TABLE_AT = len(ZDATA_HEADER) + 8
_ENTRY_BYTES = 24
_PAGE_BYTES = 8192
"""Reading this much more costs less than reading twice."""
_UNSET_EXTREME = 1e308
_UNSET_VISIT_S = 1e8
"""Score-P's shortest visit starts at 2⁶⁴ ticks, and stays there on nodes that it makes up."""


def _read_index(archive: Archive, stem: str, cnodes: int) -> tuple[ByteOrder, Ints]:
    # pycubexr's parser rejects dense and empty indices, which CubeW writes.
    name, data = f"{stem}.index", f"{stem}.data"
    if (name in archive.members) != (data in archive.members):
        raise damaged(archive.path, f"it has only one of {name} and {data}")
    if name not in archive.members:
        return "little", np.arange(0)
    raw = archive.read(name, size=_FORMAT_AT + 4 * (cnodes + 3))
    order: ByteOrder = "little" if raw.startswith(INDEX_HEADER + b"\1") else "big"
    if not raw.startswith(INDEX_HEADER + (1).to_bytes(4, order)):
        raise damaged(archive.path, f"{name} is not an index")
    # CubeLib leaves out the count of a sparse index that has no row.
    if raw[_FORMAT_AT:] in (_DENSE, _SPARSE):
        return order, np.arange(cnodes if raw.endswith(_DENSE) else 0)
    listed = raw[_FORMAT_AT + 1 :]
    if len(listed) != 4 + 4 * int.from_bytes(listed[:4], order):
        raise damaged(archive.path, f"{name} is not a whole index")
    rows = np.frombuffer(listed, np.dtype("u4").newbyteorder(order))[1:].astype(np.int64)
    if rows.max(initial=0) >= cnodes or not are_distinct(rows):
        raise damaged(archive.path, f"{name} lists call paths that do not exist, or one twice")
    return order, rows


class MetricFile:
    """Its rows are stored plain, or compressed one by one. `field` is what is read of a tuple."""

    def __init__(
        self, archive: Archive, stored: StoredMetric, program: Program, width: int, field: str
    ) -> None:
        self._archive, self._stored, self._name = archive, stored, f"{stored.stem}.data"
        node_of_row = program.by_family if stored.metric.stored_inclusive else program.depth_first
        byte_order, listed = _read_index(archive, stored.stem, len(node_of_row))
        self._count, self._width, self._field = len(listed), width, field
        # By node, or -1. The spare entry takes the rows of nodes that the normal form lacks.
        self._position = np.full(len(program.tree) + 1, -1)
        self._position[node_of_row[listed]] = np.arange(len(listed))
        # A counter that ran backwards is stored as a huge unsigned number.
        declared = METRIC_FORMATS[stored.data_type]
        self._is_unsigned = declared is np.uint64
        dtype: np.dtype[Any] = np.dtype(np.int64 if self._is_unsigned else declared)
        # NumPy's fastest loops want its own native types, not equal ones made by `newbyteorder`.
        self._dtype = dtype if byte_order == sys.byteorder else dtype.newbyteorder()
        self._row_bytes = self._width * dtype.itemsize
        self._packed: Ints | None = None
        if self._name not in archive.members:
            return
        self._member, head = archive.members[self._name], archive.read(self._name, size=_TABLE_AT)
        if head.startswith(ZDATA_HEADER) and len(head) == _TABLE_AT:
            self._packed = self._packed_rows(int.from_bytes(head[-8:], byte_order), byte_order)
        elif not head.startswith(DATA_HEADER):
            raise damaged(archive.path, f"{self._name} holds no CUBE data")
        # Scalasca stores one row more than it lists.
        elif (self._member.size - len(DATA_HEADER)) / self._row_bytes - self._count not in (0, 1):
            raise self._mismatch()

    def rows(self) -> Rows:
        return Rows(self._position[:-1] >= 0, self._width, self._read, position=self._position)

    def _read(self, nodes: Ints) -> Floats:
        positions = self._position[nodes]
        if len(positions) and positions[0] >= 0 and (positions[1:] > positions[:-1]).all():
            return self._rows_at(positions)
        block = np.full((len(positions), self._width), self._stored.metric.neutral)
        if len(rising := positions.argsort()[np.count_nonzero(positions < 0) :]):
            block[rising] = self._rows_at(positions[rising])
        return block

    def _rows_at(self, rising: Ints) -> Floats:
        is_small = self._count * self._width <= BLOCK_VALUES
        return self._all_rows[rising] if is_small else self._from_file(rising)

    @cached_property
    def _all_rows(self) -> Floats:
        return self._from_file(np.arange(self._count))

    def _plain(self, positions: Ints) -> NDArray[Any]:
        """Rows that lie close together are read at once, up to a block of them."""
        rows = np.empty((len(positions), self._width), self._dtype)
        breaks = []
        if positions[-1] - positions[0] >= len(positions):
            is_far = np.diff(positions) > 1 + _PAGE_BYTES // self._row_bytes
            is_next_block = np.diff(positions * self._width // BLOCK_VALUES) > 0
            breaks = (np.flatnonzero(is_far | is_next_block) + 1).tolist()
        with self._archive.open() as file:
            for start, stop in pairwise([0, *breaks, len(rows)]):
                first = positions.item(start)
                height = positions.item(stop - 1) + 1 - first
                span, has_gaps = rows[start:stop], height > stop - start
                if has_gaps:
                    span = np.empty((height, self._width), self._dtype)
                file.seek(self._member.offset + len(DATA_HEADER) + first * self._row_bytes)
                if file.readinto(span.data) != span.nbytes:
                    raise self._mismatch()
                if has_gaps:
                    rows[start:stop] = span[positions[start:stop] - first]
        return rows

    def _inflated(self, places: Ints) -> NDArray[Any]:
        with self._archive.open() as file:
            packed = (os.pread(file.fileno(), size, at) for at, size in places.tolist())
            rows = bytearray().join(map(self._inflate, packed))
        return np.frombuffer(rows, self._dtype).reshape(-1, self._width)

    def _from_file(self, positions: Ints) -> Floats:
        stored, packed = self._stored, self._packed
        block = self._plain(positions) if packed is None else self._inflated(packed[positions])
        block = block[self._field] if stored.data_type == TUPLE else block
        numbers = np.ascontiguousarray(block, np.float64)
        # CubeLib, too, shows as 0 what a counter that ran backwards left.
        if self._is_unsigned and block.min() < 0:
            if stored.metric.name == "visits":
                raise damaged(self._archive.path, "it has negative numbers of visits")
            np.maximum(numbers, 0, out=numbers)
        if stored.metric.combines_by != "sum":
            unset = _UNSET_VISIT_S if stored.metric.per_visit else _UNSET_EXTREME
            numbers[(numbers == 0) | (np.abs(numbers) > unset)] = np.nan
        return numbers

    def _packed_rows(self, entries: int, byte_order: ByteOrder) -> Ints:
        """Each row's offset in the file and its size. The table may list them in any order."""
        first = _TABLE_AT + _ENTRY_BYTES * entries
        room = self._member.size - first
        if room < 0 or not self._count <= entries <= self._count + limits.CALL_PATHS:
            raise self._mismatch()
        table = self._archive.read(self._name, _TABLE_AT, _ENTRY_BYTES * entries)
        listed = np.frombuffer(table, np.dtype("i8").newbyteorder(byte_order)).reshape(-1, 3)
        plain_at, packed_at, sizes = listed[listed[:, 2] != 0].T
        row, misfit = np.divmod(plain_at, self._row_bytes)
        is_sound = (misfit == 0) & (row >= 0) & (row <= self._count) & (sizes > 0)
        is_sound &= (packed_at >= 0) & (sizes <= room) & (packed_at <= room - sizes)
        # Zlib never makes a row much longer.
        is_sound &= sizes <= 2 * self._row_bytes + 1024
        order = np.argsort(packed_at)
        overlap = (packed_at + sizes)[order[:-1]] > packed_at[order[1:]]
        if not is_sound.all() or overlap.any() or not are_distinct(row):
            raise self._mismatch()
        packed = np.zeros((self._count + 1, 2), np.int64)
        packed[row] = np.c_[self._member.offset + first + packed_at, sizes]
        # A row may be left out as all zero, but then no bytes are left over.
        if not packed[:-1, 1].all() and sizes.sum() < room:
            raise self._mismatch()
        return packed

    def _inflate(self, packed: bytes) -> bytes:
        if not packed:
            return bytes(self._row_bytes)
        inflater = isal_zlib.decompressobj()
        try:
            row = inflater.decompress(packed, self._row_bytes + 1)
        except isal_zlib.error as error:  # type: ignore[misc]
            raise damaged(
                self._archive.path, f"a row of {self._name} cannot be unpacked"
            ) from error
        if len(row) != self._row_bytes or not inflater.eof:
            raise self._mismatch()
        return row

    def _mismatch(self) -> Exception:
        return damaged(
            self._archive.path, f"{self._name} does not have the rows that its index lists"
        )
