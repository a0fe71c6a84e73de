"""One complete table, in seconds and fractions."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from cubetools.escapes import csv_cell
from cubetools.results.result import Result


def render(result: Result, table: str | None = None) -> Iterator[str]:
    description = result.description
    if not table and not description.tables:
        yield ""
        return
    chosen = result.table(table or description.main_table or description.tables[0].key)
    yield _line(csv_cell(column.key) for column in chosen.columns)
    for batch in chosen.batches():
        yield "".join(map(_line, zip(*(map(_cell, values) for values in batch), strict=True)))


def _line(cells: Iterable[str]) -> str:
    # Readers skip an empty line.
    return (",".join(cells) or '""') + "\n"


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return str(value) if math.isfinite(value) else ""
    if isinstance(value, int):
        return str(value)
    return "" if value is None else csv_cell(str(value))
