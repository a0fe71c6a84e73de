"""Splits a table's text into columns. Work on a cell is done once for each distinct value."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cubetools.errors import InputError
from cubetools.formats.tables.numbers import read_number

if TYPE_CHECKING:
    import pandas as pd

Indices = NDArray[np.intp]

# Below this, the whole table is read in less time than pandas takes to import.
_CHARACTERS_FOR_PANDAS = 500_000
_SAMPLED_ROWS = 1000
_MANY_VALUES = 100


@dataclass(frozen=True)
class Cells:
    """One column: each row's code points into the distinct `texts`, followed by `numbers`."""

    texts: list[str]
    codes: Indices
    numbers: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    mark: str = ""
    """Pandas has parsed the `numbers`, with this decimal mark."""

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Cells":
        known: dict[str, int] = {}
        codes = np.array([known.setdefault(cell, len(known)) for cell in cells], np.intp)
        return cls(list(known), codes)

    @property
    def distinct(self) -> int:
        return len(self.texts) + len(self.numbers)

    @property
    def is_whole(self) -> bool:
        return all(map(str.isdecimal, filter(None, self.texts))) and not (self.numbers % 1).any()

    def text(self, row: int) -> str:
        beyond = self.codes[row] - len(self.texts)
        return self.texts[self.codes[row]] if beyond < 0 else f"{self.numbers[beyond]:.15g}"

    def where(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """For each row, whether its text passes."""
        passes = np.zeros(self.distinct, bool)
        passes[: len(self.texts)] = list(map(bool, map(test, self.texts)))
        return passes[self.codes]

    def only(self, rows: Indices) -> "Cells":
        """The rows are given in rising order."""
        if len(rows) == len(self.codes):
            return self
        codes, is_used = self.codes[rows], np.zeros(self.distinct, bool)
        is_used[codes] = True
        texts = list(compress(self.texts, is_used[: len(self.texts)].tolist()))
        numbers = self.numbers[is_used[len(self.texts) :]]
        return Cells(texts, (is_used.cumsum() - 1)[codes], numbers, self.mark)


def split_rows(path: Path, text: str, separator: str, line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on. The text starts on `line`."""
    lines: Iterable[str] = io.StringIO(text)
    if separator == " ":
        lines = (each.expandtabs().strip() for each in lines)
    reader, first = csv.reader(lines, delimiter=separator, skipinitialspace=True), line
    try:
        for raw in reader:
            spans_lines = first + reader.line_num > line + 1
            if spans_lines and any(each.count("\n") > 1 and separator in each for each in raw):
                raise csv.Error("a quote is not closed")
            yield line, [cell.strip() for cell in raw]
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the quotes.") from error


def split_columns(
    path: Path, text: str, separator: str, line: int, width: int
) -> tuple[Indices, list[Cells]]:
    """Each row's line, and `width` columns. One more has the first cell that lies beyond them."""
    if len(text) > _CHARACTERS_FOR_PANDAS:
        start = split_rows(path, text[:_CHARACTERS_FOR_PANDAS], separator, line)
        sample = [cells for _, cells in islice(start, _SAMPLED_ROWS)]
        if columns := _with_pandas(text, separator, width, sample):
            return np.arange(len(columns[0].codes)) + line, columns
    lines, flat = [], []
    for number, cells in split_rows(path, text, separator, line):
        lines.append(number)
        flat += cells[:width] + [""] * (width - len(cells))
        flat.append(next(filter(None, cells[width:]), ""))
    return np.array(lines, np.intp), [Cells.of(flat[at :: width + 1]) for at in range(width + 1)]


def _with_pandas(text: str, separator: str, width: int, sample: list[list[str]]) -> list[Cells]:
    """Nothing if a row is too long or spans lines, since pandas could not tell its line."""
    import pandas as pd

    sampled = [{row[at] for row in sample if at < len(row)} for at in range(width + 1)]
    marks = [_mark_of_measurements(cells, separator) for cells in sampled]
    mark = "," if "," in marks else "."
    # A comment may have any number of cells, and is left out whatever they are.
    text = re.sub(rf"\n#(?:[^\n{separator}]*[{separator}]){{{width}}}.*", "\n#", "\n" + text)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if separator == " " else separator,
                names=range(width + 1),
                dtype={at: object for at, own in enumerate(marks) if own != mark},
                decimal=mark,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
            )
    except pd.errors.ParserError:
        return []
    if len(frame) != text.count("\n") + (not text.endswith("\n")):
        return []
    return [_from_pandas(frame.pop(frame.columns[0])[1:], own, mark) for own in marks]


def _from_pandas(column: "pd.Series[Any]", own_mark: str, mark: str) -> Cells:
    import pandas as pd

    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    values = distinct.to_numpy()
    numbers: Any = np.full(len(values), np.nan)
    # One cell of text leaves the numbers around it unparsed.
    if own_mark == mark and (mark == "." or values.dtype != object):
        numbers = pd.to_numeric(values, errors="coerce").astype(float)
    is_text = ~np.isfinite(numbers)
    texts = Cells.of(
        [
            each.strip() if isinstance(each, str) else _spelled(each, mark)
            for each in values[is_text].tolist()
        ]
    )
    recoded = texts.distinct + (~is_text).cumsum() - 1
    recoded[is_text] = texts.codes
    return Cells(texts.texts, recoded[codes], numbers[~is_text], mark)


def _spelled(value: float, mark: str) -> str:
    return "" if isnan(value) else f"{value:.15e}".replace(".", mark)


def _mark_of_measurements(cells: set[str], separator: str) -> str:
    """The decimal mark of a column of many different numbers, if it leaves no doubt."""
    numbers = [each for each in map(read_number, cells) if not isnan(each[0]) or not isnan(each[1])]
    if len(numbers) < _MANY_VALUES:
        return ""
    if any(isnan(each.point) for each in numbers):
        return ","
    return "." if separator == "," or any(isnan(each.comma) for each in numbers) else ""


def combined(codes: Sequence[Indices]) -> Indices:
    """One code for each row, counted from 0, that is equal where all the given ones are."""
    key = np.zeros_like(codes[0])
    for each in codes:
        key = key * (each.max() + 1) + each
        if key.max() < 4 * len(key):
            key = (np.bincount(key).astype(bool).cumsum() - 1)[key]
        else:
            key = np.unique(key, return_inverse=True)[1]
    return key


def groups(key: Indices) -> list[Indices]:
    """The rows that have each code, in the order of their first."""
    narrow = key.astype(np.min_scalar_type(key.max()))  # NumPy has a radix sort for these.
    rows = np.split(np.argsort(narrow, kind="stable"), np.bincount(key).cumsum()[:-1])
    return sorted(filter(len, rows), key=lambda each: each[0])
