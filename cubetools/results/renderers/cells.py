"""A table's rows for the renderers: the visible ones as text, or all of them in batches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cubetools.escapes import printable
from cubetools.results.description import Column, Table
from cubetools.results.renderers.names import CALLS, telling_places
from cubetools.units import Unit, counted

GAP = "…"
_MOST_INDENTS = 12
_ROWS_AT_ONCE = 2_000


@dataclass
class TextColumn:
    column: Column
    cells: list[str]
    levels: list[int]

    @property
    def is_text(self) -> bool:
        return self.column.unit is Unit.TEXT

    @property
    def names_rows(self) -> bool:
        """Whether it says what a row is about, and not how much was measured."""
        return self.column.unit in (Unit.TEXT, Unit.INDEX)

    def indents(self, is_narrow: bool = False) -> list[str]:
        known = {level: _indent(level, is_narrow) for level in set(self.levels)}
        return [known[level] for level in self.levels]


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

    return columns_at(table, rows)


def columns_at(table: Table, rows: Sequence[int | None]) -> list[TextColumn]:
    """The titled columns, in these rows. None is a gap."""
    titled = [column for column in table.columns if column.title]
    columns = [
        TextColumn(column, _cells(column, rows, "" if at else GAP), [0] * len(rows))
        for at, column in enumerate(titled)
    ]
    if table.levels is not None:
        names = next(column for column in columns if column.is_text)
        names.levels = [int(table.levels[row or 0]) for row in rows]
    else:
        _tell_apart(table, rows, columns)
    return columns


def _tell_apart(table: Table, rows: Sequence[int | None], columns: list[TextColumn]) -> None:
    """Rows that would read the same get the caller, or else the file, in which they differ."""
    hidden = {column.key: column.values for column in table.columns if not column.title}
    texts = {each.column.key: each.cells for each in columns if each.is_text}
    has_paths = "path" in hidden and "caller" in texts
    if "name" not in texts or not (has_paths or "file" in hidden):
        return
    alike: dict[tuple[str, ...], dict[int, int]] = defaultdict(dict)
    names = (texts[key] for key in ("name", "caller") if key in texts)
    for at, key in enumerate(zip(*names, strict=True)):
        if (row := rows[at]) is not None:
            alike[key][at] = row
    for group in (group for group in alike.values() if len(group) > 1):
        if has_paths:
            from cubetools.profile.paths import SEPARATOR

            above = [hidden["path"][row].split(SEPARATOR)[-3::-1] for row in group.values()]
            for at, callers, steps in zip(group, above, telling_places(above), strict=True):
                chain = [printable(callers[step]) for step in reversed(steps)]
                texts["caller"][at] = CALLS.join([*chain, texts["caller"][at]])
        else:
            lines = hidden.get("line")
            places = {
                at: f" @{file}" + (f":{lines[row]}" if lines is not None and lines[row] else "")
                for at, row in group.items()
                if (file := hidden["file"][row])
            }
            if len(set(map(places.get, group))) > 1:
                for at, place in places.items():
                    texts["name"][at] += printable(place)


def notes_under(table: Table, complete: bool = False) -> list[str]:
    """Its own note, and what was left out of it."""
    hidden = 0 if complete or table.shown is None else len(table) - len(table.shown)
    if not hidden:
        return [table.note]
    more = f"{counted(hidden, 'more row')}: --table {table.key} shows all."
    return [table.note, table.folding_note or more]


def _cells(column: Column, rows: Sequence[int | None], gap: str) -> list[str]:
    return [gap if row is None else printable(column.unit.show(column.values[row])) for row in rows]


def _indent(level: int, is_narrow: bool) -> str:
    if level > _MOST_INDENTS:
        return f"{level}> ".rjust((1 if is_narrow else 2) * _MOST_INDENTS + 2)
    return "·" * level + " " if is_narrow and level else "· " * level
