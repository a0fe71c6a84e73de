"""Tables that users type or save from a spreadsheet. This file is all that other inputs load."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from cubetools.file_names import user_path
from cubetools.formats.experiment import StrPath, is_named_like_measurement, whole_of

Named: TypeAlias = Mapping[str, str | Sequence[str]]
"""The user's choice of headings, such as `{"time": "wall", "ignore": ["host", "flags"]}`."""

# Spreadsheets cannot be read, but deserve the message that says how to save them.
_ENDINGS = (".csv", ".tsv", ".tab", ".txt", ".dat", ".md", ".xlsx", ".xls", ".ods")


def is_table(path: StrPath) -> bool:
    """Whether a path is named like a table, is a pipe, or is a file with a table's header."""
    place = user_path(path)
    if is_named_like_measurement(place) or place.is_dir():
        return False
    if place.suffix.lower() in _ENDINGS or place.is_fifo():
        return not whole_of(place)
    from cubetools.formats.tables.reader import IN_EVERY_TABLE, has_columns

    return place.is_file() and not whole_of(place) and has_columns(place, [IN_EVERY_TABLE])
