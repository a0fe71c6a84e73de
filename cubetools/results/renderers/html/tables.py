"""A table on a page: a few rows as text, and as data those that its script sorts and searches."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.results.description import Column, Table
from cubetools.results.renderers.cells import TextColumn, columns_at
from cubetools.results.renderers.html.packing import packed
from cubetools.results.renderers.names import LONGEST_TEXT, roomy_names, without_middle
from cubetools.units import Unit, count

_OPEN_ROWS = 40
_SORTED_ROWS = 20
"""The script shows so many after sorting, so these extremes of each column are always kept."""


@dataclass(frozen=True)
class TableView:
    table: Table
    anchor: str
    columns: list[Column]
    rows: list[tuple[int, list[tuple[str, str]]]]
    """Each has a level and cells. A cell has a text, and the signature that it is short for."""
    data: str
    shortened: str
    is_covered: bool


def table_view(table: Table, anchor: str, most_rows: int, is_covered: bool) -> TableView:
    """An explorer shows all of a table that it covers, so that gets no data."""
    columns = [column for column in table.columns if column.title and not column.tells_of_folding]
    levels = np.zeros(len(table), int) if table.levels is None else np.asarray(table.levels)
    shown = np.asarray(range(len(table)) if table.shown is None else table.shown, int)
    shown = (shown if len(shown) else np.arange(len(table))[:_SORTED_ROWS])[:_OPEN_ROWS]
    numbers = [_numbers(column) for column in columns]
    kept = shown if is_covered else _kept(len(table), shown, numbers, most_rows)
    cells = [
        _cells(each)
        for each in columns_at(table, kept.tolist())
        if not each.column.tells_of_folding
    ]
    place = {row: at for at, row in enumerate(kept.tolist())}
    first = [place[row] for row in shown.tolist()]
    data: dict[str, Any] = {
        "total": len(table),
        "first": first,
        "sorted_rows": _SORTED_ROWS,
        "levels": levels[kept],
        "columns": [
            {"cells": own, "values": None if values is None else values[kept]}
            for own, values in zip(cells, numbers, strict=True)
        ],
    }
    command = f"`--table {table.key} --format csv`"
    rest = f"{count(len(shown))} of {count(len(table))} rows. {command} gives all."
    return TableView(
        table,
        anchor,
        columns,
        [(int(levels[kept[at]]), [own[at] for own in cells]) for at in first],
        data="" if is_covered else packed(data),
        shortened=rest if len(shown) < len(table) else "",
        is_covered=is_covered,
    )


def _numbers(column: Column) -> Floats | None:
    if column.unit is Unit.TEXT:
        return None
    if isinstance(column.values, np.ndarray) and column.values.dtype.kind in "biuf":
        return column.values.astype(np.float64)
    return np.array([each if isinstance(each, Real) else np.nan for each in column.values], float)


def _kept(length: int, shown: Ints, columns: list[Floats | None], most: int) -> Ints:
    kept = [shown, np.arange(min(length, most))]
    for values in (each for each in columns if each is not None and length > most):
        kept += [np.argsort(way * values, kind="stable")[:_SORTED_ROWS] for way in (1, -1)]
    return np.unique(np.concatenate(kept))


def _cells(column: TextColumn) -> list[tuple[str, str]]:
    names = roomy_names(column.cells)
    return [
        (names[text], "" if names[text] == text else without_middle(text, LONGEST_TEXT))
        for text in column.cells
    ]
