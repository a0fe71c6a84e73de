"""Lays a result, or each result of a report, out as a section with anchors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from markupsafe import Markup

from cubetools.results.description import Description, Figure, Finding
from cubetools.results.renderers import MOST_FIGURES
from cubetools.results.renderers.html.tables import TableView, table_view
from cubetools.results.result import Result
from cubetools.units import counted

_FULL_SIZE_TREES = 2
"""With more trees than these on a page, they share the room."""


@dataclass(frozen=True)
class FigureView:
    figure: Figure
    anchor: str
    svg: Markup
    is_wide: bool


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    subject: str
    findings: Sequence[Finding]
    figures: Sequence[FigureView]
    tables: Sequence[TableView]
    warnings: Sequence[str]
    command: str = ""
    label: str = ""
    """Which input it is about."""
    has_namesakes: bool = False

    def link(self, finding: Finding) -> str:
        """The anchor of the finding's evidence, or else the section's."""
        anchors = {view.table.key: view.anchor for view in self.tables}
        anchors |= {view.figure.key: view.anchor for view in self.figures}
        return anchors.get(finding.evidence, self.anchor)


@dataclass(frozen=True)
class Page:
    title: str
    subject: str
    sections: Sequence[Section]
    ranked: Sequence[tuple[Finding, Section]] | None = None
    """A report opens with them."""


def page_view(result: Result, only_table: str | None, most_rows: int) -> Page:
    about = result.description
    if only_table:
        about = Description(about.title, about.subject, tables=[result.table(only_table)])
    if not about.parts:
        section = _section("result", about, result.warnings, most_rows)
        return Page(about.title, about.subject, [section])
    tables = (table for part in about.parts for table in part.result.description.tables)
    large = sum(table.levels is not None and len(table) > most_rows // 4 for table in tables)
    most_rows = most_rows * _FULL_SIZE_TREES // max(large, _FULL_SIZE_TREES)
    counts = Counter(part.analysis for part in about.parts)
    sections = {
        part.key: replace(
            _section(part.key, part.description, part.result.warnings, most_rows),
            command=part.command,
            label=part.label,
            has_namesakes=counts[part.analysis] > 1,
        )
        for part in about.parts
    }
    inputs = Description("What was measured", tables=about.tables)
    measured = _section("measured", inputs, result.warnings, most_rows)
    ranked = [(finding, sections[part.key]) for finding, part in about.ranked]
    return Page(about.title, about.subject, [measured, *sections.values()], ranked)


def _section(anchor: str, about: Description, warnings: Sequence[str], most_rows: int) -> Section:
    figures = about.figures[:MOST_FIGURES]
    if more := about.figures[MOST_FIGURES:]:
        rest = f"{counted(len(more), 'more figure')} left out. Draw one with --plot and --figure."
        warnings = [*warnings, rest]
    return Section(
        anchor,
        about.title,
        about.subject,
        about.findings,
        [_figure(figure, f"{anchor}-figure-{figure.key}") for figure in figures],
        [
            table_view(table, f"{anchor}-table-{table.key}", most_rows)
            for table in about.tables
            if len(table) and any(column.title for column in table.columns)
        ],
        warnings,
    )


def _figure(figure: Figure, anchor: str) -> FigureView:
    from cubetools.results.renderers.figures import inline_svg
    from cubetools.results.renderers.figures.panel import is_wide

    return FigureView(figure, anchor, Markup(inline_svg(figure, anchor)), is_wide(figure))
