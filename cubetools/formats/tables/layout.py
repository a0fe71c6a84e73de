"""Finds a table's separator, its header and its rows of data."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from cubetools.errors import InputError
from cubetools.formats.tables.columns import Heading, Wanted, match_headings
from cubetools.formats.tables.grid import Cells, Indices, split_columns, split_rows
from cubetools.formats.tables.numbers import fold

HEAD_CHARACTERS = 200_000
_SEPARATORS = ",;\t| "
_ROWS_ABOVE_HEADER = 100
_INVISIBLE = "\0\x1a\u200b\ufeff"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_DATA_CELL = re.compile(r"[\d.]|.*[,;\t|] ?\d")
_RULE_OR_FENCE = re.compile(r"[-=:+\s]*|(```|~~~)\w*")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|median)\W*")


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]
    separator: str
    headings: dict[str, list[Heading]]

    def missing(self, wanted: Sequence[Wanted]) -> list[Wanted]:
        return [each for each in wanted if each.required and each.name not in self.headings]


def find_header(
    path: Path, text: str, wanted: Sequence[Wanted], named: Mapping[str, Sequence[str]]
) -> Header:
    """The row, under any separator, that names the most of the wanted columns."""
    head = _visible(text[:HEAD_CHARACTERS])
    candidates = [
        Header(line, cells, separator, match_headings(cells, wanted, named))
        for separator in _SEPARATORS
        for line, cells in _possible_headers(path, head, separator)
    ]
    if not candidates:
        raise InputError(f"{path} holds no table.")

    def merit(header: Header) -> tuple[bool, bool, int, bool]:
        # Any title splits into words, so spaces are the last resort.
        complete, found = not header.missing(wanted), len(header.headings)
        is_separated = header.separator != " " and len(header.cells) > 1
        return complete, complete and is_separated and found > 1, found, is_separated

    return max(candidates, key=merit)


def _visible(text: str) -> str:
    for character in _INVISIBLE:
        text = text.replace(character, "")
    return _COLOUR.sub("", text)


def _possible_headers(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    rows = split_rows(path, text, separator, 1)
    filled = (row for row in rows if not _RULE_OR_FENCE.fullmatch("".join(row[1])))
    try:
        for at, (line, cells) in enumerate(islice(filled, _ROWS_ABOVE_HEADER)):
            if at and 2 * sum(bool(_DATA_CELL.match(cell)) for cell in cells) > len(cells):
                continue
            # gnuplot and NumPy write the header as a comment.
            is_comment = separator == " " and cells[0] == "#" and len(cells) > 1
            yield line, cells[1:] if is_comment else cells
    except InputError:
        return  # Under a wrong separator, quotes need not pair up.


def data_rows(
    path: Path, text: str, header: Header, warnings: list[str]
) -> tuple[Indices, list[Cells]]:
    """Each row's line, and the cells under each heading."""
    last_line = header.line + sum(cell.count("\n") for cell in header.cells)
    body = _visible("".join(text.split("\n", last_line)[last_line:]))
    width = len(header.cells)
    lines, columns = split_columns(path, body, header.separator, last_line + 1, width)
    is_data = ~columns[0].where(lambda cell: cell.startswith("#"))
    named = max(position for position, cell in enumerate(header.cells) if cell) + 1
    is_full = columns[named - 1].where("".__eq__) < columns[width].where("".__eq__)
    if header.separator != " ":
        starts = (f"{path}, line {line}" for line in lines[is_full & ~is_data][:10])
        warnings += [f"{start} starts with # and is left out." for start in starts]
    is_data[_rows_where(columns, [_RULE_OR_FENCE.fullmatch] * (width + 1))] = False
    is_data[_rows_where(columns, [cell.__eq__ for cell in header.cells])] = False
    rows = np.flatnonzero(is_data)
    _check_width(path, lines[rows], [each.only(rows) for each in columns[named - 1 :]], header)
    while len(rows) > 1:
        column = next(each for each in columns if each.text(rows[-1]))
        label = column.text(rows[-1])
        # A label that also stands higher up names a series, and sums nothing.
        if not _SUMMARY.fullmatch(fold(label)) or column.codes[rows[-1]] in column.codes[rows[:-1]]:
            break
        warnings.append(f"{path}, line {lines[rows[-1]]} ({label}) is left out as a summary.")
        rows = rows[:-1]
    return lines[rows], [each.only(rows) for each in columns[:width]]


def _rows_where(columns: list[Cells], tests: Sequence[Callable[[str], object]]) -> Indices:
    """The rows in which each cell passes the test for its column."""
    rows = np.arange(len(columns[0].codes))
    for column, test in sorted(zip(columns, tests, strict=False), key=lambda c: len(c[0].texts)):
        rows = rows[column.only(rows).where(test)]
    return rows


def _check_width(path: Path, lines: Indices, columns: list[Cells], header: Header) -> None:
    last, *unnamed, beyond = columns
    strays = [(each, each.where(lambda cell: cell[:1].isdigit())) for each in unnamed]
    for column, is_stray in [*strays, (beyond, beyond.where(lambda cell: cell[:1] not in "#"))]:
        if is_stray.any():
            row = int(is_stray.argmax())
            raise InputError(
                f"{path}, line {lines[row]}: {column.text(row)!r} stands under no heading. Write "
                f"numbers as 1234.5, and put quotes around a value that holds {header.separator!r}."
            )
    if header.separator == " " and (is_short := last.where("".__eq__)).any():
        raise InputError(
            f"{path}, line {lines[is_short.argmax()]} has too few values for {len(header.cells)} "
            "headings. Separate the columns with commas."
        )
