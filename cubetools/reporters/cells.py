"""A table's rows for the reporters: the visible ones as text, or all of them in batches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cubetools.analysis.description import Column, Table
from cubetools.units import Unit, counted

GAP = "…"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_INDENTS = 12
_ROWS_AT_ONCE = 2_000


def printable(text: str) -> str:
    """Spells out control characters, which would steer a terminal, and undecodable bytes."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


@dataclass
class TextColumn:
    column: Column
    cells: list[str]
    indents: list[str]

    @property
    def is_text(self) -> bool:
        return self.column.unit is Unit.TEXT


def batches(table: Table) -> Iterator[Table]:
    """A few rows at a time. As Python objects, all at once would take ten times the memory."""
    for start in range(0, len(table), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        columns = [replace(each, values=each.values[some]) for each in table.columns]
        yield Table(table.key, table.title, columns)


def text_columns(table: Table, complete: bool = False) -> list[TextColumn]:
    """The titled columns. Where a flat table skips rows before another, an ellipsis says so."""
    rows: list[int | None] = []
    following = 0
    marks_gaps = table.levels is None
    for row in range(len(table)) if complete or table.shown is None else table.shown:
        if marks_gaps and row > following:
            rows.append(None)
        rows.append(int(row))
        following = row + 1

    titled = [column for column in table.columns if column.title]
    columns = [
        TextColumn(column, _cells(column, rows, "" if at else GAP), [""] * len(rows))
        for at, column in enumerate(titled)
    ]
    if table.levels is not None:
        names = next(column for column in columns if column.is_text)
        names.indents = [_indent(int(table.levels[row or 0])) for row in rows]
    return columns


def notes_under(table: Table, complete: bool = False) -> list[str]:
    """Its own note, and what was left out of it."""
    hidden = 0 if complete or table.shown is None else len(table) - len(table.shown)
    if not hidden:
        return [table.note]
    more = f"{counted(hidden, 'more row')}: --table {table.key} shows all."
    return [table.note, table.folding_note or more]


def _cells(column: Column, rows: list[int | None], gap: str) -> list[str]:
    return [gap if row is None else printable(column.unit.show(column.values[row])) for row in rows]


def _indent(level: int) -> str:
    if level <= _MOST_INDENTS:
        return "· " * level
    return f"{level}> ".rjust(2 * _MOST_INDENTS + 2)
