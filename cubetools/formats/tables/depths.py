"""A recursion's tasks by depth, as a user tabulated them."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.errors import InputError
from cubetools.formats.experiment import StrPath
from cubetools.formats.tables import Named
from cubetools.formats.tables.columns import ValueType, Wanted
from cubetools.formats.tables.reader import TableColumns, read_table

DEPTH_COLUMNS = (
    Wanted("depth", ValueType.WHOLE, "depth level, level, recursion depth, recursion level"),
    Wanted("tasks", ValueType.WHOLE, "count, visits, instances"),
    Wanted("mean_s", ValueType.SECONDS, "mean own time", required=False),
    Wanted("time_s", ValueType.SECONDS, "own time, sum, total", required=False),
    Wanted("creation_s", ValueType.SECONDS, required=False),
)
_MOST_DEPTH = 10**9


@dataclass(frozen=True, eq=False)
class DepthTable:
    path: Path
    depths: Ints
    """Rising by one from row to row."""
    tasks: Floats
    time_s: Floats
    """The own time of all tasks at a depth."""
    creation_s: float | None = None
    """The mean time to create one task, if the table has it."""
    warnings: tuple[str, ...] = ()
    columns: tuple[TableColumns, ...] = ()


def read_depth_table(path: StrPath, named: Named | None = None) -> DepthTable:
    table = read_table(path, DEPTH_COLUMNS, named)
    path, used = table.path, table.used
    if "time_s" not in used and "mean_s" not in used:
        raise InputError(f"{path} has no column time_s, with the own time of each depth's tasks.")
    rows = sorted((row for row in table.rows() if row["tasks"]), key=lambda row: row["depth"])
    if not rows or rows[-1]["depth"] > _MOST_DEPTH:
        raise InputError(f"{path} lists no task at any possible depth.")
    for above, row in pairwise(rows):
        if row["depth"] != above["depth"] + 1:
            raise InputError(
                f"{path}, line {row['line']}: depth {row['depth']} follows depth {above['depth']}. "
                "Give one row for each depth, and leave none out."
            )
    depths, tasks = np.array([(row["depth"], row["tasks"]) for row in rows]).T
    times = [row["time_s"] if "time_s" in used else row["mean_s"] * row["tasks"] for row in rows]
    if not any(times):
        raise InputError(f"{path}: every time is 0. Give the own time of each depth's tasks.")
    tasks, creation = tasks.astype(float), used.get("creation_s")
    creation_s = float(sum(creation.numbers) / tasks.sum()) if creation else None
    notes = tuple(table.warnings), (TableColumns.of(table),)
    return DepthTable(path, depths, tasks, np.array(times), creation_s, *notes)
