"""Plain text that fits the terminal: the answer first, then its evidence."""

import shutil
import sys
import textwrap

from tabulate import tabulate

from cubetools.analysis.description import Finding, Table
from cubetools.analysis.result import Result
from cubetools.reporters import shortened
from cubetools.reporters.cells import TextColumn, notes_under, printable, text_columns

_NARROW = 80
_WIDEST_PROSE = 100
_READABLE_NAME = 24
_READABLE_CALL = 28
_SHORTEST_NAME = 8
_GUTTER = 2


def render(result: Result, table: str | None = None) -> str:
    is_terminal = sys.stdout is not None and sys.stdout.isatty()
    width = max(shutil.get_terminal_size().columns, _NARROW) if is_terminal else _NARROW
    if table:
        return _table(result.table(table), width, complete=True) + "\n"
    description = result.description
    if description.verbatim:
        return description.verbatim
    blocks = [wrap(description.subject, width)]
    blocks += [_finding(finding, width) for finding in description.findings]
    blocks += [_table(each, width) for each in description.tables if len(each) and not each.detail]
    return "\n\n".join(block for block in blocks if block) + "\n"


def wrap(text: str, width: int = _NARROW, indent: str = "") -> str:
    # A no-break space keeps a number on one line with its unit.
    glued = printable(text)
    for unit in ("%", "µs", "ms", "ns"):
        glued = glued.replace(f" {unit}", f"\0{unit}")
    return textwrap.fill(
        glued,
        min(width, _WIDEST_PROSE),
        initial_indent=indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
    ).replace("\0", " ")


def _finding(finding: Finding, width: int) -> str:
    lines = [wrap(finding.headline, width)]
    lines += [wrap(text, width, "  ") for text in (finding.reason, finding.action) if text]
    if finding.code:
        lines += ["", *(f"    {printable(line)}".rstrip() for line in finding.code.split("\n"))]
    return "\n".join(lines)


def _table(table: Table, width: int, complete: bool = False) -> str:
    columns = text_columns(table, complete)
    widths = _fit(columns, width)
    cells = [
        [
            indent + shortened(cell, room - len(indent))
            for indent, cell in zip(column.indents, column.cells, strict=True)
        ]
        for column, room in zip(columns, widths, strict=True)
    ]
    titles = [printable(column.column.title) for column in columns]
    # The heading goes in as a row: tabulate pads real headings, and width is scarce.
    grid = tabulate(
        [
            [shortened(title, room) for title, room in zip(titles, widths, strict=True)],
            ["-" * room for room in widths],
            *zip(*cells, strict=True),
        ],
        tablefmt="plain",
        colalign=["left" if column.is_text else "right" for column in columns],
        disable_numparse=True,
        preserve_whitespace=True,
    )
    notes = [wrap(note, width) for note in notes_under(table, complete)]
    return "\n".join(filter(None, (wrap(table.title, width), grid, *notes)))


def _fit(columns: list[TextColumn], width: int) -> list[int]:
    """Shortens long names, then drops optional columns from `columns`, until the table fits."""
    while True:
        widths = [min(_natural_width(column), width) for column in columns]
        optional = [column for column in columns if column.column.optional]
        is_tree = any(any(column.indents) for column in columns)
        floor = (_READABLE_CALL if is_tree else _READABLE_NAME) if optional else _SHORTEST_NAME
        excess = sum(widths) + _GUTTER * (len(columns) - 1) - width
        indents = {
            at: max(map(len, column.indents), default=0)
            for at, column in enumerate(columns)
            if column.is_text
        }
        while excess > 0 and indents:
            at = max(indents, key=lambda at: (widths[at] - indents[at], at))
            if widths[at] - indents[at] <= floor:
                break
            widths[at] -= 1
            excess -= 1
        if excess <= 0 or not optional:
            return widths
        columns[:] = [column for column in columns if column is not optional[-1]]


def _natural_width(column: TextColumn) -> int:
    lengths = (
        len(indent) + len(cell) for indent, cell in zip(column.indents, column.cells, strict=True)
    )
    return max(len(printable(column.column.title)), max(lengths, default=0))
