"""The bytes of one metric: the rows that its `.index` lists, and where its `.data` has them."""

import io
import struct
from typing import Literal, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from pycubexr.parsers.data_parser import DATA_HEADER, ZDATA_HEADER
from pycubexr.parsers.index_parser import INDEX_HEADER

from cubetools.arrays import Ints
from cubetools.formats.cube import limits
from cubetools.formats.cube.archive import Archive
from cubetools.formats.cube.markup import are_distinct

Bytes = NDArray[np.uint8]

_FORMAT_AT = len(INDEX_HEADER) + 6
_SPARSE, _DENSE = b"\1", b"\3"
_TABLE_AT = len(ZDATA_HEADER) + 8
_ENTRY_BYTES = 24


class Index(NamedTuple):
    byte_order: Literal["<", ">"]
    rows: Ints


def read_index(archive: Archive, stem: str, cnodes: int) -> Index:
    # pycubexr's parser rejects dense and empty indices, which CubeW writes.
    name, data = f"{stem}.index", f"{stem}.data"
    if (name in archive.members) != (data in archive.members):
        raise archive.damaged(f"it has only one of {name} and {data}")
    if name not in archive.members:
        return Index("<", np.empty(0, np.int64))
    raw = archive.read(name, size=_FORMAT_AT + 4 * (cnodes + 3))
    is_little = raw.startswith(INDEX_HEADER + b"\1\0\0\0")
    if not is_little and not raw.startswith(INDEX_HEADER + b"\0\0\0\1"):
        raise archive.damaged(f"{name} is not an index")
    byte_order: Literal["<", ">"] = "<" if is_little else ">"
    if raw[_FORMAT_AT:] == _DENSE:
        return Index(byte_order, np.arange(cnodes))
    # CubeLib leaves out the count if there is no row.
    if raw[_FORMAT_AT:] == _SPARSE:
        return Index(byte_order, np.empty(0, np.int64))
    listed = raw[_FORMAT_AT + 1 :]
    if len(listed) != 4 + 4 * int.from_bytes(listed[:4], "little" if is_little else "big"):
        raise archive.damaged(f"{name} is not a whole index")
    rows = np.frombuffer(listed, f"{byte_order}u4")[1:].astype(np.int64)
    if rows.max(initial=0) >= cnodes or not are_distinct(rows):
        raise archive.damaged(f"{name} lists call paths that do not exist, or one twice")
    return Index(byte_order, rows)


class Data:
    """`count` rows of `row_bytes` each, stored plain or compressed one by one."""

    def __init__(self, archive: Archive, stem: str, index: Index, row_bytes: int) -> None:
        self._archive, self._name = archive, f"{stem}.data"
        self._count, self._row_bytes = len(index.rows), row_bytes
        self._packed: Ints | None = None
        if self._name not in archive.members:
            return
        self._member = archive.members[self._name]
        head = archive.read(self._name, size=_TABLE_AT)
        if head.startswith(DATA_HEADER):
            # Scalasca stores one row more than it lists.
            spare = self._member.size - len(DATA_HEADER) - self._count * row_bytes
            if spare not in (0, row_bytes):
                raise self._mismatch()
        elif head.startswith(ZDATA_HEADER) and len(head) == _TABLE_AT:
            (entries,) = struct.unpack_from(f"{index.byte_order}Q", head, len(ZDATA_HEADER))
            self._packed = self._packed_rows(entries, index.byte_order)
        else:
            raise archive.damaged(f"{self._name} holds no CUBE data")

    @property
    def is_compressed(self) -> bool:
        return self._packed is not None

    def fill(self, file: io.FileIO, positions: Ints, target: Bytes) -> None:
        """Reads the rows at these rising positions."""
        if self._packed is None:
            offsets = self._member.offset + len(DATA_HEADER) + positions * self._row_bytes
            self._gather(file, offsets, offsets + self._row_bytes, target.data)
            return
        offsets, sizes = self._packed[positions].T
        packed = np.empty(sizes.sum(), np.uint8).data
        self._gather(file, offsets, offsets + sizes, packed)
        stops = sizes.cumsum().tolist()
        rows = [
            self._inflate(packed[at:stop]) for at, stop in zip([0, *stops], stops, strict=False)
        ]
        target.data[:] = b"".join(rows)

    def _gather(self, file: io.FileIO, starts: Ints, stops: Ints, target: memoryview) -> None:
        """Ranges that touch are read at once."""
        breaks = ((starts[1:] != stops[:-1]).nonzero()[0] + 1).tolist()
        filled = 0
        for first, after in zip([0, *breaks], [*breaks, len(starts)], strict=True):
            size = int(stops[after - 1]) - file.seek(int(starts[first]))
            if file.readinto(target[filled : filled + size]) != size:
                raise self._mismatch()
            filled += size

    def _packed_rows(self, entries: int, byte_order: str) -> Ints:
        """Each row's offset in the file and its size. The table may list them in any order."""
        first = _TABLE_AT + _ENTRY_BYTES * entries
        room = self._member.size - first
        if room < 0 or not self._count <= entries <= self._count + limits.CALL_PATHS:
            raise self._mismatch()
        table = self._archive.read(self._name, _TABLE_AT, _ENTRY_BYTES * entries)
        listed = np.frombuffer(table, f"{byte_order}i8").reshape(-1, 3)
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

    def _inflate(self, packed: memoryview) -> bytes:
        if not packed:
            return bytes(self._row_bytes)
        inflater = isal_zlib.decompressobj()
        try:
            row = inflater.decompress(packed, self._row_bytes + 1)
        except isal_zlib.error as error:  # type: ignore[misc]
            raise self._archive.damaged(f"a row of {self._name} cannot be unpacked") from error
        if len(row) != self._row_bytes or not inflater.eof:
            raise self._mismatch()
        return row

    def _mismatch(self) -> Exception:
        return self._archive.damaged(f"{self._name} does not have the rows that its index lists")
