"""A recursion's tasks by depth, as a user tabulated them."""

from dataclasses import dataclass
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
    rows = read_table(path, DEPTH_COLUMNS, named)
    if "time_s" not in rows and "mean_s" not in rows:
        raise InputError(
            f"{rows.path} has no column time_s, with the own time of each depth's tasks."
        )
    order = [row for row in np.argsort(rows["depth"], kind="stable").tolist() if rows["tasks"][row]]
    if not order or max(rows["depth"]) > _MOST_DEPTH:
        raise InputError(f"{rows.path} lists no task at any possible depth.")
    depths = np.array(rows["depth"], np.int64)[order]
    if (steps := np.diff(depths) != 1).any():
        at = int(steps.argmax()) + 1
        raise InputError(
            f"{rows.where(order[at])}: depth {depths[at]} follows depth {depths[at - 1]}. "
            "Give one row for each depth, and leave none out."
        )
    tasks = np.array(rows["tasks"], float)[order]
    has_sums = "time_s" in rows
    time_s = np.array(rows["time_s" if has_sums else "mean_s"])[order] * (1 if has_sums else tasks)
    if not time_s.sum() > 0:
        raise InputError(f"{rows.path}: every time is 0. Give the own time of each depth's tasks.")
    creation_s = sum(rows["creation_s"]) / float(tasks.sum()) if "creation_s" in rows else None
    return DepthTable(
        rows.path, depths, tasks, time_s, creation_s, tuple(rows.warnings), (rows.use(),)
    )
