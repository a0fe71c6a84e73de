"""One complete table, in seconds and fractions."""

import math
from collections.abc import Iterable
from typing import Any

from cubetools.escapes import csv_cell
from cubetools.results.result import Result


def render(result: Result, table: str | None = None) -> str:
    description = result.description
    if not table and not description.tables:
        return ""
    chosen = result.table(table or description.main_table or description.tables[0].key)
    batches = ("".join(_line(row.values()) for row in batch) for batch in chosen.batches())
    return "".join([_line(column.key for column in chosen.columns), *batches])


def _line(values: Iterable[Any]) -> str:
    # Readers skip an empty line.
    return (",".join(map(_cell, values)) or '""') + "\n"


def _cell(value: Any) -> str:
    if isinstance(value, float | int):
        return str(value) if math.isfinite(value) else ""
    return "" if value is None else csv_cell(str(value))
