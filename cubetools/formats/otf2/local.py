"""A location's own definitions: how its ids and its clock map to the global ones.

The `otf2` package hands these out one Python call for each entry, which for thousands of
locations takes longer than all of their events.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from cubetools.arrays import Ints
from cubetools.formats.otf2.decoder import SLACK, read_numbers
from cubetools.formats.otf2.definitions import Ids
from cubetools.formats.otf2.layout import (
    CLOCK_OFFSET,
    INDEX_BITS,
    MAPPING_TABLE,
    ByteOrder,
    IdTable,
    Stored,
    id_table,
    look_up,
    number_at,
)

_MAPPED = {
    0: "strings",
    3: "regions",
    5: "metrics",
    6: "communicators",
    7: "parameters",
    10: "contexts",
}
_DENSE = 0


def clock_offsets(definitions: Iterable[Stored]) -> Ints:
    """Rows of a local time and the offset at it. Raises IndexError on a damaged record."""
    rows: list[tuple[int, int]] = []
    for type, body, order in definitions:
        if type == CLOCK_OFFSET:
            time = int.from_bytes(body[:8], order, signed=True)
            offset = number_at(body, 8, order)[0]
            if rows and time <= rows[-1][0]:
                raise IndexError("clock offsets are out of order")
            rows.append((time, offset - 2**64 if offset >= 2**63 else offset))
    return np.array(rows, np.int64).reshape(-1, 2)


class IdMapper:
    """Composes mapping tables with the global ids. Many locations share a table."""

    def __init__(self, ids: Ids) -> None:
        self._ids = ids
        self._used = {type for type, name in _MAPPED.items() if len(getattr(ids, name))}
        self._table = lru_cache(maxsize=16)(self._compose)

    def local_ids(self, definitions: Iterable[Stored]) -> Ids:
        """Raises IndexError on a damaged record."""
        tables: dict[str, Any] = {
            _MAPPED[body[0]]: self._table(body, order)
            for type, body, order in definitions
            if type == MAPPING_TABLE and body[0] in self._used
        }
        return self._ids._replace(**tables) if tables else self._ids

    def _compose(self, body: bytes, order: ByteOrder) -> IdTable:
        known: IdTable = getattr(self._ids, _MAPPED[body[0]])
        count, position = number_at(body, 1, order)
        dense = body[position] == _DENSE
        if not 0 <= count <= len(body):
            raise IndexError("a mapping table is longer than its record")
        numbers = np.empty(count if dense else 2 * count, np.int64)
        padded = np.frombuffer(bytearray(body) + bytes(SLACK), np.uint8)
        if not read_numbers(padded, position + 1, len(body), order == "big", numbers):
            raise IndexError("a mapping table is longer than its record")
        local, mapped = (np.arange(count), numbers) if dense else (numbers[::2], numbers[1::2])
        if local.view(np.uint64).max(initial=0) >= 2**32:
            raise IndexError("a mapping table has an id that is too large")
        # An id that the table leaves out is global already.
        if dense:
            found = look_up(known, mapped)
            rest = known[known.searchsorted(count << INDEX_BITS) :]
            return np.concatenate([(local << INDEX_BITS | found)[found >= 0], rest])
        unmapped = known >> INDEX_BITS
        return id_table(np.r_[local, unmapped], look_up(known, np.r_[mapped, unmapped]))
