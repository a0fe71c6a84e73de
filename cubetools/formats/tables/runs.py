"""The columns of a table that give each run's time, or the Score-P folder that holds it."""

from pathlib import Path

import numpy as np

from cubetools.errors import InputError
from cubetools.formats.tables.cells import is_blank
from cubetools.formats.tables.choice import existing_path, no_column
from cubetools.formats.tables.columns import TIME_ALIASES, ValueType, Wanted
from cubetools.formats.tables.reader import InputTable

_FOLDER_ALIASES = "path, profile, directory, dir, experiment, scorep, run"
RUN_COLUMNS = (
    Wanted("seconds", ValueType.RUN_TIME, TIME_ALIASES, required=False, positive=True, blanks=True),
    Wanted("folder", ValueType.FOLDER, _FOLDER_ALIASES, required=False, blanks=True),
)


def run_folders(rows: InputTable) -> dict[int, Path]:
    """By row. A row may have a time, a folder, both or, if its run is still to come, neither."""
    named: dict[int, str] = {}
    if "folder" in rows:
        named = {row: text for row, text in enumerate(rows.arrays["folder"]) if text}
    elif "seconds" not in rows:
        if not (offered := rows.header.headings.get("folder")) or rows.header.cells[1:]:
            raise no_column(rows.path, rows.header, RUN_COLUMNS[0], "seconds, or a Score-P folder")
        named = {0: rows.cells[offered[0].position].text(0)}
    has_time = np.isfinite(rows.arrays.get("seconds", np.full(len(rows), np.nan)))
    for row in np.flatnonzero(~has_time).tolist() if "seconds" in rows else ():
        if not is_blank(text := rows.cells_of("seconds").text(row)):
            named[row] = text
    folders = {}
    for row, text in sorted(named.items()):
        if not (place := existing_path(rows.path, text)):
            raise InputError(
                f"{rows.where(row)}: {text[:80]!r} is neither a time, such as 12.5 or 0:01:30, "
                "nor a Score-P folder that exists beside the table."
            )
        folders[row] = place
    if not has_time.any() and not folders:
        raise InputError(
            f"{rows.path} has no times. Give each row its time or its Score-P folder, in a "
            "column named 'seconds'."
        )
    return folders
