"""CSV, spelled a column at a time.

Arrow's writer would quote every text and heading, and drop the point from a whole float, which
changes the types that readers infer.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from cubetools.escapes import csv_cell
from cubetools.formats.export.columns import ByLocation, Columns

_ROWS_AT_ONCE = 2_000
_BYTES_AT_ONCE = 1 << 20


def write_table(file: BinaryIO, columns: Columns) -> None:
    file.write(_heading(columns))
    for start in range(0, len(columns["id"]), _ROWS_AT_ONCE):
        some = (values[start : start + _ROWS_AT_ONCE] for values in columns.values())
        file.write(b"\n".join(_rows(some)) + b"\n")


def write_by_location(file: BinaryIO, table: ByLocation) -> None:
    """Each call path and location is spelled once, however many rows it stands in."""
    file.write(_heading([*table.nodes, *table.locations, "metric", "exclusive"])[:-1])
    nodes = np.array([b"\n%b," % row for row in _rows(table.nodes.values())], object)
    locations = np.array([b"%b," % row for row in _rows(table.locations.values())], object)
    most_rows = 1 + _BYTES_AT_ONCE // max(64, *map(len, nodes))
    for block in table.blocks:
        metric = f"{csv_cell(block.metric)},".encode()
        for start in range(0, len(block.exclusive), most_rows):
            some = slice(start, start + most_rows)
            values = _cells(block.exclusive[some])
            pieces = [metric] * (4 * len(values))
            pieces[0::4] = nodes[block.nodes[some]].tolist()
            pieces[1::4] = locations[block.locations[some]].tolist()
            pieces[3::4] = values
            file.write(b"".join(pieces))
    file.write(b"\n")


def _heading(names: Iterable[str]) -> bytes:
    return f"{','.join(map(csv_cell, names))}\n".encode()


def _rows(columns: Iterable[NDArray[Any]]) -> Iterable[bytes]:
    return map(b",".join, zip(*map(_cells, columns), strict=True))


def _cells(values: NDArray[Any]) -> list[bytes]:
    if values.dtype.kind in "Ob":
        return list(map(cache(lambda value: csv_cell(str(value)).encode()), values.tolist()))
    return number_cells(values)


def number_cells(values: NDArray[Any]) -> list[bytes]:
    # orjson gives the shortest digits that read back exactly, many times faster than `repr`.
    numbers = values.tolist() if np.ma.isMaskedArray(values) else np.ascontiguousarray(values)
    text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    return text[1:-1].replace(b"null", b"").split(b",")
