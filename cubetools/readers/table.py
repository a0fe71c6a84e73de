"""The one reader for tables that users type or save from a spreadsheet.

rows = read_table(path, [Wanted("depth", Kind.WHOLE), Wanted("time_s", Kind.SECONDS)])
rows["depth"], rows["time_s"], rows.where(0), rows.warnings
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.readers.experiment import StrPath, is_named_like_measurement
from cubetools.readers.table_cells import Cells, short
from cubetools.readers.table_columns import TIME_ALIASES, Heading, Kind, Wanted
from cubetools.readers.table_layout import Header, Row, data_rows, find_header
from cubetools.readers.table_numbers import (
    SECONDS_PER_UNIT,
    fold,
    proven_marks,
)
from cubetools.readers.text import read_text

__all__ = ["TIME_ALIASES", "Kind", "Rows", "Wanted", "has_columns", "is_table", "read_table"]

MOST_CHARACTERS = 20_000_000
_ENDINGS = (".csv", ".tsv", ".tab", ".txt", ".dat", ".md")
# These cannot be read, but deserve the message that says how to save them.
_SPREADSHEETS = (".xlsx", ".xls", ".ods")


@dataclass(frozen=True)
class Rows:
    path: Path
    lines: list[int]
    columns: dict[str, list[Any]]
    """By wanted name. An optional column that is absent or empty is not here."""
    headings: dict[str, str]
    """Each column's heading as the file spells it."""
    others: dict[str, list[str]]
    """The columns that nobody asked for, as text, by heading."""
    warnings: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> list[Any]:
        return self.columns[name]

    def get(self, name: str, default: Any = None) -> list[Any]:
        """An optional column, with the default in every row if it is absent."""
        return self.columns.get(name, [default] * len(self))

    def where(self, row: int) -> str:
        """The start of a message about a row."""
        return f"{self.path}, line {self.lines[row]}"


def is_table(path: StrPath) -> bool:
    """Whether a path is named like a table, or is a pipe."""
    place = user_path(path)
    is_named = place.suffix.lower() in _ENDINGS + _SPREADSHEETS
    is_piped = place.is_fifo() and not is_named_like_measurement(place)
    return is_piped or (is_named and not place.is_dir())


def has_columns(path: StrPath, wanted: Sequence[Wanted]) -> bool:
    """Whether a file is a table with all the required columns."""
    place = user_path(path)
    try:
        return not find_header(place, read_text(place, MOST_CHARACTERS), wanted).missing(wanted)
    except InputError:
        return False


def read_table(path: StrPath, wanted: Sequence[Wanted]) -> Rows:
    place = user_path(path)
    return parse_table(place, read_text(place, MOST_CHARACTERS), wanted)


def parse_table(path: Path, text: str, wanted: Sequence[Wanted]) -> Rows:
    """For a caller that has read the file already."""
    header = find_header(path, text, wanted)
    _check_header(path, header, wanted)
    warnings: list[str] = []
    rows = data_rows(path, text, header, warnings)
    found = {each: header.headings[each.name][0] for each in wanted if each.name in header.headings}
    units = rows.pop(0) if rows and _is_units_row(rows[0], found) else Row(0, [])
    if not rows:
        raise InputError(f"{path} has a header but no rows.")

    cells = [Cells(path, rows, each, heading, units) for each, heading in found.items()]
    cells = [column for column in cells if column.wanted.required or not column.is_empty]
    marks = proven_marks(reading for column in cells for reading in column.readings)
    used = {heading.position for heading in found.values()}
    return Rows(
        path=path,
        lines=[row.line for row in rows],
        columns={
            each.wanted.name: each.values(marks, header.separator, warnings) for each in cells
        },
        headings={column.wanted.name: column.heading.text for column in cells},
        others={
            heading: [row.cell(position) for row in rows]
            for position, heading in enumerate(header.row.cells)
            if heading and position not in used
        },
        warnings=tuple(warnings),
    )


def _check_header(path: Path, header: Header, wanted: Sequence[Wanted]) -> None:
    if missing := header.missing(wanted):
        needed = ",".join(each.name for each in wanted if each.required)
        seen = ", ".join(cell for cell in header.row.cells if cell)
        raise InputError(
            f"{path} has no column {missing[0].name!r}: line "
            f"{header.row.line} reads {short(seen)}. The header must name {needed}."
        )
    for name, headings in header.headings.items():
        if len(headings) > 1:
            raise InputError(
                f"{path}, line {header.row.line}: {headings[0].text!r} and {headings[1].text!r} "
                f"could both be the column {name!r}. Rename one."
            )


def _is_units_row(row: Row, found: dict[Wanted, Heading]) -> bool:
    cells = [fold(row.cell(at.position)) for each, at in found.items() if not each.kind.is_text]
    names_unit = any(cell in SECONDS_PER_UNIT or cell.startswith(("(", "[")) for cell in cells)
    return names_unit and not any(cell[:1].isdigit() for cell in cells)
