"""Turns the cells of one column into values, or says which cell cannot be read and why."""

import re
import unicodedata
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubetools.errors import InputError
from cubetools.formats.tables.columns import ValueType, Wanted, remark
from cubetools.formats.tables.grid import Cells, Indices
from cubetools.formats.tables.numbers import (
    SECONDS_PER_UNIT,
    fold,
    read_duration,
    read_number,
    read_size,
)

_NO_VALUE = re.compile(r"[-–—?]?|#?n/?a|null|none|[+-]?(nan|inf|infinity)\.?", re.IGNORECASE)
_MULTIPLIER = re.compile(r"%|percent|thousand|illion|\d{4}|10\^|1e|log|^[kmg]$")
_SHORTEST_S, _LONGEST_S = 1e-15, 1e15

is_blank = _NO_VALUE.fullmatch


def short(text: str, most: int = 60) -> str:
    return repr(text if len(text) <= most else text[:most] + "...")


def as_labels(path: Path, cells: Cells, warnings: list[str]) -> Cells:
    """Each spelling of a name becomes the commonest."""
    labels = [unicodedata.normalize("NFC", text) for text in cells.texts]
    counts: Counter[str] = Counter()
    for label, rows in zip(labels, np.bincount(cells.codes).tolist(), strict=False):
        counts[label] += rows
    usual: dict[str, str] = {}
    spelled = {}
    for label, _ in counts.most_common():
        spelled[label] = usual.setdefault(" ".join(fold(label).rstrip(".").split()), label)
        if spelled[label] != label:
            warnings.append(f"{path}: {label!r} is read as {spelled[label]!r}.")
    merged = Cells.of([*map(spelled.get, labels, labels), *map("{:.15g}".format, cells.numbers)])
    return Cells(merged.texts, merged.codes[cells.codes])


class ColumnReader:
    """Its arrays have an entry for each distinct cell."""

    def __init__(
        self, path: Path, lines: Indices, cells: Cells, wanted: Wanted, heading: str, unit: str
    ) -> None:
        self.path, self.lines, self.cells = path, lines, cells
        self.wanted, self.heading, value_type = wanted, heading, wanted.type
        unit = fold(unit).strip("()[]. ")
        self.remark = remark(heading, value_type) if is_blank(unit) else unit
        read = read_size if value_type is ValueType.SIZE else read_number
        read = read_duration if value_type.is_time else read
        texts = [] if value_type.is_text else cells.texts
        read_texts = np.fromiter(chain.from_iterable(map(read, texts)), float).reshape(-1, 3).T
        self.point, self.comma = (np.append(each, cells.numbers) for each in read_texts[:2])
        self.has_unit = np.append(read_texts[2] > 0, np.zeros(len(cells.numbers), bool))
        self._has_plain_numbers = any(map(str.isdigit, texts))

    @property
    def proven_marks(self) -> set[str]:
        """The decimal marks that some cell cannot be read without."""
        if (self.cells.numbers % 1).any():
            return {self.cells.mark}
        point, comma = np.isnan(self.point), np.isnan(self.comma)
        return {mark for mark, only in ((".", comma > point), (",", point > comma)) if only.any()}

    def values(self, table_marks: set[str], separator: str) -> NDArray[Any]:
        """For each row. A cell without a value gives NaN, or None in a column of text."""
        wanted, value_type = self.wanted, self.wanted.type
        if value_type.is_text:
            texts = [*self.cells.texts, *map("{:.15g}".format, self.cells.numbers)]
            self._check_filled(np.array([not text for text in texts]))
            return np.array([text or None for text in texts], object)[self.cells.codes]
        values = self._chosen(self.proven_marks or table_marks or self._likely_marks(separator))
        is_unread, is_empty = np.isnan(values), np.zeros(len(values), bool)
        is_empty[is_unread] = [
            bool(is_blank(self.cells.texts[at])) for at in is_unread.nonzero()[0]
        ]
        self._check_filled(is_empty)
        if value_type is not ValueType.RUN_TIME or not wanted.blanks:
            example = "a time, such as 12.5, 40 ms or 0:01:30" if value_type.is_time else "a number"
            self._refuse(is_unread > is_empty, f"is not {example}. Correct it, or remove the row")
        values *= np.where(self.has_unit, 1.0, self._scale())
        if wanted.positive:
            self._refuse(values <= 0, "must be above 0")
        elif not wanted.signed:
            self._refuse(values < 0, "must be 0 or more")
        if value_type.is_time:
            is_absurd = (values > 0) & ((values <= _SHORTEST_S) | (values >= _LONGEST_S))
            self._refuse(is_absurd, "is no time that a program takes. Check its exponent")
        if value_type is ValueType.WHOLE:
            self._refuse((values % 1 > 0) | (values >= 2**63), "is not a whole number")
        return values[self.cells.codes]

    def _likely_marks(self, separator: str) -> set[str]:
        """The decimal mark where every value would allow either, such as 1.234."""
        typed = set("".join(self.cells.texts)) & set(".,")
        # A program that prints three decimals prints them always, so 523 beside 1.005 is a doubt.
        is_unmixed = separator != ";" and not self._has_plain_numbers
        if typed == {"."} and (separator == "," or is_unmixed):
            return typed
        # Counts that had decimals would all have them, so 512 beside 1,024 shows grouping.
        return set(".,") - typed if self._has_plain_counts else set()

    @property
    def _has_plain_counts(self) -> bool:
        return self._has_plain_numbers and self.wanted.type in (ValueType.WHOLE, ValueType.SIZE)

    def _scale(self) -> float:
        if self.wanted.type.is_time:
            if not self.remark:
                return 1.0
            if self.remark in SECONDS_PER_UNIT:
                return SECONDS_PER_UNIT[self.remark]
        elif not _MULTIPLIER.search(self.remark):
            return 1.0
        units = "End the heading with (ns), (us), (ms), (s), (min) or (h)"
        fix = units if self.wanted.type.is_time else "Write values in full"
        raise InputError(f"{self.path}: the column {self.heading!r} is in {self.remark!r}. {fix}.")

    def _chosen(self, marks: set[str]) -> NDArray[np.float64]:
        small, large = np.fmin(self.point, self.comma), np.fmax(self.point, self.comma)
        is_open = small < large
        if len(marks) == 1:
            values = np.where(is_open, self.point if "." in marks else self.comma, small)
            # Beside 500, a count of 1.000 is hardly 1, whatever the other columns say.
            is_open &= (
                (values == small) & self._has_plain_counts & (self.wanted.type is ValueType.WHOLE)
            )
        else:
            values = large
            is_open &= (small % 1 == 0) | (self.wanted.type is not ValueType.WHOLE)
        if is_open.any():
            first = self.cells.codes[is_open[self.cells.codes].argmax()]
            low, high = small[first], large[first]
            plain = f"{low:g}" if low.is_integer() else f"{low:.4f}"
            self._refuse(is_open, f"could be {low:g} or {high:g}. Write {plain} or {high:g}")
        return values

    def _check_filled(self, is_empty: NDArray[np.bool_]) -> None:
        if not self.wanted.blanks and is_empty.any():
            is_filled = self.cells.text(int(is_empty[self.cells.codes].argmax()))
            problem = "is no usable value" if is_filled else "is empty"
            self._refuse(is_empty, f"{problem}. Fill it in, or remove the row")

    def _refuse(self, is_wrong: NDArray[np.bool_], problem: str) -> None:
        if is_wrong.any():
            row = int(is_wrong[self.cells.codes].argmax())
            value = f" {short(text)}" if (text := self.cells.text(row)) else ""
            raise InputError(
                f"{self.path}, line {self.lines[row]}: {self.heading}{value} {problem}."
            )
