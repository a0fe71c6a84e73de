"""CSV, spelled a column at a time.

Arrow's writer would quote every text and heading, and drop the point from a whole float, which
changes the types that readers infer.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from cubetools.escapes import csv_cell
from cubetools.formats.export.columns import Columns, Selection

_ROWS_AT_ONCE = 2_000
_BYTES_AT_ONCE = 1 << 20


def write_table(file: BinaryIO, selection: Selection) -> None:
    columns = selection.columns()
    file.write(_heading(columns) + b"\n")
    for start in range(0, len(selection.nodes), _ROWS_AT_ONCE):
        rows = _rows(columns, slice(start, start + _ROWS_AT_ONCE))
        file.write(b"\n".join(rows) + b"\n")


def write_by_location(file: BinaryIO, selection: Selection) -> None:
    """Each call path and location is spelled once, however many rows it stands in."""
    node_keys, location_keys = selection.keys()
    file.write(_heading([*node_keys, *location_keys, "metric", "exclusive"]))
    starts = np.array([b"\n%b," % row for row in _rows(node_keys, slice(None))], object)
    places = np.array([b"%b," % row for row in _rows(location_keys, slice(None))], object)
    at_once = 1 + _BYTES_AT_ONCE // max(64, *map(len, starts))
    for metric, nodes, locations, values in selection.by_location():
        name = f"{csv_cell(metric)},".encode()
        file.writelines(joined(starts[nodes], places[locations], name, values, at_once=at_once))
    file.write(b"\n")


def _heading(names: Iterable[str]) -> bytes:
    return ",".join(map(csv_cell, names)).encode()


def _rows(columns: Columns, some: slice) -> Iterable[bytes]:
    spelled = cache(lambda value: csv_cell(str(value)).encode())
    cells = (
        map(spelled, each[some].tolist()) if each.dtype.kind in "Ob" else number_cells(each[some])
        for each in columns.values()
    )
    return map(b",".join, zip(*cells, strict=True))


def joined(*columns: bytes | NDArray[Any], at_once: int = 20_000) -> Iterator[bytes]:
    """Joins the columns row by row. Each is one text for all rows, or has texts or numbers."""
    arrays = {at: each for at, each in enumerate(columns) if not isinstance(each, bytes)}
    count = max(map(len, arrays.values()))
    for start in range(0, count, at_once):
        pieces: list[Any] = list(columns) * min(at_once, count - start)
        for at, values in arrays.items():
            some = values[start : start + at_once]
            cells = some.tolist() if some.dtype == object else number_cells(some)
            pieces[at :: len(columns)] = cells
        yield b"".join(pieces)


def number_cells(values: NDArray[Any]) -> list[bytes]:
    # orjson gives the shortest digits that read back exactly, many times faster than `repr`.
    numbers = values.tolist() if np.ma.isMaskedArray(values) else np.ascontiguousarray(values)
    text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    return text[1:-1].replace(b"null", b"").split(b",")
