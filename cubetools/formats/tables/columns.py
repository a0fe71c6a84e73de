"""The columns that a caller wants of a table, and those that the table has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from itertools import islice
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.formats.tables.numbers import is_blank

_SAMPLED_CELLS = 1000


class ValueType(Enum):
    FOLDER = auto()
    LABEL = auto()
    """A name that groups rows. Spellings that differ in case alone become one."""
    WHOLE = auto()
    NUMBER = auto()
    SIZE = auto()
    """A number, or a size such as 512x512 or 10M."""
    SECONDS = auto()
    """A duration, in the unit that the cell or the heading names."""
    RUN_TIME = auto()
    """The duration of a whole run. A cell may name a folder instead, which reads as None."""


TIMES = (ValueType.SECONDS, ValueType.RUN_TIME)
TEXTS = (ValueType.FOLDER, ValueType.LABEL)


@dataclass(frozen=True)
class Wanted:
    name: str
    type: ValueType
    aliases: str = ""
    """Other headings, best first, between commas. Case, filler and a unit of time do not matter."""
    required: bool = True
    positive: bool = False
    """Whether 0 is refused, as negative numbers are unless it is `signed`."""
    signed: bool = False
    blanks: bool = False
    """Whether a cell may be empty, n/a or not finite, which reads as None."""


class Match(IntEnum):
    """How well a heading names a wanted column, best first."""

    BY_USER = auto()
    NAME = auto()
    ALIAS = auto()
    WORDS = auto()
    """An alias with filler, as in `Num MPI ranks`."""
    LOOSE = auto()
    """With words that we do not know, as in `sort_time` or `matrix_size`."""


@dataclass(eq=False)
class Column:
    heading: str
    role: str = ""
    """The wanted column that the heading fits, if any."""
    match: Match = Match.BY_USER
    alias: int = 0
    """The place of the name that fits, among the wanted column's names."""
    cells: list[str] = field(default_factory=list)
    unit: str = ""
    """From a row of units below the header."""
    type: ValueType = ValueType.LABEL
    numbers: Floats = field(init=False)
    """Once it is read as a type that is no text. NaN where a row has no value."""

    @property
    def sample(self) -> list[str]:
        """The first cells that have a value."""
        cells = dict.fromkeys(islice(filter(None, self.cells), _SAMPLED_CELLS))
        return [cell for cell in cells if not is_blank(cell)]

    @property
    def varies(self) -> bool:
        return any(cell != self.cells[0] for cell in self.cells)

    @property
    def is_whole(self) -> bool:
        return all(map(str.isdecimal, filter(None, self.cells)))

    @cached_property
    def codes(self) -> Ints:
        """A number for each row, counted from 0, that is equal where the cells are."""
        known = {cell: code for code, cell in enumerate(dict.fromkeys(self.cells))}
        return np.fromiter(map(known.get, self.cells), np.int64)

    def value(self, row: int) -> Any:
        if self.type in TEXTS:
            return self.cells[row]
        if isnan(number := self.numbers.item(row)):
            return None
        return int(number) if self.type is ValueType.WHOLE else number


@dataclass(eq=False)
class InputTable:
    path: Path
    header_line: int
    separator: str
    columns: list[Column]
    lines: Sequence[int] = ()
    """Each row's line in the file."""
    used: dict[str, Column] = field(default_factory=dict)
    """By wanted name. An optional column that is absent or empty is not here."""
    warnings: list[str] = field(default_factory=list)

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self.columns]

    @property
    def roles(self) -> set[str]:
        return {column.role for column in self.columns if column.role}

    def offered(self, name: str) -> list[Column]:
        """The columns whose headings fit a wanted one, best first."""
        columns = [column for column in self.columns if column.role == name]
        return sorted(columns, key=lambda each: (each.match is Match.LOOSE, each.alias, each.match))

    def varies(self, name: str) -> bool:
        return name in self.used and self.used[name].varies

    def codes(self, *names: str) -> list[Ints]:
        return [self.used[name].codes for name in names if name in self.used]

    def row(self, at: int) -> dict[str, Any]:
        """The values by wanted name, and the row's `line`."""
        values = {name: column.value(at) for name, column in self.used.items()}
        return values | {"line": self.lines[at]}

    def rows(self) -> list[dict[str, Any]]:
        return [self.row(at) for at in range(len(self.lines))]
