"""GitHub-flavoured Markdown, for issues, wikis and CI comments."""

import re
import textwrap

from tabulate import tabulate

from cubetools.escapes import printable
from cubetools.results.description import Finding, Table
from cubetools.results.renderers.cells import notes_under, text_columns
from cubetools.results.renderers.names import roomy_names
from cubetools.results.result import Result

_MARKUP = re.compile(r"[\\`*_\[\]|$~#]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def render(result: Result, table: str | None = None) -> str:
    if table:
        return _table(result.table(table), complete=True) + "\n"
    description = result.description
    blocks = [f"## {_literal(description.title)}", _literal(description.subject)]
    blocks += [_finding(finding) for finding in description.findings]
    blocks += [_table(each) for each in description.tables if len(each) and not each.detail]
    blocks += [f"> Warning: {_literal(warning)}" for warning in result.warnings]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)


def _finding(finding: Finding) -> str:
    sentences = [_literal(text) for text in (finding.reason, finding.action) if text]
    prose = " ".join([f"**{_literal(finding.headline)}**", *sentences])
    # Indented rather than fenced, so that no text inside can end the block.
    code = "\n".join(printable(line) for line in finding.code.split("\n"))
    return f"{prose}\n\n{textwrap.indent(code, '    ')}" if code else prose


def _table(table: Table, complete: bool = False) -> str:
    columns = text_columns(table, complete)
    cells = []
    for each in columns:
        names = each.cells if complete else roomy_names(each.cells)
        cells.append(
            [indent + _literal(name) for indent, name in zip(each.indents(), names, strict=True)]
        )
    sides = ["left" if each.column.is_text else "right" for each in columns]
    grid = tabulate(
        list(zip(*cells, strict=True)),
        headers=[_literal(each.column.title) for each in columns],
        tablefmt="pipe",
        colalign=sides if cells[0] else None,
        disable_numparse=True,
    )
    parts = (f"### {_literal(table.title)}", grid, *map(_literal, notes_under(table, complete)))
    return "\n\n".join(part for part in parts if part)
