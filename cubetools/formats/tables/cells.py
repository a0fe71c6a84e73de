"""Turns the cells of a column into values, or says which cell cannot be read and why."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import isnan

import numpy as np

from cubetools.arrays import Floats, Mask
from cubetools.errors import InputError
from cubetools.formats.tables import numbers
from cubetools.formats.tables.columns import TEXTS, TIMES, Column, InputTable, ValueType, Wanted
from cubetools.formats.tables.headings import unit_in, words
from cubetools.formats.tables.numbers import SECONDS_PER_UNIT, fold, is_blank

_MULTIPLIER = re.compile(r"%|percent|thousand|illion|\d{4}|10\^|1e|log|^[kmg]$")
_SHORTEST_S, _LONGEST_S = 1e-15, 1e15
_SAMPLED_DECIMALS = 1000


def short(text: str, most: int = 60) -> str:
    return repr(text if len(text) <= most else text[:most] + "...")


def unify_spellings(table: InputTable, column: Column) -> None:
    """Each spelling of a name becomes the commonest."""
    usual: dict[str, str] = {}
    spelled = {}
    for cell, _ in Counter(column.cells).most_common():
        label = unicodedata.normalize("NFC", cell)
        spelled[cell] = usual.setdefault(" ".join(fold(label).rstrip(".").split()), label)
        if spelled[cell] != label:
            table.warnings.append(f"{table.path}: {label!r} is read as {spelled[cell]!r}.")
    if list(spelled) != list(spelled.values()):
        column.cells = [spelled[cell] for cell in column.cells]
        vars(column).pop("codes", None)  # They were those of the old cells.


def read_values(table: InputTable, wanted: list[Wanted]) -> None:
    """Of the columns in use. One whose cells do not show the decimal mark follows the others."""
    readers = [_Reader(table, table.used[each.name], each) for each in wanted]
    marks = {mark for reader in readers for mark in reader.marks}
    for reader in readers:
        reader.read(reader.marks or marks)


class _Reader:
    def __init__(self, table: InputTable, column: Column, wanted: Wanted) -> None:
        self.table, self.column, self.wanted = table, column, wanted
        column.type = wanted.type
        self.parse: Callable[[str, str], float] = numbers.read_number
        if wanted.type is ValueType.SIZE:
            self.parse = numbers.read_size
        elif wanted.type in TIMES:
            self.parse = numbers.read_duration
            self._join_units()
        text = "" if wanted.type in TEXTS else "".join(column.cells)
        self.typed = {mark for mark in ".," if mark in text}
        """The marks that occur in the column."""
        self.has_underscore = "_" in text
        decimals = (cell for cell in column.cells if "." in cell or "," in cell)
        self.marks: set[str] = set()
        """The decimal marks that some cell cannot be read without."""
        for seen, cell in enumerate(decimals if self.typed else ()):
            if self.marks and seen >= _SAMPLED_DECIMALS:
                break
            possible = {mark for mark in ".," if not isnan(self.parse(cell, mark))}
            self.marks |= possible if len(possible) == 1 else set()

    def _join_units(self) -> None:
        """Where a column holds each time's unit, as Google Benchmark's does."""
        for units in self.table.columns:
            is_named = re.fullmatch("(time )?units?", " ".join(words(units.heading)))
            if is_named and {*map(fold, set(units.cells))} <= SECONDS_PER_UNIT.keys():
                pairs = zip(self.column.cells, units.cells, strict=True)
                self.column.cells = [
                    f"{time} {unit}" if time[-1:].isdigit() else time for time, unit in pairs
                ]

    def read(self, marks: set[str]) -> None:
        wanted, cells = self.wanted, self.column.cells
        if wanted.type in TEXTS:
            if not wanted.blanks and "" in cells:
                raise self._error(cells.index(""), "is empty. Fill it in, or remove the row")
            return
        values = self.column.numbers = self._numbers(marks or self._likely_marks())
        # Where a run's time may be missing, a folder may stand in its place.
        may_be_folder = wanted.type is ValueType.RUN_TIME and wanted.blanks
        for row in np.flatnonzero(np.isnan(values)).tolist():
            if is_blank(cells[row]) and not wanted.blanks:
                problem = "is no usable value" if cells[row] else "is empty"
                raise self._error(row, f"{problem}. Fill it in, or remove the row")
            if not is_blank(cells[row]) and not may_be_folder:
                time = "a time, such as 12.5, 40 ms or 0:01:30"
                example = time if wanted.type in TIMES else "a number"
                raise self._error(row, f"is not {example}. Correct it, or remove the row")
        if wanted.positive:
            self._refuse(values <= 0, "must be above 0")
        elif not wanted.signed:
            self._refuse(values < 0, "must be 0 or more")
        if wanted.type in TIMES:
            is_absurd = (values > 0) & ((values <= _SHORTEST_S) | (values >= _LONGEST_S))
            self._refuse(is_absurd, "is no time that a program takes. Check its exponent")
        if wanted.type is ValueType.WHOLE:
            self._refuse((values > np.floor(values)) | (values >= 2**63), "is not a whole number")

    def _likely_marks(self) -> set[str]:
        """The decimal mark where every value would allow either, such as 1.234."""
        typed, separator = self.typed, self.table.separator
        has_plain_numbers = any(map(str.isdigit, self.column.cells))
        # A program that prints three decimals prints them always, so 523 beside 1.005 is a doubt.
        is_unmixed = separator != ";" and not has_plain_numbers
        if not typed or (typed == {"."} and (separator == "," or is_unmixed)):
            return {"."}
        # Counts that had decimals would all have them, so 512 beside 1,024 shows grouping.
        is_count = self.wanted.type in (ValueType.WHOLE, ValueType.SIZE)
        return set(".,") - typed if is_count and has_plain_numbers else set()

    def _numbers(self, marks: set[str]) -> Floats:
        """A cell such as 1.234 has two readings, and is refused unless something decides."""
        is_whole = self.wanted.type is ValueType.WHOLE
        if len(marks) == 1 and not (is_whole and marks <= self.typed):
            return self._with_mark(*marks)
        point, comma = self._with_mark("."), self._with_mark(",")
        small, large = np.fmin(point, comma), np.fmax(point, comma)
        if len(marks) == 1:
            values = point if "." in marks else comma
            # Beside 500, a count of 1.000 is hardly 1, whatever the other columns say.
            is_doubtful = (values < large) & any(map(str.isdigit, self.column.cells))
        else:
            values = large
            is_doubtful = (small < large) & ((small % 1 == 0) | (not is_whole))
        if is_doubtful.any():
            row = int(is_doubtful.argmax())
            low, high = sorted(self.parse(self.column.cells[row], mark) for mark in ".,")
            plain = f"{low:g}" if low.is_integer() else f"{low:.4f}"
            raise self._error(row, f"could be {low:g} or {high:g}. Write {plain} or {high:g}")
        return values

    def _with_mark(self, mark: str) -> Floats:
        cells, scale = self.column.cells, self._scale()
        if mark == "." and not self.has_underscore:  # Python would read 2_4 as 24.
            with suppress(ValueError):  # Most columns are as Python writes them.
                if np.isfinite(values := np.fromiter(map(float, cells), float)).all():
                    return np.asarray(values * scale)
        parse = partial(numbers.read_duration, unit_s=scale) if scale != 1 else self.parse
        return np.array([parse(cell, mark) for cell in cells])

    def _scale(self) -> float:
        heading, unit = self.column.heading, fold(self.column.unit).strip("()[]. ")
        unit = unit_in(heading, self.wanted.type) if is_blank(unit) else unit
        if self.wanted.type in TIMES:
            if not unit or unit in SECONDS_PER_UNIT:
                return SECONDS_PER_UNIT[unit or "s"]
            fix = "End the heading with (ns), (us), (ms), (s), (min) or (h)"
        elif _MULTIPLIER.search(unit):
            fix = "Write values in full"
        else:
            return 1.0
        raise InputError(f"{self.table.path}: the column {heading!r} is in {unit!r}. {fix}.")

    def _refuse(self, is_wrong: Mask, problem: str) -> None:
        if is_wrong.any():
            raise self._error(int(is_wrong.argmax()), problem)

    def _error(self, row: int, problem: str) -> InputError:
        value = f" {short(cell)}" if (cell := self.column.cells[row]) else ""
        where = f"{self.table.path}, line {self.table.lines[row]}"
        return InputError(f"{where}: {self.column.heading}{value} {problem}.")
