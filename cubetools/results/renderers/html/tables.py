"""A table on a page: the rows that it opens with, and those that its script sorts and searches."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from cubetools.arrays import Floats
from cubetools.results.description import Table, Values
from cubetools.results.renderers.cells import columns_at
from cubetools.results.renderers.names import roomy_names, without_middle

_OPEN_ROWS = 40
_SORTED_ROWS = 20
"""The script shows so many after sorting, so these extremes of each column are always kept."""


def table_data(table: Table, most_rows: int) -> dict[str, Any]:
    """With no `most_rows`, just the opening rows. A cell is a text and what that is short for."""
    shown = np.asarray(range(len(table)) if table.shown is None else table.shown, int)
    shown = (shown if len(shown) else np.arange(len(table))[:_SORTED_ROWS])[:_OPEN_ROWS]
    table = replace(table, columns=[each for each in table.columns if each.key != "folded"])
    numbers = {c.key: _numbers(c.values) for c in table.columns if c.title and not c.is_text}
    kept = np.union1d(shown, np.arange(min(len(table), most_rows)))
    for values in numbers.values() if 0 < most_rows < len(table) else ():
        extremes = [np.argsort(each, kind="stable")[:_SORTED_ROWS] for each in (values, -values)]
        kept = np.union1d(kept, extremes)
    columns = []
    for each in columns_at(table, kept.tolist()):
        pairs = zip(roomy_names(each.cells), each.cells, strict=True)
        cells = [(text, "" if text == whole else without_middle(whole)) for text, whole in pairs]
        own = None if each.column.is_text else numbers[each.column.key][kept]
        columns.append({"title": each.column.title, "cells": cells, "values": own})
    return {
        "total": len(table),
        "first": kept.searchsorted(shown).tolist(),
        "sorted_rows": _SORTED_ROWS,
        "levels": np.zeros_like(kept) if table.levels is None else np.asarray(table.levels)[kept],
        "columns": columns,
    }


def _numbers(values: Values) -> Floats:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values.astype(np.float64)
    return np.array([each if isinstance(each, Real) else np.nan for each in values], float)
