"""Reads the wanted columns of a table, by the same rules for every command."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubetools.errors import InputError, suggest
from cubetools.file_names import user_path
from cubetools.formats.experiment import StrPath, find_experiments, has_started
from cubetools.formats.tables import Named
from cubetools.formats.tables.cells import read_values, short, unify_spellings
from cubetools.formats.tables.columns import TIMES, Column, InputTable, Match, ValueType, Wanted
from cubetools.formats.tables.headings import MEANS, by_role, is_typed, timings, words
from cubetools.formats.tables.layout import HEAD_CHARACTERS, find_header, read_rows, split_rows
from cubetools.formats.tables.numbers import read_duration, read_size
from cubetools.formats.text import open_text, read_text

_VALUE = re.compile(r"\d[\w.,:+-]*|[\w.~/-]*([-_/]\w|\.cubex)[\w./-]*")
_SAMPLED_FOLDERS = 50
IN_EVERY_TABLE = Wanted("seconds", ValueType.RUN_TIME, "folder, depth")


@dataclass(frozen=True)
class TableColumns:
    """What became of the columns of a table that the user gave."""

    path: Path
    used: Mapping[str, str]
    """Each heading, by the name of the column that it was read as."""
    series: list[str]
    """The other headings that tell series apart."""
    ignored: list[str]

    @classmethod
    def of(cls, table: InputTable, series: Sequence[Column] = ()) -> "TableColumns":
        used = {name: column.heading for name, column in table.used.items()}
        taken = [*table.used.values(), *series]
        ignored = [each.heading for each in table.columns if each.heading and each not in taken]
        return cls(table.path, used, [each.heading for each in series], ignored)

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
        columns = {"used": self.used, "series": self.series, "ignored": self.ignored}
        return {"file": str(self.path), **columns}


def column_names(path: StrPath, wanted: Sequence[Wanted], named: Named | None = None) -> set[str]:
    """Which of the columns a file's header has. None, if it is no table."""
    place = user_path(path)
    try:
        with open_text(place) as file:
            head = file.read(HEAD_CHARACTERS)
        table = find_header(place, head, wanted, by_role(named, wanted))
        below = "\n".join(head.split("\n")[table.header_line :][:10])
        rows = [cells for _, cells in split_rows(place, below, table.separator, 1)]
    except InputError:
        return set()
    # Prose, code and archives have such words too, but no row of values below them.
    widths = range(sum(map(bool, table.headings)), len(table.columns) + 2)
    has_row = any(len(row) in widths and any(map(_VALUE.fullmatch, row)) for row in rows)
    return table.roles if has_row and "\0\0" not in head[:1000] else set()


def has_columns(path: StrPath, wanted: Sequence[Wanted], named: Named | None = None) -> bool:
    """Whether a file is a table with all the required columns."""
    return column_names(path, wanted, named) >= {each.name for each in wanted if each.required}


def read_table(
    file: StrPath, wanted: Sequence[Wanted], named: Named | None = None, text: str = ""
) -> InputTable:
    """`text` is for a caller that has read the file already."""
    path, roles = user_path(file), by_role(named, wanted)
    text = text or read_text(path)
    table = find_header(path, text, wanted, roles)
    for typed in (each for headings in roles.values() for each in headings):
        if not any(is_typed(heading, typed, table.headings) for heading in table.headings):
            raise InputError(f"{path} has no column {typed!r}. {suggest(typed, table.headings)}")
    required = [each for each in wanted if each.required]
    if missing := [each for each in required if each.name not in table.roles]:
        raise no_column(table, missing[0], ",".join(each.name for each in required))
    read_rows(table, text, wanted)
    if not table.lines:
        raise InputError(f"{path} has a header but no rows.")
    for each in wanted:
        if column := _choose(table, each):
            table.used[each.name] = column
            if each.type is ValueType.LABEL:
                unify_spellings(table, column)
    read_values(table, [each for each in wanted if each.name in table.used])
    return table


def no_column(table: InputTable, wanted: Wanted, needed: str) -> InputError:
    seen = short(", ".join(filter(None, table.headings)), 200)
    likely = timings(table.headings) if wanted.type in TIMES else []
    return InputError(
        f"{table.path} has no column {wanted.name!r}: line {table.header_line} reads {seen}. "
        f"The header must name {needed}. {_how_to_name(wanted, likely or ['HEADING'])}"
    )


def _how_to_name(wanted: Wanted, headings: list[str]) -> str:
    options = (f"--column {shlex.quote(f'{wanted.name}={each}')}" for each in headings[:3])
    return f"Say which it is with {' or '.join(options)}."


def _choose(table: InputTable, wanted: Wanted) -> Column | None:
    """Among the columns whose headings fit, by their cells. In doubt, it asks the user."""
    offered, is_run_time = table.offered(wanted.name), wanted.type is ValueType.RUN_TIME
    if is_run_time:
        # A bare `Total` of whole numbers more likely counts workers.
        for each in list(offered):
            if each.match is Match.LOOSE and words(each.heading) == ("total",) and each.is_whole:
                offered.remove(each)
    fitting = [each for each in offered if _holds(wanted.type, each, table.path)]
    if not fitting:
        # Its cells are then refused one by one, which says more than a missing column would.
        # But sizes such as `small` still make series.
        least = Match.BY_USER if wanted.type is ValueType.SIZE else Match.NAME
        meant = [each for each in offered if each.match <= least and any(each.cells)]
        fitting = offered if wanted.required or is_run_time else meant
    fitting = [each for each in fitting if each.match <= Match.NAME] or fitting
    fitting = [each for each in fitting if len(each.heading) > 1] or fitting
    if wanted.type not in TIMES:
        fitting = [each for each in fitting if each.varies] or fitting
    if wanted.type in (ValueType.LABEL, ValueType.SIZE) or not fitting:
        # The other labels and sizes still tell series apart.
        return next(iter(fitting), None)
    if is_run_time:
        # A median wins over the mean of the same time.
        own = {each: set(words(each.heading)) for each in fitting}
        medians = [each - {"median"} for each in own.values() if "median" in each]
        means = {each for each in fitting if own[each] & MEANS and own[each] - MEANS in medians}
        fitting = [each for each in fitting if each not in means]
    first, *others = fitting
    for other in others:
        if other.cells != first.cells:
            fix = _how_to_name(wanted, [each.heading for each in fitting])
            raise InputError(
                f"{table.path}, line {table.header_line}: {first.heading!r} and {other.heading!r} "
                f"could both be the column {wanted.name!r}. "
                + ("Rename one." if first.heading == other.heading else fix)
            )
    return first


def _holds(value_type: ValueType, column: Column, table: Path) -> bool:
    """Whether the cells are of this type. A column `gpu` may count them, or name their model."""
    if value_type is ValueType.FOLDER:
        names = [cell for cell in column.sample[:_SAMPLED_FOLDERS] if not cell.isdigit()]
        return any(_is_run(existing_path(table, name)) for name in names)
    if value_type is ValueType.LABEL:
        return bool(column.sample)
    read = read_duration if value_type in TIMES else read_size
    values = (read(cell, mark) for cell in column.sample for mark in ".,")
    is_whole = value_type is ValueType.WHOLE
    return any(value > 0 and (value.is_integer() or not is_whole) for value in values)


def existing_path(table: Path, text: str) -> Path | None:
    # Unlike Path's own methods, these two accept any text.
    named = user_path(text)
    return next((each for each in (table.parent / named, named) if os.path.exists(each)), None)  # noqa: PTH110


def _is_run(path: Path | None) -> bool:
    try:
        if path and path.is_dir():
            return has_started(path) or bool(find_experiments(path))
    except InputError:
        return False
    return path is not None and ".cubex" in path.suffixes
