"""One complete table, in seconds and fractions."""

import csv
import math
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from cubetools.analysis.description import Table
from cubetools.analysis.result import Result
from cubetools.reporters.cells import batches

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def render(result: Result, table: str | None = None) -> str:
    description = result.description
    if not table and not description.tables:
        return ""
    return table_csv(result.table(table or description.main_table or description.tables[0].key))


def table_csv(table: Table) -> str:
    parts = [_lines([[_cell(column.key) for column in table.columns]])]
    for batch in batches(table):
        cells = (map(_cell, column.to_list()) for column in batch.columns)
        parts.append(_lines(zip(*cells, strict=True)))
    return "".join(parts)


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    # The writer quotes a carriage return only if its own lines end with one.
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    return "".join(f"{line[:-2]}\n" for line in lines)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # The apostrophe keeps a spreadsheet from running a name as a formula.
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
