"""Finds a table's separator, its header and its rows of data."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from cubetools.errors import InputError
from cubetools.readers.table_columns import Heading, Wanted, match_headings
from cubetools.readers.table_numbers import fold

_SEPARATORS = ",;\t| "
_ROWS_ABOVE_HEADER = 100
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\0\x1a\u200b\ufeff]")
_RULE_OR_FENCE = re.compile(r"[-=:+\s]*|(```|~~~)\w*")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|median)\W*")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""

    @property
    def first(self) -> str:
        return next(cell for cell in self.cells if cell)


@dataclass(frozen=True)
class Header:
    row: Row
    separator: str
    headings: dict[str, list[Heading]]

    def missing(self, wanted: Sequence[Wanted]) -> list[Wanted]:
        return [each for each in wanted if each.required and each.name not in self.headings]


def find_header(path: Path, text: str, wanted: Sequence[Wanted]) -> Header:
    """The row, under any separator, that names the most of the wanted columns."""
    candidates = [
        Header(row, separator, match_headings(row.cells, wanted))
        for separator in _SEPARATORS
        for row in _possible_headers(path, text, separator)
    ]
    if not candidates:
        raise InputError(f"{path} holds no table.")

    def merit(header: Header) -> tuple[bool, bool, int]:
        # Any title splits into words, so spaces are the last resort.
        complete = not header.missing(wanted)
        return complete, complete and header.separator != " ", len(header.headings)

    return max(candidates, key=merit)


def data_rows(path: Path, text: str, header: Header, warnings: list[str]) -> list[Row]:
    rows = []
    for row in _rows(path, text, header.separator):
        if row.line <= header.row.line or row.cells == header.row.cells:
            continue
        if row.cells[0].startswith("#"):
            if len(row.cells) == len(header.row.cells) and header.separator != " ":
                warnings.append(f"{path}, line {row.line} starts with # and is left out.")
            continue
        _check_width(path, row, header)
        rows.append(row)
    # A label that also stands higher up names a series, and sums nothing.
    while len(rows) > 1 and _SUMMARY.fullmatch(fold(rows[-1].first)):
        if any(row.first == rows[-1].first for row in rows[:-1]):
            break
        summary = rows.pop()
        warnings.append(f"{path}, line {summary.line} ({summary.first}) is left out as a summary.")
    return rows


def _check_width(path: Path, row: Row, header: Header) -> None:
    width = len(header.row.cells)
    named = max(position for position, cell in enumerate(header.row.cells) if cell) + 1
    stray = [cell for cell in row.cells[named:width] if cell[:1].isdigit()]
    stray += [cell for cell in row.cells[width:] if cell]
    if stray and not stray[0].startswith("#"):
        raise InputError(
            f"{path}, line {row.line}: {stray[0]!r} stands under no heading. Write numbers as "
            f"1234.5, and put quotes around a value that holds {header.separator!r}."
        )
    if header.separator == " " and len(row.cells) < named:
        raise InputError(
            f"{path}, line {row.line} has {len(row.cells)} values for {named} headings. "
            "Separate the columns with commas."
        )


def _possible_headers(path: Path, text: str, separator: str) -> Iterator[Row]:
    try:
        for row in islice(_rows(path, text, separator), _ROWS_ABOVE_HEADER):
            # gnuplot and NumPy write the header as a comment.
            is_comment = separator == " " and row.cells[0] == "#" and len(row.cells) > 1
            yield Row(row.line, row.cells[1:]) if is_comment else row
    except InputError:
        return  # Under a wrong separator, quotes need not pair up.


def _rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    lines = (_INVISIBLE.sub("", line) for line in io.StringIO(text))
    if separator == " ":
        lines = (line.expandtabs().strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cell.count("\n") > 1 and separator in cell for cell in cells):
                raise csv.Error("a quote is not closed")
            if not _RULE_OR_FENCE.fullmatch("".join(cells)):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the quotes.") from error
