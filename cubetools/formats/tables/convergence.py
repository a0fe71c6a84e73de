"""Reads a convergence study: a PETSc log, or a table of size, error and time from any solver."""

import io
from collections import defaultdict
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any

from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.petsc import is_petsc_log, parse_petsc_log
from cubetools.formats.refinements import Level, Refinements
from cubetools.formats.tables import Named
from cubetools.formats.tables.columns import ValueType, Wanted
from cubetools.formats.tables.headings import TIME_ALIASES
from cubetools.formats.tables.reader import TableColumns, has_columns, read_table
from cubetools.formats.tables.series import find_series
from cubetools.formats.text import open_text, read_rest

_DOFS = "dof, degrees of freedom, unknowns, size, problem size, n"
_METHOD = "solver, series, scheme, name, label, file, case"
COLUMNS = (
    Wanted("dofs", ValueType.WHOLE, _DOFS, positive=True),
    Wanted("error", ValueType.NUMBER, "err, l2 error, error l2, errors, e", blanks=True),
    Wanted("time_s", ValueType.RUN_TIME, f"solve time, {TIME_ALIASES}", positive=True),
    Wanted("method", ValueType.LABEL, _METHOD, required=False),
    Wanted("field", ValueType.LABEL, "variable, quantity, component", required=False),
)
# A plain-text log comes after whatever the program itself printed.
_HEAD_CHARACTERS = 1_000_000
_LONGEST_LINE = 10_000
_SAME_ERROR = 1.5
_SAME_TIME = 2.0


def is_convergence_study(path: StrPath, named: Named | None = None) -> bool:
    """Whether `tas` is the command for this file."""
    try:
        with open_text(user_path(path)) as file:
            return is_petsc_log(file.read(_HEAD_CHARACTERS)) or has_columns(path, COLUMNS, named)
    except InputError:
        return False


def read_refinements(
    path: StrPath, named: Named | None = None
) -> tuple[list[Refinements], list[TableColumns], list[str]]:
    """The series in a file, the columns that gave them if it is a table, and warnings."""
    place = user_path(path)
    if place.is_dir():
        raise InputError(f"{place} is a folder. Name the logs in it, as in {place / '*.csv'}")
    with open_text(place) as file:
        head = file.read(_HEAD_CHARACTERS) + file.readline(_LONGEST_LINE)
        if is_petsc_log(head):
            sources = (io.StringIO(head), file)
            lines = chain(*(iter(partial(each.readline, _LONGEST_LINE), "") for each in sources))
            return parse_petsc_log(place, head, lines), [], []
        table = read_table(place, COLUMNS, named, read_rest(place, file, head))
    series, methods, columns = find_series(table, ["method"], table.codes("field", "dofs"), "")
    studies: dict[tuple[str, int | str], dict[int, list[dict[str, Any]]]] = defaultdict(dict)
    for code, row in zip(series, table.rows(), strict=True):
        field = row.get("field", "0")
        by_size = studies[methods[code], int(field) if field.isdecimal() else field]
        by_size.setdefault(row["dofs"], []).append(row)
    repeats = (rows for by_size in studies.values() for rows in by_size.values())
    times = ([row["time_s"] for row in rows] for rows in repeats)
    if any(max(each) > _SAME_TIME * min(each) for each in times):
        table.warnings.append(
            f"{place}: rows of one size count as repeats, but their times differ widely. "
            "If they are different methods, name them in a column 'method'."
        )
    found = [
        Refinements(place, *key, tuple(_level(place, by_size[size]) for size in sorted(by_size)))
        for key, by_size in studies.items()
    ]
    return found, [columns], table.warnings


def _level(path: Path, repeats: list[dict[str, Any]]) -> Level:
    errors = [row["error"] for row in repeats if row["error"] is not None]
    if errors and max(errors) > _SAME_ERROR * min(errors):
        raise InputError(
            f"{path}: rows of one size (lines {repeats[0]['line']} and {repeats[1]['line']}) have "
            f"errors from {min(errors):g} to {max(errors):g}, so they are no repeats. Tell them "
            "apart in a column named 'method' or 'field'."
        )
    time_s = median(row["time_s"] for row in repeats)
    return Level(float(repeats[0]["dofs"]), median(errors) if errors else None, time_s)
