"""Reads a convergence study: a PETSc log, or a table of size, error and time from any solver."""

import io
from collections import defaultdict
from functools import partial
from itertools import chain
from statistics import median

from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.petsc import is_petsc_log, parse_petsc_log
from cubetools.formats.refinements import Level, Refinements
from cubetools.formats.tables import Named
from cubetools.formats.tables.columns import TIME_ALIASES, ValueType, Wanted
from cubetools.formats.tables.reader import (
    MOST_CHARACTERS,
    InputTable,
    TableColumns,
    has_columns,
    parse_table,
)
from cubetools.formats.tables.series import find_series
from cubetools.formats.text import checked_text, open_text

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
        text = checked_text(place, head + file.read(MOST_CHARACTERS), MOST_CHARACTERS)
    rows = parse_table(place, text, COLUMNS, named)
    methods, columns = find_series(rows, ["method"], rows.codes("field", "dofs"), default="")
    return _from_table(rows, list(map(methods.text, range(len(rows))))), [columns], rows.warnings


def _from_table(rows: InputTable, methods: list[str]) -> list[Refinements]:
    fields = [int(name) if name.isdecimal() else name for name in rows.get("field", "0")]
    settings = list(zip(fields, rows["dofs"], strict=True))
    series: dict[tuple[str, int | str], dict[float, list[int]]] = defaultdict(dict)
    for row, (method, (field, dofs)) in enumerate(zip(methods, settings, strict=True)):
        series[method, field].setdefault(dofs, []).append(row)
    studies = [
        Refinements(rows.path, *key, tuple(_level(rows, by_size[size]) for size in sorted(by_size)))
        for key, by_size in series.items()
    ]
    repeats = (each for by_size in series.values() for each in by_size.values())
    times = ([rows["time_s"][row] for row in each] for each in repeats)
    if any(max(each) > _SAME_TIME * min(each) for each in times):
        rows.warnings.append(
            f"{rows.path}: rows of one size count as repeats, but their times differ widely. "
            "If they are different methods, name them in a column 'method'."
        )
    return studies


def _level(rows: InputTable, repeats: list[int]) -> Level:
    errors = [rows["error"][row] for row in repeats if rows["error"][row] is not None]
    if errors and max(errors) > _SAME_ERROR * min(errors):
        lines = " and ".join(str(rows.lines[row]) for row in repeats[:2])
        raise InputError(
            f"{rows.path}: rows of one size (lines {lines}) have errors from {min(errors):g} to "
            f"{max(errors):g}, so they are no repeats. Tell them apart in a column named "
            "'method' or 'field'."
        )
    return Level(
        dofs=float(rows["dofs"][repeats[0]]),
        error=median(errors) if errors else None,
        time_s=median(rows["time_s"][row] for row in repeats),
    )
