"""One complete table, in seconds and fractions."""

import csv
import io
import math
from typing import Any

from cubetools.analysis.description import Table
from cubetools.analysis.result import Result

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def render(result: Result, table: str | None = None) -> str:
    description = result.description
    if not table and not description.tables:
        return ""
    return table_csv(result.table(table or description.main_table or description.tables[0].key))


def table_csv(table: Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_cell(column.key) for column in table.columns)
    writer.writerows(zip(*(map(_cell, column.to_list()) for column in table.columns), strict=True))
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # The apostrophe keeps a spreadsheet from running a name as a formula.
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
