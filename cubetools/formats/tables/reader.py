"""Reads the wanted columns of a table, by the same rules for every command."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubetools.errors import InputError, suggest
from cubetools.file_names import user_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.tables import Named
from cubetools.formats.tables.cells import ColumnReader, as_labels
from cubetools.formats.tables.choice import choose, no_column
from cubetools.formats.tables.columns import ValueType, Wanted, by_role, is_among, words
from cubetools.formats.tables.grid import Cells, Indices, split_rows
from cubetools.formats.tables.layout import HEAD_CHARACTERS, Header, data_rows, find_header
from cubetools.formats.tables.numbers import SECONDS_PER_UNIT, fold
from cubetools.formats.text import open_text, read_text

MOST_CHARACTERS = 100_000_000
_VALUE = re.compile(r"\d[\w.,:+-]*|[\w.~/-]*([-_/]\w|\.cubex)[\w./-]*")
IN_EVERY_TABLE = Wanted("seconds", ValueType.RUN_TIME, "folder, depth")


@dataclass(frozen=True)
class TableColumns:
    """What became of the columns of a table that the user gave."""

    path: Path
    used: Mapping[str, str]
    """Each heading, by the name of the column that it was read as."""
    series: tuple[str, ...]
    """The other headings that tell series apart."""
    ignored: tuple[str, ...]

    @property
    def sentence(self) -> str:
        """Empty for a table that has the manual's headings and no others."""
        used = [text if text == name else f"{text!r} as {name}" for name, text in self.used.items()]
        used += [f"{text!r} for series" for text in self.series]
        if used == list(self.used) and not self.ignored:
            return ""
        ignored = f" Ignored: {', '.join(map(repr, self.ignored))}." if self.ignored else ""
        return f"Columns used from {self.path.name}: {', '.join(used)}.{ignored}"

    def data(self) -> dict[str, Any]:
        return {
            "file": str(self.path),
            "used": dict(self.used),
            "series": list(self.series),
            "ignored": list(self.ignored),
        }


@dataclass(frozen=True)
class InputTable:
    path: Path
    header: Header
    lines: Indices
    cells: list[Cells]
    """Under each of the header's cells."""
    positions: dict[str, int]
    """By wanted name. An optional column that is absent or empty is not here."""
    arrays: dict[str, NDArray[Any]]
    """By wanted name, with NaN or None where a row has no value."""
    whole: set[str]
    """The names of the columns of whole numbers."""
    warnings: list[str]

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.arrays

    def __getitem__(self, name: str) -> list[Any]:
        return self.columns[name]

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        return {name: self.at(name, np.arange(len(self))) for name in self.arrays}

    def at(self, name: str, rows: Indices) -> list[Any]:
        """A column's values in some rows, as Python's own, with None where there is none."""
        if name not in self:
            return [None] * len(rows)
        values, is_whole = self.arrays[name][rows].tolist(), name in self.whole
        return [None if each != each else int(each) if is_whole else each for each in values]

    def get(self, name: str, default: Any = None) -> list[Any]:
        """An optional column, with the default in every row if it is absent."""
        return self.columns.get(name, [default] * len(self))

    def cells_of(self, name: str) -> Cells:
        return self.cells[self.positions[name]]

    def codes(self, *names: str) -> list[Indices]:
        """For those of the columns that it has, a number for each row's value."""
        return [self.cells_of(name).codes for name in names if name in self]

    def heading(self, name: str) -> str:
        return self.header.cells[self.positions[name]] if name in self else ""

    def varies(self, name: str) -> bool:
        return name in self and self.cells_of(name).distinct > 1

    def rename(self, name: str, new: str) -> None:
        self.arrays[new], self.positions[new] = self.arrays.pop(name), self.positions.pop(name)

    def drop(self, name: str) -> None:
        """Leaves a column to be judged like any that nobody asked for."""
        self.arrays.pop(name, None)
        self.positions.pop(name, None)

    def where(self, row: int) -> str:
        """The start of a message about a row."""
        return f"{self.path}, line {self.lines[row]}"

    def use(self, series: Sequence[int] = ()) -> TableColumns:
        """What became of each column, given the positions of those that make series."""
        texts, used = self.header.cells, {*self.positions.values(), *series}
        return TableColumns(
            self.path,
            {name: texts[position] for name, position in self.positions.items()},
            tuple(texts[position] for position in series),
            tuple(text for position, text in enumerate(texts) if text and position not in used),
        )


def column_names(path: StrPath, wanted: Sequence[Wanted], named: Named | None = None) -> set[str]:
    """Which of the columns a file's header has. None, if it is no table."""
    place = user_path(path)
    try:
        with open_text(place) as file:
            head = file.read(HEAD_CHARACTERS)
        header = find_header(place, head, wanted, by_role(named, wanted))
        below = "\n".join(head.split("\n")[header.line :][:10])
        rows = [cells for _, cells in split_rows(place, below, header.separator, 1)]
    except InputError:
        return set()
    # Prose, code and archives have such words too, but no row of values below them.
    width = sum(map(bool, header.cells))
    has_row = any(
        width <= len(row) <= len(header.cells) + 1 and any(map(_VALUE.fullmatch, row))
        for row in rows
    )
    return set(header.headings) if has_row and "\0\0" not in head[:1000] else set()


def has_columns(path: StrPath, wanted: Sequence[Wanted], named: Named | None = None) -> bool:
    """Whether a file is a table with all the required columns."""
    return column_names(path, wanted, named) >= {each.name for each in wanted if each.required}


def read_table(path: StrPath, wanted: Sequence[Wanted], named: Named | None = None) -> InputTable:
    place = user_path(path)
    return parse_table(place, read_text(place, MOST_CHARACTERS), wanted, named)


def parse_table(
    path: Path, text: str, wanted: Sequence[Wanted], named: Named | None = None
) -> InputTable:
    """For a caller that has read the file already."""
    roles = by_role(named, wanted)
    header = find_header(path, text, wanted, roles)
    for typed in (each for headings in roles.values() for each in headings):
        if not any(is_among(cell, [typed], header.cells) for cell in header.cells):
            raise InputError(f"{path} has no column {typed!r}. {suggest(typed, header.cells)}")
    if missing := header.missing(wanted):
        raise no_column(path, header, missing[0], ",".join(e.name for e in wanted if e.required))
    warnings: list[str] = []
    lines, cells = data_rows(path, text, header, warnings)
    units = [""] * len(cells)
    if len(lines) and _is_units_row([column.text(0) for column in cells], header, wanted):
        units = [column.text(0) for column in cells]
        lines, cells = lines[1:], [column.only(np.arange(1, len(lines))) for column in cells]
    if not len(lines):
        raise InputError(f"{path} has a header but no rows.")

    found = {each: at.position for each in wanted if (at := choose(path, header, each, cells))}
    for each, position in found.items():
        if each.type is ValueType.LABEL:
            cells[position] = as_labels(path, cells[position], warnings)
    for each, position in found.items():
        if each.type.is_time:
            cells[position] = _with_units(cells[position], header, cells)
    readers = {
        each.name: ColumnReader(path, lines, cells[at], each, header.cells[at], units[at])
        for each, at in found.items()
    }
    marks = {mark for reader in readers.values() for mark in reader.proven_marks}
    arrays = {name: reader.values(marks, header.separator) for name, reader in readers.items()}
    positions = {each.name: position for each, position in found.items()}
    whole = {each.name for each in wanted if each.type is ValueType.WHOLE}
    return InputTable(path, header, lines, cells, positions, arrays, whole, warnings)


def _with_units(times: Cells, header: Header, columns: list[Cells]) -> Cells:
    """Joins each time with its unit, where a column holds those, as Google Benchmark's does."""
    for heading, units in zip(header.cells, columns, strict=True):
        is_named = words(heading) in (("unit",), ("units",), ("time", "unit"), ("time", "units"))
        if is_named and units.texts and {*map(fold, units.texts)} <= SECONDS_PER_UNIT.keys():
            rows = ((times.text(row), units.text(row)) for row in range(len(times.codes)))
            return Cells.of(
                f"{time} {unit}" if time[-1:].isdigit() else time for time, unit in rows
            )
    return times


def _is_units_row(row: list[str], header: Header, wanted: Sequence[Wanted]) -> bool:
    numeric = (header.headings.get(each.name, []) for each in wanted if not each.type.is_text)
    cells = [fold(row[heading.position]) for headings in numeric for heading in headings]
    names_unit = any(cell in SECONDS_PER_UNIT or cell.startswith(("(", "[")) for cell in cells)
    return names_unit and not any(cell[:1].isdigit() for cell in cells)
