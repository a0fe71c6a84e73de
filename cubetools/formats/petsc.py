"""Reads the refinements in PETSc's CSV and Python-form logs. The latter is parsed, never run."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cubetools.errors import InputError
from cubetools.formats.refinements import Level, Refinements
from cubetools.formats.tables.columns import ValueType, Wanted
from cubetools.formats.tables.reader import read_table

_Row = dict[str, Any]

_STAGE = re.compile(r"convest refinement level (\d{1,6})", re.IGNORECASE)
_ERROR_EVENT = "convest error"
# Each of these contains the next, so the first that ran is the whole solve.
_SOLVE_EVENTS = ("tsstep", "snessolve", "kspsolve")
_EVENT = re.compile(rf"\b({'|'.join((_ERROR_EVENT, *_SOLVE_EVENTS))})\b(?! \w)", re.IGNORECASE)
_SLOTS = range(8)
_UNUSED = -1

_CSV_HEADER = re.compile(r"^(?=.*stage.?name)(?=.*event.?name)", re.IGNORECASE | re.MULTILINE)
_CSV_COLUMNS = (
    Wanted("Stage Name", ValueType.LABEL),
    Wanted("Event Name", ValueType.LABEL),
    Wanted("Rank", ValueType.WHOLE),
    Wanted("Count", ValueType.WHOLE),
    Wanted("Time", ValueType.SECONDS),
    *(
        Wanted(f"{name}{slot}", ValueType.NUMBER, required=slot == 0, signed=True, blanks=True)
        for name in ("dof", "e")
        for slot in _SLOTS
    ),
)
_PYTHON_START = re.compile(r"^[ \t]*(Stages|LocalTimes) ?[=\[]", re.MULTILINE)
_PLAIN = re.compile("PETSc Performance Summary|WIDEN YOUR WINDOW")
_PYTHON_SIZE = re.compile(r"\s*size ?= ?(\d{1,9})\s*$")
_PYTHON_EVENT = re.compile(r"""\s*Stages\[["']([^]]*)["']\]\[["']([^]]*)["']\]\[(\d{1,9})\] *=""")
_PYTHON_KEYS = ("count", "time", "dof", "error")
_PYTHON_ENTRY = re.compile(r"""["'](count|time|dof|error)["'] *: *(\[[^]\[]*\]|[^,}]*)""")
_HOW_TO_LOG = "-log_view :log.csv:ascii_csv"


def is_petsc_log(head: str) -> bool:
    """Judges by the start of a file."""
    return any(form.search(head) for form in (_PYTHON_START, _PLAIN, _CSV_HEADER))


def parse_petsc_log(path: Path, head: str, lines: Iterable[str]) -> list[Refinements]:
    if _PLAIN.search(head):
        raise InputError(
            f"{path} is PETSc's plain-text log, which has no sizes and no errors. "
            f"Run again with {_HOW_TO_LOG}"
        )
    rows, ranks = _rows(path, _as_csv(path, lines) if _PYTHON_START.search(head) else lines)
    levels: dict[int, dict[str, dict[int, _Row]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        last_dofs, last_error = row.get("dof7"), row.get("e7")
        if row["dof0"] and (last_dofs is None or (last_dofs == _UNUSED and last_error is None)):
            raise _cut_short(path, f"line {row['line']} lacks some of its 8 sizes and 8 errors")
        if stage := _STAGE.search(row["Stage Name"]):
            by_rank = levels[int(stage[1])][row["Event Name"].lower()]
            if by_rank.setdefault(row["Rank"], row) is not row:
                where = f"{path}, line {row['line']}"
                raise InputError(f"{where} repeats an earlier event. Keep one log in each file.")
    fields: dict[int, list[Level]] = defaultdict(list)
    for level, events in sorted(levels.items()):
        if (found := min(map(len, events.values()))) < (ranks or 0):
            raise _cut_short(path, f"level {level} has {found} of {ranks} ranks")
        solves = (events[name].values() for name in _SOLVE_EVENTS)
        solve = next((each for each in solves if any(row["Count"] for row in each)), ())
        time_s = max((row["Time"] for row in solve), default=None)
        # Sizes and errors are global, and every rank repeats them.
        logged = next((row for row in events[_ERROR_EVENT].values() if row["dof0"]), {})
        for field in _SLOTS:
            dofs, error = logged.get(f"dof{field}"), logged.get(f"e{field}")
            if dofs and dofs > 0:
                fields[field].append(Level(dofs, None if error == _UNUSED else error, time_s))
    if not fields:
        raise _no_refinements(path)
    return [
        Refinements(path, "", field, tuple(sorted(levels, key=lambda each: each.dofs)), ranks)
        for field, levels in sorted(fields.items())
    ]


def _no_refinements(path: Path) -> InputError:
    return InputError(
        f"{path} has no sizes and errors in stages named 'ConvEst Refinement Level K'. Run again "
        f"with -snes_convergence_estimate -convest_num_refine 4 {_HOW_TO_LOG}"
    )


def _cut_short(path: Path, what: str) -> InputError:
    return InputError(f"{path} is cut short or damaged: {what}. Write or copy the log again.")


def _matters(line: str) -> bool:
    return bool(_STAGE.search(line) and _EVENT.search(line))


def _rows(path: Path, lines: Iterable[str]) -> tuple[list[_Row], int | None]:
    """The events that matter, and the number of ranks."""
    # A log has a thousand rows for each rank. Empty lines stand in for those that do not matter.
    kept = io.StringIO()
    has_header = has_rows = False
    for line in lines:
        is_header, is_row = not has_header and bool(_CSV_HEADER.match(line)), _matters(line)
        has_header, has_rows = has_header or is_header, has_rows or is_row
        kept.write(line if is_header or is_row else "\n")
    if not has_rows:
        raise _no_refinements(path)
    table = read_table(path, _CSV_COLUMNS, text=kept.getvalue())
    # The header's last cell is no heading, but the number of ranks.
    ranks = (int(each) for each in table.headings if re.fullmatch(r"\d{1,9}", each))
    return table.rows(), next(ranks, None)


def _as_csv(path: Path, lines: Iterable[str]) -> Iterator[str]:
    """Each line of the Python form, as the CSV form has it."""
    header = ",".join(each.name for each in _CSV_COLUMNS)
    for number, line in enumerate(lines, 1):
        if _matters(line) and (event := _PYTHON_EVENT.match(line)):
            entries = dict(_PYTHON_ENTRY.findall(line))
            if not entries.keys() >= {"count", "time"} or "}" not in line:
                raise _cut_short(path, f"line {number} is not a whole event")
            values = (entries.get(key, "").strip("[] ") for key in _PYTHON_KEYS)
            # PETSc ends every number without a point in one, even `1e-05.`.
            yield ",".join([*event.groups(), *values, "\n"]).replace(".,", ",")
        elif size := _PYTHON_SIZE.match(line):
            yield f"{header},{size[1]}\n"
        else:
            yield f"{header}\n" if _PYTHON_START.match(line) else "\n"
