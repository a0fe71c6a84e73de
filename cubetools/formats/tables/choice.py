"""Chooses among the headings that could be one column, by their cells, or asks the user."""

import os
import shlex
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.formats.experiment import find_experiments, has_started
from cubetools.formats.tables.cells import is_blank, short
from cubetools.formats.tables.columns import (
    MEANS,
    Heading,
    Match,
    ValueType,
    Wanted,
    timings,
    words,
)
from cubetools.formats.tables.grid import Cells
from cubetools.formats.tables.layout import Header
from cubetools.formats.tables.numbers import read_duration, read_size

_SAMPLED_CELLS = 50


def choose(path: Path, header: Header, wanted: Wanted, columns: list[Cells]) -> Heading | None:
    offered = header.headings.get(wanted.name, [])
    if (
        wanted.type is ValueType.RUN_TIME
    ):  # A bare `Total` of whole numbers more likely counts workers.
        offered = [
            each
            for each in offered
            if each.match is not Match.LOOSE
            or words(each.text) != ("total",)
            or not columns[each.position].is_whole
        ]
    fitting = [each for each in offered if _holds(wanted.type, columns[each.position], path)]
    if not fitting:
        # Its cells are then refused one by one, which says more than a missing column would.
        is_needed = wanted.required or wanted.type is ValueType.RUN_TIME
        fitting = [each for each in offered if is_needed or _is_meant(each, wanted, columns)]
    fitting = [each for each in fitting if each.match <= Match.NAME] or fitting
    fitting = [each for each in fitting if len(each.text) > 1] or fitting
    if not wanted.type.is_time:
        fitting = [each for each in fitting if columns[each.position].distinct > 1] or fitting
    if wanted.type in (ValueType.LABEL, ValueType.SIZE) or len(fitting) < 2:
        # The other labels and sizes still tell series apart.
        return next(iter(fitting), None)
    if wanted.type is ValueType.RUN_TIME:
        medians = {_without(each, {"median"}) for each in fitting if "median" in words(each.text)}
        means = [each for each in fitting if MEANS.intersection(words(each.text))]
        fitting = [e for e in fitting if e not in means or _without(e, MEANS) not in medians]
    first = fitting[0]
    for other in fitting[1:]:
        if not _are_equal(columns[first.position], columns[other.position]):
            raise InputError(
                f"{path}, line {header.line}: {first.text!r} and {other.text!r} could both be the "
                f"column {wanted.name!r}. "
                + ("Rename one." if first.text == other.text else _how_to_name(wanted, fitting))
            )
    return first


def no_column(path: Path, header: Header, wanted: Wanted, needed: str) -> InputError:
    seen = ", ".join(filter(None, header.cells))
    likely = timings(header.cells) if wanted.type.is_time else []
    return InputError(
        f"{path} has no column {wanted.name!r}: line {header.line} reads {short(seen, 200)}. "
        f"The header must name {needed}. "
        + _how_to_name(wanted, [Heading(text, 0) for text in likely or ["HEADING"]])
    )


def _how_to_name(wanted: Wanted, headings: Sequence[Heading]) -> str:
    options = (f"--column {shlex.quote(f'{wanted.name}={each.text}')}" for each in headings[:3])
    return f"Say which it is with {' or '.join(options)}."


def existing_path(table: Path, text: str) -> Path | None:
    # Unlike Path's own methods, these two accept any text.
    named = user_path(text)
    return next((each for each in (table.parent / named, named) if os.path.exists(each)), None)  # noqa: PTH110


def _holds(value_type: ValueType, cells: Cells, table: Path) -> bool:
    """Whether the cells are of this type. A column `gpu` may count them, or name their model."""
    sample = list(islice((text for text in cells.texts if not is_blank(text)), _SAMPLED_CELLS))
    if value_type is ValueType.FOLDER:
        return any(not text.isdigit() and _is_run(existing_path(table, text)) for text in sample)
    if len(cells.numbers):
        return value_type is not ValueType.WHOLE or cells.is_whole
    if value_type.is_text:
        return bool(sample)
    read = read_duration if value_type.is_time else read_size
    values = (value for text in sample for value in read(text)[:2] if value > 0)
    return any(value_type is not ValueType.WHOLE or value.is_integer() for value in values)


def _is_meant(heading: Heading, wanted: Wanted, columns: list[Cells]) -> bool:
    is_filled = any(columns[heading.position].texts)
    # Sizes such as `small` still make series.
    return is_filled and heading.match <= (
        Match.TYPED if wanted.type is ValueType.SIZE else Match.NAME
    )


def _is_run(path: Path | None) -> bool:
    try:
        if path and path.is_dir():
            return has_started(path) or bool(find_experiments(path))
    except InputError:
        return False
    return path is not None and ".cubex" in path.suffixes


def _without(heading: Heading, dropped: frozenset[str] | set[str]) -> tuple[str, ...]:
    return tuple(word for word in words(heading.text) if word not in dropped)


def _are_equal(one: Cells, other: Cells) -> bool:
    same_values = one.texts == other.texts and np.array_equal(one.numbers, other.numbers)
    return same_values and np.array_equal(one.codes, other.codes)
