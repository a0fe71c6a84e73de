"""The columns of a table that give each run's time, or the Score-P folder that holds it."""

from pathlib import Path

import numpy as np

from cubetools.arrays import Floats
from cubetools.errors import InputError
from cubetools.formats.tables.columns import InputTable, ValueType, Wanted
from cubetools.formats.tables.headings import TIME_ALIASES
from cubetools.formats.tables.numbers import is_blank
from cubetools.formats.tables.reader import existing_path, no_column

_FOLDER_ALIASES = "path, profile, directory, dir, experiment, scorep, run"
RUN_COLUMNS = (
    Wanted("seconds", ValueType.RUN_TIME, TIME_ALIASES, required=False, positive=True, blanks=True),
    Wanted("folder", ValueType.FOLDER, _FOLDER_ALIASES, required=False, blanks=True),
)


def times_and_folders(table: InputTable) -> tuple[Floats, dict[int, Path]]:
    """By row. A row may have a time, a folder, both or, if its run is still to come, neither."""
    seconds, folder = table.used.get("seconds"), table.used.get("folder")
    if not seconds and not folder:
        if table.columns != table.offered("folder"):
            raise no_column(table, RUN_COLUMNS[0], "seconds, or a Score-P folder")
        folder = table.columns[0]  # It names no run, and the message below says so.
    times = seconds.numbers if seconds else np.full(len(table.lines), np.nan)
    named = {row: cell for row, cell in enumerate(folder.cells if folder else ()) if cell}
    if seconds:
        untimed = np.flatnonzero(np.isnan(times)).tolist()
        named |= {row: seconds.cells[row] for row in untimed if not is_blank(seconds.cells[row])}
    folders = {}
    for row, text in sorted(named.items()):
        if not (place := existing_path(table.path, text)):
            raise InputError(
                f"{table.path}, line {table.lines[row]}: {text[:80]!r} is neither a time, such as "
                "12.5 or 0:01:30, nor a Score-P folder that exists beside the table."
            )
        folders[row] = place
    if np.isnan(times).all() and not folders:
        raise InputError(
            f"{table.path} has no times. Give each row its time or its Score-P folder, in a "
            "column named 'seconds'."
        )
    return times, folders
