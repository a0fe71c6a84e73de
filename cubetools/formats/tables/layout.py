"""Finds a table in a text: its separator, its header and its rows of data."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cubetools.errors import InputError
from cubetools.formats.tables.columns import TEXTS, InputTable, Wanted
from cubetools.formats.tables.headings import column_for
from cubetools.formats.tables.numbers import SECONDS_PER_UNIT, fold

HEAD_CHARACTERS = 200_000
_SEPARATORS = ",;\t| "
_ROWS_ABOVE_HEADER = 100
MOST_WARNINGS = 10
_INVISIBLE = "\0\x1a\u200b\ufeff"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_DATA_CELL = re.compile(r"[\d.]|.*[,;\t|] ?\d")
_RULE_OR_FENCE = re.compile(r"[-=:+\s]*|(```|~~~)\w*")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|median)\W*")


def split_rows(path: Path, text: str, separator: str, line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty or a rule, with its first line. The text starts on `line`."""
    lines: Iterator[str] = io.StringIO(text)
    if separator == " ":
        lines = (each.expandtabs().strip() for each in lines)
    reader, first = csv.reader(lines, delimiter=separator, skipinitialspace=True), line
    try:
        for cells in reader:
            spans_lines = first + reader.line_num > line + 1
            if spans_lines and any(each.count("\n") > 1 and separator in each for each in cells):
                raise csv.Error("a quote is not closed")
            if not _RULE_OR_FENCE.fullmatch("".join(cells).strip()):
                yield line, list(map(str.strip, cells))
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the quotes.") from error


def find_header(
    path: Path, text: str, wanted: Sequence[Wanted], named: Mapping[str, list[str]]
) -> InputTable:
    """The row, under any separator, that names the most of the wanted columns. No rows are read."""
    head, candidates = _visible(text[:HEAD_CHARACTERS]), []
    for separator in _SEPARATORS:
        rows = islice(split_rows(path, head, separator, 1), _ROWS_ABOVE_HEADER)
        with suppress(InputError):  # Under a wrong separator, quotes need not pair up.
            for at, (line, cells) in enumerate(rows):
                if at and 2 * sum(bool(_DATA_CELL.match(cell)) for cell in cells) > len(cells):
                    continue
                if separator == " " and cells[0] == "#" and len(cells) > 1:
                    del cells[0]  # gnuplot and NumPy write the header as a comment.
                columns = [column_for(cell, cells, wanted, named) for cell in cells]
                candidates.append(InputTable(path, line, separator, columns))
    if not candidates:
        raise InputError(f"{path} holds no table.")

    def merit(table: InputTable) -> tuple[bool, bool, int, bool]:
        found = len(table.roles)
        is_complete = table.roles >= {each.name for each in wanted if each.required}
        # Any title splits into words, so spaces are the last resort.
        is_separated = table.separator != " " and len(table.columns) > 1
        return is_complete, is_complete and is_separated and found > 1, found, is_separated

    return max(candidates, key=merit)


def _visible(text: str) -> str:
    for character in _INVISIBLE:
        text = text.replace(character, "")
    return _COLOUR.sub("", text)


def read_rows(table: InputTable, text: str, wanted: Sequence[Wanted]) -> None:
    """Fills in the table's lines, and each column's cells and unit."""
    above = table.header_line + "".join(table.headings).count("\n")
    body = _visible("".join(text.split("\n", above)[above:])).rstrip()
    lines, cells = _plain_rows(table, body, above + 1) or _any_rows(table, body, above + 1)
    width = len(table.columns)
    while len(lines) > 1:
        at, label = next((at, cell) for at, cell in enumerate(cells[-width:]) if cell)
        # A label that also stands higher up names a series, and sums nothing.
        if not _SUMMARY.fullmatch(fold(label)) or label in cells[at:-width:width]:
            break
        table.warnings.append(f"{table.path}, line {lines[-1]} ({label}) is left out as a summary.")
        lines, cells = lines[:-1], cells[:-width]
    numeric = {each.name for each in wanted if each.type not in TEXTS}
    first_row = zip(table.columns, cells, strict=False)
    first = [fold(cell) for column, cell in first_row if column.role in numeric]
    names_unit = any(cell in SECONDS_PER_UNIT or cell.startswith(("(", "[")) for cell in first)
    has_units = names_unit and not any(cell[:1].isdigit() for cell in first)
    for at, column in enumerate(table.columns):
        column.cells = cells[at::width]
        column.unit = column.cells.pop(0) if has_units else ""
    table.lines = lines[1:] if has_units else lines


def _plain_rows(table: InputTable, body: str, line: int) -> tuple[Sequence[int], list[str]] | None:
    """Several times faster, where each line has just a word or a number for each heading."""
    separator, width = table.separator, len(table.columns)
    cell = "[0-9A-Za-z][0-9A-Za-z.,_:/+-]*+".replace(separator, "")
    row = re.escape(separator).join([f'(?:{cell}|"{cell}")'] * width)
    unquoted = body.replace('"', "")
    repeats_header = separator.join(table.headings) in unquoted
    if repeats_header or not all(table.headings) or not re.fullmatch(f"(?:{row}\n)*+{row}", body):
        return None
    cells = unquoted.replace("\n", separator).split(separator)
    return range(line, line + len(cells) // width), cells


def _any_rows(table: InputTable, body: str, first: int) -> tuple[Sequence[int], list[str]]:
    """The line of each row of data, and all their cells in one list."""
    path, separator, headings = table.path, table.separator, table.headings
    width = len(headings)
    named = max(at for at, heading in enumerate(headings) if heading) + 1
    lines, cells = [], []
    for line, row in split_rows(path, body, separator, first):
        row += [""] * (width - len(row))
        beyond = next(filter(None, row[width:]), "")
        del row[width:]
        if row[0].startswith("#"):
            is_like_data = separator != " " and row[named - 1] and not beyond
            if is_like_data and len(table.warnings) < MOST_WARNINGS:
                table.warnings.append(f"{path}, line {line} starts with # and is left out.")
            continue
        stray = next((cell for cell in row[named:] if cell[:1].isdigit()), beyond)
        if stray and not stray.startswith("#"):
            raise InputError(
                f"{path}, line {line}: {stray!r} stands under no heading. Write numbers as "
                f"1234.5, and put quotes around a value that holds {separator!r}."
            )
        if separator == " " and not row[named - 1]:
            raise InputError(
                f"{path}, line {line} has too few values for {width} headings. "
                "Separate the columns with commas."
            )
        if row != headings and any(row):
            lines.append(line)
            cells += row
    return lines, cells
