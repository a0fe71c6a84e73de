"""Turns the cells of one column into values, or says which cell cannot be read and why."""

import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

from cubetools.errors import InputError
from cubetools.readers.table_columns import Heading, Kind, Wanted
from cubetools.readers.table_layout import Row
from cubetools.readers.table_numbers import (
    SECONDS_PER_UNIT,
    Readings,
    fold,
    proven_marks,
    read_duration,
    read_number,
)

_NO_VALUE = frozenset({"", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none"})
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)\.?")
_MULTIPLIER = re.compile(r"%|percent|thousand|illion|\d{4}|10\^|1e|log|^[kmg]$")
_SHORTEST_S, _LONGEST_S = 1e-15, 1e15
_STATISTICS = ("mean", "median", "average", "avg", "total", "sum", "own", "wall")


def short(text: str, most: int = 60) -> str:
    return repr(text if len(text) <= most else text[:most] + "...")


class Cells:
    """One column on its way from text to values."""

    def __init__(
        self, path: Path, rows: list[Row], wanted: Wanted, heading: Heading, units: Row
    ) -> None:
        self.path, self.rows, self.wanted, self.heading = path, rows, wanted, heading
        self.texts = [row.cell(heading.position) for row in rows]
        self.is_empty = not any(self.texts)
        self._has_plain_counts = wanted.kind is Kind.WHOLE and any(map(str.isdigit, self.texts))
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
        if self._has_plain_counts:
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
        if kind.is_time and value and not _SHORTEST_S < value < _LONGEST_S:
            raise self._error(row, "is no time that a program takes. Check its exponent")
        if kind is Kind.WHOLE and not (value.is_integer() and value < 2**63):
            raise self._error(row, "is not a whole number")
        return int(value) if kind is Kind.WHOLE else value

    def _chosen(self, row: int, reading: Readings, marks: set[str]) -> float:
        values = sorted(reading.by_mark.values())
        if not reading.is_ambiguous:
            return values[0]
        if len(marks) == 1:
            value = reading.by_mark[next(iter(marks))]
            # Beside 500, a count of 1.000 is hardly 1, whatever the other columns say.
            if not (self._has_plain_counts and value == values[0]):
                return value
        elif self.wanted.kind is Kind.WHOLE and not values[0].is_integer():
            return values[1]
        small, large = (f"{value:g}" for value in values)
        plain = small if values[0].is_integer() else f"{values[0]:.4f}"
        raise self._error(row, f"could be {small} or {large}. Write {plain} or {large}")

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
        value = f" {short(self.texts[row])}" if self.texts[row] else ""
        return InputError(
            f"{self.path}, line {self.rows[row].line}: {self.heading.text}{value} {problem}."
        )
