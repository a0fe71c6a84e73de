"""A recursion's tasks by depth, as a user tabulated them."""

from dataclasses import dataclass
from pathlib import Path

from cubetools.arrays import Floats, Ints
from cubetools.formats.tables.used_columns import TableColumns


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
