"""Reads the refinements in PETSc's CSV and Python-form logs. The latter is parsed, never run."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cubetools.errors import InputError
from cubetools.formats.refinements import Level, Refinements
from cubetools.formats.tables.columns import ValueType, Wanted
from cubetools.formats.tables.reader import read_table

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
_PYTHON_EVENT = re.compile(r"""\s*Stages\[["'][^]]*\]\[["']([^]]*)["']\]\[(\d{1,9})\] *=(.*)""")
_PYTHON_ENTRY = re.compile(r"""["'](count|time|dof|error)["'] *: *(\[[^]\[]*\]|[^,}]*)""")
_HOW_TO_LOG = "-log_view :log.csv:ascii_csv"


class _Record(NamedTuple):
    """One event on one rank in one refinement."""

    line: int
    level: int
    event: str
    rank: int
    calls: float
    time_s: float
    dofs: list[float | None]
    errors: list[float | None]


def is_petsc_log(head: str) -> bool:
    """Judges by the start of a file."""
    return any(form.search(head) for form in (_PYTHON_START, _PLAIN, _CSV_HEADER))


def parse_petsc_log(path: Path, head: str, lines: Iterable[str]) -> list[Refinements]:
    if _PLAIN.search(head):
        raise InputError(
            f"{path} is PETSc's plain-text log, which has no sizes and no errors. "
            f"Run again with {_HOW_TO_LOG}"
        )
    records, ranks = (_python_records if _PYTHON_START.search(head) else _csv_records)(path, lines)
    levels: dict[int, dict[str, dict[int, _Record]]] = defaultdict(lambda: defaultdict(dict))
    for each in records:
        if levels[each.level][each.event].setdefault(each.rank, each) is not each:
            raise InputError(
                f"{path}, line {each.line} repeats an earlier event. Keep one log in each file."
            )
    fields: dict[int, list[Level]] = defaultdict(list)
    for level, events in sorted(levels.items()):
        if (found := min(map(len, events.values()))) < (ranks or 0):
            raise _cut_short(path, f"level {level} has {found} of {ranks} ranks")
        solves = (events[name].values() for name in _SOLVE_EVENTS)
        solve = next((each for each in solves if any(record.calls for record in each)), None)
        time_s = max(record.time_s for record in solve) if solve else None
        # Sizes and errors are global, and every rank repeats them.
        if logged := next((each for each in events[_ERROR_EVENT].values() if any(each.dofs)), None):
            for field, (dofs, error) in enumerate(zip(logged.dofs, logged.errors, strict=True)):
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


def _level_in(line: str) -> int | None:
    """The refinement, for a line with one of the events that matter."""
    stage = _STAGE.search(line)
    return int(stage[1]) if stage and _EVENT.search(line) else None


def _csv_records(path: Path, lines: Iterable[str]) -> tuple[list[_Record], int | None]:
    # A log has a thousand rows for each rank. Empty lines stand in for those that do not matter.
    kept = io.StringIO()
    has_header = has_rows = False
    for line in lines:
        is_header = not has_header and bool(_CSV_HEADER.match(line))
        is_row = _level_in(line) is not None
        has_header, has_rows = has_header or is_header, has_rows or is_row
        kept.write(line if is_header or is_row else "\n")
    if not has_rows:
        raise _no_refinements(path)
    table = read_table(path, _CSV_COLUMNS, text=kept.getvalue())
    records = []
    for row in table.rows():
        dofs, errors = ([row.get(f"{name}{slot}") for slot in _SLOTS] for name in ("dof", "e"))
        if dofs[0] and (dofs[-1] is None or (dofs[-1] == _UNUSED and errors[-1] is None)):
            raise _cut_short(path, f"line {row['line']} lacks some of its 8 sizes and 8 errors")
        if stage := _STAGE.search(row["Stage Name"]):
            event = row["Event Name"].lower(), row["Rank"], row["Count"], row["Time"]
            records.append(_Record(row["line"], int(stage[1]), *event, dofs, errors))
    # The header's last cell is no heading, but the number of ranks.
    ranks = (int(each) for each in table.headings if re.fullmatch(r"\d{1,9}", each))
    return records, next(ranks, None)


def _python_records(path: Path, lines: Iterable[str]) -> tuple[list[_Record], int | None]:
    records, ranks = [], None
    for number, line in enumerate(lines, 1):
        if ranks is None and (size := _PYTHON_SIZE.match(line)):
            ranks = int(size[1])
        elif (level := _level_in(line)) is not None and (event := _PYTHON_EVENT.match(line)):
            try:
                values = _python_values(event[3])
            except (ValueError, KeyError) as error:
                raise _cut_short(path, f"line {number} is not a whole event") from error
            records.append(_Record(number, level, event[1].lower(), int(event[2]), *values))
    return records, ranks


def _python_values(text: str) -> tuple[float, float, list[float | None], list[float | None]]:
    entries = dict(_PYTHON_ENTRY.findall(text))
    count, time_s = _number(entries["count"]), _number(entries["time"])
    dofs, errors = (
        [_number(each) for each in entries.get(key, "").strip("[]").split(",") if each.strip()]
        for key in ("dof", "error")
    )
    if count is None or time_s is None or len(dofs) != len(errors) or "}" not in text:
        raise ValueError(text)
    return count, time_s, dofs, errors


def _number(text: str) -> float | None:
    # PETSc ends every number without a point in one, even `nan.` and `inf.`.
    value = float(text.strip().removesuffix("."))
    return value if math.isfinite(value) else None
