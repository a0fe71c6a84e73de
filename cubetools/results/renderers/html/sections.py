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
_MOST_RANKS = 256
"""That a link marks. They stand in its address."""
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
        return packed(about | {"ranks": finding.ranks[:_MOST_RANKS]})


def sections_of(result: Result, table: str | None, room: int) -> dict[str, Section]:
    """By anchor, which for a part is its key. The explorers share `room` bytes."""
    page, rows = result.description, room // _BYTES_PER_ROW
    if table:
        alone = Description(page.title, page.subject, tables=[result.table(table)])
        return {"result": _section(Section("result", alone, result.warnings), [], rows)}
    results = {"result": result} | {part.key: part.result for part in page.parts}
    explorers = _explorers(results, room)
    if not page.parts:
        return {
            "result": _section(Section("result", page, result.warnings), explorers["result"], rows)
        }
    inputs = Description("What was measured", tables=page.tables)
    sections = [_section(Section("measured", inputs, result.warnings), [], rows)]
    if own := explorers["result"]:
        sections.append(_section(Section("timeline", Description("Timeline")), own, rows))
    for part in page.parts:
        section = Section(part.key, part.description, part.result.warnings, part=part)
        sections.append(_section(section, explorers[part.key], rows))
    return {each.anchor: each for each in sections}


def _explorers(results: dict[str, Result], room: int) -> dict[str, list[ExplorerView]]:
    """What one leaves of its share goes to the rest. The first, a report's timeline, is last."""
    builders = [(key, build) for key, each in results.items() for build in each.explorers()]
    views: dict[str, list[ExplorerView]] = {key: [] for key in results}
    while builders:
        key, build = builders.pop()
        share = room // (len(builders) + 1)
        explorer = build(share)
        data = packed(_named(explorer.data))
        room -= min(len(data) * 3 // 4, share)
        views[key].insert(0, ExplorerView(replace(explorer, data={}), data))
    return views


def _section(bare: Section, explorers: list[ExplorerView], rows: int) -> Section:
    anchor, about, warnings = bare.anchor, bare.about, list(bare.warnings)
    if more := about.figures[MOST_FIGURES:]:
        warnings.append(f"{counted(len(more), 'more figure')} left out. Draw one with --figure.")
    covered = {key for each in explorers for key in each.explorer.covers}
    return replace(
        bare,
        warnings=warnings,
        explorers=explorers,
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
