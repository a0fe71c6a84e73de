"""Lays a result, or each result of a report, out as a section with anchors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from markupsafe import Markup

from cubetools.results.description import Description, Figure, Finding
from cubetools.results.explorer import Explorer
from cubetools.results.renderers import MOST_FIGURES
from cubetools.results.renderers.html.packing import packed
from cubetools.results.renderers.html.tables import TableView, table_view
from cubetools.results.renderers.names import LONGEST_TEXT, short_names, without_middle
from cubetools.results.result import Part, Result
from cubetools.units import counted

_LONGEST_SIGNATURE = 30
_BYTES_PER_ROW = 2_000
"""Of the explorers' room. For so many, a table may keep one row."""


@dataclass(frozen=True)
class FigureView:
    figure: Figure
    anchor: str
    svg: Markup
    is_wide: bool
    data: str


@dataclass(frozen=True)
class ExplorerView:
    explorer: Explorer
    anchor: str
    data: str


@dataclass(frozen=True)
class Section:
    anchor: str
    about: Description
    warnings: Sequence[str] = ()
    explorers: Sequence[ExplorerView] = ()
    figures: Sequence[FigureView] = ()
    tables: Sequence[TableView] = ()
    part: Part | None = None

    def link(self, finding: Finding) -> str:
        """The anchor of the finding's evidence, or else the section's."""
        anchors = {view.table.key: view.anchor for view in self.tables}
        anchors |= {view.figure.key: view.anchor for view in self.figures}
        return anchors.get(finding.evidence, self.anchor)

    def clues(self, finding: Finding) -> str:
        """What the script needs to select the finding's evidence in an explorer."""
        places = [vars(place) for place in finding.places[:1]]
        about = {"section": self.anchor, "evidence": finding.evidence, "places": places}
        return packed(about | {"ranks": finding.ranks})


def sections_of(result: Result, table: str | None, room: int) -> dict[str, Section]:
    """By anchor, which for a part is its key. The explorers share `room` bytes."""
    page, rows = result.description, room // _BYTES_PER_ROW
    if table:
        alone = Description(page.title, page.subject, tables=[result.table(table)])
        return {"result": _section(Section("result", alone, result.warnings), [], rows)}
    builders = [each.explorers() for each in (result, *(part.result for part in page.parts))]
    share = room // max(sum(map(len, builders)), 1)
    own, *of_parts = ([build(share) for build in some] for some in builders)
    if not page.parts:
        return {"result": _section(Section("result", page, result.warnings), own, rows)}
    inputs = Description("What was measured", tables=page.tables)
    sections = [_section(Section("measured", inputs, result.warnings), [], rows)]
    if own:
        sections.append(_section(Section("timeline", Description("Timeline")), own, rows))
    for part, explorers in zip(page.parts, of_parts, strict=True):
        section = Section(part.key, part.description, part.result.warnings, part=part)
        sections.append(_section(section, explorers, rows))
    return {each.anchor: each for each in sections}


def _section(bare: Section, explorers: list[Explorer], rows: int) -> Section:
    anchor, about, warnings = bare.anchor, bare.about, list(bare.warnings)
    if more := about.figures[MOST_FIGURES:]:
        warnings.append(f"{counted(len(more), 'more figure')} left out. Draw one with --figure.")
    covered = {key for each in explorers for key in each.covers}
    return replace(
        bare,
        warnings=warnings,
        explorers=[
            ExplorerView(each, f"{anchor}-view{at or ''}", packed(_named(each.data)))
            for at, each in enumerate(explorers)
        ],
        figures=[_figure(each, anchor) for each in about.figures[:MOST_FIGURES]],
        tables=[
            table_view(table, f"{anchor}-table-{table.key}", rows, table.key in covered)
            for table in about.tables
            if len(table) and any(column.title for column in table.columns)
        ],
    )


def _named(data: dict[str, Any]) -> dict[str, Any]:
    """With a short label for each name."""
    names = data.get("names", [])
    labels = short_names(dict.fromkeys(names, LONGEST_TEXT), _LONGEST_SIGNATURE)
    return data | {
        "labels": [labels[name] for name in names],
        "names": [without_middle(name, LONGEST_TEXT) for name in names],
    }


def _figure(figure: Figure, section: str) -> FigureView:
    from cubetools.results.renderers.figures import inline_svg
    from cubetools.results.renderers.figures.panel import is_wide

    anchor = f"{section}-figure-{figure.key}"
    svg, values = inline_svg(figure, anchor)
    return FigureView(figure, anchor, Markup(svg), is_wide(figure), packed(values))
