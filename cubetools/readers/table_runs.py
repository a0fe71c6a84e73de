"""The columns of a table that give each run's time, or the Score-P folder that holds it."""

import os
from pathlib import Path

from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.readers.table import TIME_ALIASES, Kind, Rows, Wanted

_FOLDER_ALIASES = ("path", "profile", "directory", "dir", "experiment", "scorep", "run")
RUN_COLUMNS = (
    Wanted(
        "seconds", Kind.SECONDS_OR_TEXT, TIME_ALIASES, required=False, positive=True, blanks=True
    ),
    Wanted("folder", Kind.TEXT, _FOLDER_ALIASES, required=False, blanks=True),
)


def times_and_folders(rows: Rows) -> tuple[list[float | None], list[Path | None]]:
    """A row may have either, both or, if its run is still to come, neither."""
    times: list[float | None] = []
    folders: list[Path | None] = []
    # Under the heading `run`, people also count or name their repeats.
    may_be_names = rows.headings.get("folder", "").casefold() == "run"
    for row, (time, folder) in enumerate(zip(rows.get("seconds"), rows.get("folder"), strict=True)):
        if isinstance(time, str):
            time, folder = None, time
        place = _existing(rows.path, folder) if folder else None
        if folder and not place and not (time and may_be_names):
            raise InputError(
                f"{rows.where(row)}: {folder[:80]!r} is neither a time, such as 12.5 or 0:01:30, "
                "nor a Score-P folder that exists beside the table."
            )
        times.append(time)
        folders.append(None if time and may_be_names and folder and folder.isdigit() else place)
    if not any(times) and not any(folders):
        raise InputError(
            f"{rows.path} has no times. Give each row its time or its Score-P folder, in a "
            "column named 'seconds'."
        )
    return times, folders


def _existing(table: Path, text: str) -> Path | None:
    # Unlike Path's own methods, these two accept any text.
    named = user_path(text)
    return next((each for each in (table.parent / named, named) if os.path.exists(each)), None)  # noqa: PTH110
