"""Lays a result, or each result of a report, out as a section with anchors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cubetools.results.description import Description, Explorer, Figure, Finding, Table
from cubetools.results.renderers import MOST_FIGURES
from cubetools.results.renderers.html.packing import packed
from cubetools.results.renderers.html.tables import table_data
from cubetools.results.renderers.names import roomy_names, without_middle
from cubetools.results.result import Part, Result
from cubetools.units import counted

_LONGEST_SIGNATURE = 30
_MOST_RANKS = 256
"""That a link marks. They stand in its address."""
_BYTES_PER_ROW = 2_000
"""Of the explorers' room. For so many, a table may keep one row."""


class Section:
    def __init__(
        self,
        anchor: str,
        about: Description,
        warnings: Sequence[str],
        room: int,
        part: Part | None = None,
    ) -> None:
        self.anchor, self.about, self.part, self._room = anchor, about, part, room
        self.explorers: list[tuple[Explorer, str]] = []
        """Each with its data, packed."""
        self.tables = [t for t in about.tables if len(t) and any(each.title for each in t.columns)]
        self.figures, self.warnings = about.figures[:MOST_FIGURES], list(warnings)
        if more := len(about.figures[MOST_FIGURES:]):
            self.warnings.append(
                f"{counted(more, 'more figure')} left out. Draw one with --figure."
            )

    def anchor_of(self, shown: Table | Figure) -> str:
        return f"{self.anchor}-{'table' if isinstance(shown, Table) else 'figure'}-{shown.key}"

    def link(self, finding: Finding) -> str:
        """The anchor of the finding's evidence, or else the section's."""
        shown: list[Table | Figure] = [*self.tables, *self.figures]
        return {each.key: self.anchor_of(each) for each in shown}.get(finding.evidence, self.anchor)

    def clues(self, finding: Finding) -> dict[str, Any]:
        """What the script needs to select the finding's evidence in an explorer."""
        places = [vars(place) for place in finding.places[:1]]
        about = {"section": self.anchor, "evidence": finding.evidence, "places": places}
        return about | {"ranks": finding.ranks[:_MOST_RANKS]}

    def covers(self, table: Table) -> bool:
        return any(table.key in explorer.covers for explorer, _ in self.explorers)

    def rows_of(self, table: Table) -> dict[str, Any]:
        return table_data(table, 0 if self.covers(table) else self._room // _BYTES_PER_ROW)

    def drawn(self, figure: Figure) -> tuple[str, dict[str, Any]]:
        from cubetools.results.renderers.figures import inline_svg

        return inline_svg(figure, self.anchor_of(figure))


def sections_of(result: Result, table: str | None, room: int) -> dict[str, Section]:
    """By anchor, which for a part is its key. The explorers share `room` bytes."""
    page = result.description
    if table:
        alone = Description(page.title, page.subject, tables=[result.table(table)])
        return {"result": Section("result", alone, result.warnings, room)}
    sections = {Section("result", page, result.warnings, room): result.explorers()}
    if page.parts:
        inputs = Description("What was measured", tables=page.tables)
        sections = {Section("measured", inputs, result.warnings, room): ()}
        if timelines := result.explorers():
            sections[Section("timeline", Description("Timeline"), (), room)] = timelines
    for part in page.parts:
        section = Section(part.key, part.description, part.result.warnings, room, part)
        sections[section] = part.result.explorers()

    # What an explorer leaves of its share goes to the rest. A report's timeline is built last.
    builders = [(section, build) for section, own in sections.items() for build in own]
    while builders:
        share = room // len(builders)
        section, build = builders.pop()
        explorer = build(share)
        names = explorer.data.get("names", [])
        labels, tips = roomy_names(names, _LONGEST_SIGNATURE), list(map(without_middle, names))
        data = packed(explorer.data | {"labels": labels, "names": tips})
        room -= min(len(data) * 3 // 4, share)
        section.explorers.insert(0, (replace(explorer, data={}), data))
    return {each.anchor: each for each in sections}
