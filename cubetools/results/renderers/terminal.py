"""Plain text that fits the terminal: the answer first, then its evidence."""

import re
import shutil
import sys
import textwrap

from cubetools.escapes import printable
from cubetools.results.description import Finding, Table
from cubetools.results.renderers.cells import notes_under, text_columns
from cubetools.results.renderers.fitting import fitted_lines
from cubetools.results.result import Result

_NARROW = 80
_WIDEST_PROSE = 100
_SPACE_BEFORE_UNIT = re.compile(" (?=%|[µmn]s)")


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
    # A stand-in for the space keeps a number on one line with its unit.
    glued = _SPACE_BEFORE_UNIT.sub("\0", printable(text))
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
    lines = fitted_lines(text_columns(table, complete), width)
    notes = [wrap(note, width) for note in notes_under(table, complete)]
    return "\n".join(filter(None, (wrap(table.title, width), "\n".join(lines), *notes)))
