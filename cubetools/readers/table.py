"""The one reader for tables that users type or save from a spreadsheet.

rows = read_table(path, [Wanted("depth", Kind.WHOLE), Wanted("time_s", Kind.SECONDS)])
rows["depth"], rows["time_s"], rows.where(0), rows.warnings
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubetools.errors import InputError
from cubetools.readers.experiment import StrPath
from cubetools.readers.table_columns import TIME_ALIASES, Heading, Kind, Wanted
from cubetools.readers.table_layout import Header, Row, data_rows, find_header
from cubetools.readers.table_numbers import (
    SECONDS_PER_UNIT,
    Readings,
    fold,
    proven_marks,
    read_duration,
    read_number,
)
from cubetools.readers.text import read_text

__all__ = ["TIME_ALIASES", "Kind", "Rows", "Wanted", "has_columns", "is_table", "read_table"]

MOST_CHARACTERS = 20_000_000
_ENDINGS = (".csv", ".tsv", ".tab", ".txt", ".dat", ".md")
_NO_VALUE = frozenset({"", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none"})
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)\.?")
_MULTIPLIER = re.compile(r"%|percent|thousand|illion|\d{4}|10\^|1e|log|^[kmg]$")
_STATISTICS = ("mean", "median", "average", "avg", "total", "sum", "own", "wall")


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
    place = Path(path).expanduser()
    return place.is_fifo() or (place.suffix.lower() in _ENDINGS and not place.is_dir())


def has_columns(path: StrPath, wanted: Sequence[Wanted]) -> bool:
    """Whether a file is a table with all the required columns."""
    place = Path(path).expanduser()
    try:
        return not find_header(place, read_text(place, MOST_CHARACTERS), wanted).missing(wanted)
    except InputError:
        return False


def read_table(path: StrPath, wanted: Sequence[Wanted]) -> Rows:
    place = Path(path).expanduser()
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

    cells = [_Cells(path, rows, each, heading, units) for each, heading in found.items()]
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
            f"{path} has no column {' and no '.join(repr(each.name) for each in missing)}: line "
            f"{header.row.line} reads {_short(seen)}. The header must name {needed}."
        )
    for name, headings in header.headings.items():
        if len(headings) > 1:
            raise InputError(
                f"{path}, line {header.row.line}: {headings[0].text!r} and {headings[1].text!r} "
                f"could both be the column {name!r}. Rename one."
            )


def _is_units_row(row: Row, found: dict[Wanted, Heading]) -> bool:
    numeric = [
        row.cell(heading.position) for each, heading in found.items() if not each.kind.is_text
    ]
    return bool(numeric) and not any(cell[:1].isdigit() or cell[-1:].isdigit() for cell in numeric)


def _short(text: str, most: int = 60) -> str:
    return repr(text if len(text) <= most else text[:most] + "...")


class _Cells:
    """One column on its way from text to values."""

    def __init__(
        self, path: Path, rows: list[Row], wanted: Wanted, heading: Heading, units: Row
    ) -> None:
        self.path, self.rows, self.wanted, self.heading = path, rows, wanted, heading
        self.texts = [row.cell(heading.position) for row in rows]
        self.is_empty = not any(self.texts)
        below = fold(units.cell(heading.position)).strip("()[]. ")
        self.remark = heading.remark if below in _NO_VALUE else below
        read = read_duration if wanted.kind.is_time else read_number
        self.readings = [] if wanted.kind.is_text else [read(text) for text in self.texts]

    def values(self, table_marks: set[str], separator: str, warnings: list[str]) -> list[Any]:
        if self.wanted.kind.is_text:
            texts = [text or self._blank(row) for row, text in enumerate(self.texts)]
            return self._labels(texts, warnings) if self.wanted.kind is Kind.LABEL else texts
        marks = proven_marks(self.readings) or table_marks or self._likely_marks(separator)
        scale = self._scale()
        return [self._number(row, marks, scale) for row in range(len(self.texts))]

    def _likely_marks(self, separator: str) -> set[str]:
        """The decimal mark where every value would allow either, such as 1.234."""
        typed = set("".join(self.texts)) & set(".,")
        if typed == {"."} and separator != ";":
            return typed
        # Counts that had decimals would all have them, so 512 beside 1,024 shows grouping.
        if self.wanted.kind is Kind.WHOLE and any(text.isdigit() for text in self.texts):
            return set(".,") - typed
        return set()

    def _scale(self) -> float:
        if self.wanted.kind.is_time:
            if not self.remark or self.remark in _STATISTICS:
                return 1.0
            if self.remark in SECONDS_PER_UNIT:
                return SECONDS_PER_UNIT[self.remark]
        elif not _MULTIPLIER.search(self.remark):
            return 1.0
        fix = "Use ns, us, ms, s, min or h" if self.wanted.kind.is_time else "Write values in full"
        raise InputError(
            f"{self.path}: the column {self.heading.text!r} is in {self.remark!r}. {fix}."
        )

    def _number(self, row: int, marks: set[str], scale: float) -> Any:
        text, reading, kind = self.texts[row], self.readings[row], self.wanted.kind
        if not reading.by_mark:
            if fold(text) in _NO_VALUE or _NOT_FINITE.fullmatch(fold(text)):
                return self._blank(row)
            if kind is Kind.SECONDS_OR_TEXT:
                return text
            example = "a time, such as 12.5, 40 ms or 0:01:30" if kind.is_time else "a number"
            raise self._error(row, f"is not {example}. Correct it, or remove the row")
        value = self._chosen(row, reading, marks) * (1.0 if reading.has_unit else scale)
        if (value < 0 and not self.wanted.signed) or (value == 0 and self.wanted.positive):
            raise self._error(row, f"must be {'above 0' if self.wanted.positive else '0 or more'}")
        if kind is Kind.WHOLE and not (value.is_integer() and value < 2**63):
            raise self._error(row, "is not a whole number")
        return int(value) if kind is Kind.WHOLE else value

    def _chosen(self, row: int, reading: Readings, marks: set[str]) -> float:
        values = sorted(reading.by_mark.values())
        if not reading.is_ambiguous:
            return values[0]
        if len(marks) == 1:
            return reading.by_mark[next(iter(marks))]
        if self.wanted.kind is Kind.WHOLE and not values[0].is_integer():
            return values[1]
        raise self._error(
            row, f"could be {values[0]:g} or {values[1]:g}. Write {values[0]:.4f} or {values[1]:g}"
        )

    def _labels(self, texts: list[Any], warnings: list[str]) -> list[Any]:
        labels = [text and unicodedata.normalize("NFC", text) for text in texts]
        usual: dict[str, str] = {}
        spelled: dict[str | None, str | None] = {None: None}
        for label, _ in Counter(filter(None, labels)).most_common():
            spelled[label] = usual.setdefault(" ".join(fold(label).rstrip(".").split()), label)
            if spelled[label] != label:
                warnings.append(f"{self.path}: {label!r} is read as {spelled[label]!r}.")
        return [spelled[label] for label in labels]

    def _blank(self, row: int) -> Any:
        if not self.wanted.blanks:
            problem = "is no usable value" if self.texts[row] else "is empty"
            raise self._error(row, f"{problem}. Fill it in, or remove the row")

    def _error(self, row: int, problem: str) -> InputError:
        value = f" {_short(self.texts[row])}" if self.texts[row] else ""
        return InputError(
            f"{self.path}, line {self.rows[row].line}: {self.heading.text}{value} {problem}."
        )
