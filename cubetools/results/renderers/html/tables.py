"""Chooses the rows of a table that a page has room for, and gives them as text."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from cubetools.arrays import Ints
from cubetools.results.description import Column, Table
from cubetools.results.renderers.cells import TextColumn, columns_at
from cubetools.results.renderers.names import LONGEST_TEXT, roomy_names, without_middle
from cubetools.units import Unit, count

_LONGEST_UNWRAPPED = 40
_CHARACTERS_PER_ROW = 120
"""Of names. Where they are longer, fewer rows fit."""
_FLAT_SHARE = 16
"""A flat table gets this many times fewer rows than a tree."""
_LEAST_ROWS = 100
_OPEN_ROWS = 40
_INCLUSIVE = "inclusive"


@dataclass(frozen=True)
class Cell:
    text: str
    order: str
    """The number to sort by, if it is one."""
    whole: str
    """The signature, if `text` is short for it."""

    @property
    def wraps(self) -> bool:
        return len(self.text) > _LONGEST_UNWRAPPED


@dataclass(frozen=True)
class Row:
    cells: list[Cell]
    level: int
    kind: str
    is_shown: bool


@dataclass(frozen=True)
class TableView:
    table: Table
    anchor: str
    columns: list[Column]
    rows: list[Row]
    name_column: int | None
    """In a tree, the one that is indented."""
    flame_column: int | None
    thinned: str


def table_view(table: Table, anchor: str, most_rows: int) -> TableView:
    if table.levels is not None and not (np.any(table.levels) or _has_flame(table)):
        table = replace(table, levels=None)
    columns = [column for column in table.columns if column.title and not column.tells_of_folding]
    texts = [at for at, column in enumerate(columns) if column.unit is Unit.TEXT]
    is_tree = table.levels is not None
    levels = np.zeros(len(table), int) if table.levels is None else np.asarray(table.levels)
    shown = np.arange(len(table)) if table.shown is None else np.asarray(table.shown, int)
    ranked = _heaviest_first(table, levels) if is_tree else _shown_first(len(table), shown)
    room = most_rows if is_tree else max(most_rows // _FLAT_SHARE, _LEAST_ROWS)
    kept = _fitting(ranked[:room], [columns[at] for at in texts], room * _CHARACTERS_PER_ROW)
    is_shown = np.zeros(len(table), bool)
    is_shown[ranked[np.isin(ranked, shown)][:_OPEN_ROWS]] = True
    if is_tree or (np.diff(shown) > 0).all():
        kept = np.sort(kept)
    kinds = next((column.values for column in table.columns if column.key == "kind"), None)
    numbers = kept.tolist()
    cells = [
        _cells(each, numbers)
        for each in columns_at(table, numbers)
        if not each.column.tells_of_folding
    ]
    rows = [
        Row(
            [column[at] for column in cells],
            int(levels[row]),
            str(kinds[row]) if is_tree and kinds is not None else "",
            bool(is_shown[row]),
        )
        for at, row in enumerate(numbers)
    ]
    flames = [at for at, column in enumerate(columns) if column.key == _INCLUSIVE]
    return TableView(
        table,
        anchor,
        columns,
        rows,
        name_column=texts[0] if is_tree else None,
        flame_column=flames[0] if is_tree and flames else None,
        thinned=_thinned(table, len(rows)) if len(rows) < len(table) else "",
    )


def _has_flame(table: Table) -> bool:
    return any(column.key == _INCLUSIVE for column in table.columns)


def _shown_first(length: int, shown: Ints) -> Ints:
    return np.append(shown, np.setdiff1d(np.arange(length), shown))


def _heaviest_first(table: Table, levels: Ints) -> Ints:
    """Every row comes after its ancestors, so any first few make a tree."""
    inclusive = (column.values for column in table.columns if column.key == _INCLUSIVE)
    given = next(inclusive, None) if table.weight is None else table.weight
    if given is None:
        return np.argsort(levels, kind="stable")
    weights = np.nan_to_num(np.abs(np.array(given, float))).tolist()
    below = [0.0] * (int(levels.max(initial=0)) + 2)
    for row, level in reversed(list(enumerate(levels.tolist()))):
        weights[row] = max(weights[row], below[level + 1])
        below[level], below[level + 1] = max(below[level], weights[row]), 0.0
    return np.lexsort((levels, np.negative(weights)))


def _fitting(rows: Ints, texts: list[Column], characters: int) -> Ints:
    lengths = [
        sum(min(len(str(column.values[row])), LONGEST_TEXT) for column in texts)
        for row in rows.tolist()
    ]
    return rows[np.cumsum(lengths) <= characters]


def _cells(column: TextColumn, rows: list[int]) -> list[Cell]:
    names = roomy_names(column.cells)
    cells = []
    for row, text in zip(rows, column.cells, strict=True):
        value = column.column.values[row]
        order = f"{float(value):.9g}" if isinstance(value, Real) and math.isfinite(value) else ""
        whole = "" if names[text] == text else without_middle(text, LONGEST_TEXT)
        cells.append(Cell(names[text], order, whole))
    return cells


def _thinned(table: Table, kept: int) -> str:
    which = "first" if table.levels is None else "largest"
    return (
        f"Thinned to keep the page small: these are the {which} {count(kept)} of "
        f"{count(len(table))} rows. `--table {table.key} --format csv` gives them all."
    )
