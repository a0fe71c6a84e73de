"""The rows and columns of a table that people see, as text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from cubetools.escapes import printable
from cubetools.results.description import Column, Table, Values
from cubetools.results.renderers.names import CALLS, CUT, telling_places
from cubetools.units import counted

_MOST_INDENTS = 12


@dataclass(eq=False)
class TextColumn:
    column: Column
    cells: list[str]
    levels: list[int]

    def indents(self, is_narrow: bool = False) -> list[str]:
        return [_indent(level, is_narrow) for level in self.levels]


def text_columns(table: Table, complete: bool = False) -> list[TextColumn]:
    """Where a flat table skips rows before another, an ellipsis says so."""
    rows = range(len(table)) if complete or table.shown is None else list(map(int, table.shown))
    columns = columns_at(table, rows)
    for at in reversed(range(len(rows))):
        if table.levels is None and rows[at] > (rows[at - 1] + 1 if at else 0):
            for each in columns:
                each.cells.insert(at, CUT if each is columns[0] else "")
                each.levels.append(0)
    return columns


def columns_at(table: Table, rows: Sequence[int]) -> list[TextColumn]:
    """The titled columns, in these rows."""
    columns = []
    for column in (each for each in table.columns if each.title):
        cells = [printable(column.unit.show(column.values[row])) for row in rows]
        columns.append(TextColumn(column, cells, [0] * len(rows)))
    texts = [each for each in columns if each.column.is_text]
    if table.levels is None:
        _tell_apart(table, rows, {each.column.key: each.cells for each in texts})
    else:
        texts[0].levels = [int(table.levels[row]) for row in rows]
    return columns


def _tell_apart(table: Table, rows: Sequence[int], texts: dict[str, list[str]]) -> None:
    """Rows that would read the same get the callers, or else the file, in which they differ."""
    hidden = {column.key: column.values for column in table.columns if not column.title}
    names, callers = texts.get("name", []), texts.get("caller")
    alike = defaultdict(list)
    for at, name in enumerate(names):
        alike[name, callers and callers[at]].append(at)
    for group in (group for group in alike.values() if len(group) > 1):
        if callers and "path" in hidden:
            from cubetools.profile.paths import SEPARATOR

            # From the caller's caller up to the root.
            above = [hidden["path"][rows[at]].split(SEPARATOR)[-3::-1] for at in group]
            for at, chain, steps in zip(group, above, telling_places(above), strict=True):
                telling = [printable(chain[step]) for step in reversed(steps)]
                callers[at] = CALLS.join([*telling, callers[at]])
        elif "file" in hidden:
            places = {at: _place(hidden, rows[at]) for at in group}
            for at, place in places.items() if len(set(places.values())) > 1 else ():
                names[at] += place


def _place(columns: dict[str, Values], row: int) -> str:
    file, line = columns["file"][row], "line" in columns and columns["line"][row]
    return printable(f" @{file}:{line}" if line else f" @{file}") if file else ""


def notes_under(table: Table, complete: bool = False) -> list[str]:
    """Its own note, and what was left out of it."""
    hidden = 0 if complete or table.shown is None else len(table) - len(table.shown)
    more = table.folding_note or f"{counted(hidden, 'more row')}: --table {table.key} shows all."
    return [table.note, more] if hidden else [table.note]


@cache
def _indent(level: int, is_narrow: bool) -> str:
    if level > _MOST_INDENTS:
        return f"{level}> ".rjust((1 if is_narrow else 2) * _MOST_INDENTS + 2)
    return "·" * level + " " if is_narrow and level else "· " * level
