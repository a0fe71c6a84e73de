"""Lays a result, or each result of a report, out as a section with anchors."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from cubetools.results.description import Description, Figure, Finding
from cubetools.results.renderers import MOST_FIGURES
from cubetools.results.renderers.html.tables import TableView, table_view
from cubetools.results.result import Part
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
    about: Description
    warnings: Sequence[str]
    figures: Sequence[FigureView]
    tables: Sequence[TableView]
    part: Part | None

    def link(self, finding: Finding) -> str:
        """The anchor of the finding's evidence, or else the section's."""
        anchors = {view.table.key: view.anchor for view in self.tables}
        anchors |= {view.figure.key: view.anchor for view in self.figures}
        return anchors.get(finding.evidence, self.anchor)


def sections_of(page: Description, warnings: Sequence[str], most_rows: int) -> dict[str, Section]:
    """By anchor, which for a part is its key."""
    if not page.parts:
        return {"result": _section("result", page, warnings, most_rows)}
    tables = (table for part in page.parts for table in part.description.tables)
    large = sum(table.levels is not None and len(table) > most_rows // 4 for table in tables)
    most_rows = most_rows * _FULL_SIZE_TREES // max(large, _FULL_SIZE_TREES)
    inputs = Description("What was measured", tables=page.tables)
    return {"measured": _section("measured", inputs, warnings, most_rows)} | {
        part.key: _section(part.key, part.description, part.result.warnings, most_rows, part)
        for part in page.parts
    }


def _section(
    anchor: str, about: Description, warnings: Sequence[str], rows: int, part: Part | None = None
) -> Section:
    if more := about.figures[MOST_FIGURES:]:
        rest = f"{counted(len(more), 'more figure')} left out. Draw one with --plot and --figure."
        warnings = [*warnings, rest]
    figures = [_figure(each, anchor) for each in about.figures[:MOST_FIGURES]]
    tables = [
        table_view(table, f"{anchor}-table-{table.key}", rows)
        for table in about.tables
        if len(table) and any(column.title for column in table.columns)
    ]
    return Section(anchor, about, warnings, figures, tables, part)


def _figure(figure: Figure, section: str) -> FigureView:
    from cubetools.results.renderers.figures import inline_svg
    from cubetools.results.renderers.figures.panel import is_wide

    anchor = f"{section}-figure-{figure.key}"
    return FigureView(figure, anchor, Markup(inline_svg(figure, anchor)), is_wide(figure))
