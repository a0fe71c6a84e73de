"""What `report` returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from cubetools.results.description import Description, Finding, Table
from cubetools.results.explorer import Builder
from cubetools.results.records import Field, columns_of, listed
from cubetools.results.result import Part, Result
from cubetools.units import Unit, counted

_TONES = ("problem", "note", "fine")


@dataclass(frozen=True)
class Input:
    path: str
    kind: str
    """`profile`, `trace`, `table` or `log`."""
    content: str
    wall_time_s: float | None = None
    size: int | None = None


@dataclass(frozen=True)
class Omission:
    analysis: str
    input: str
    reason: str


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Report(Result):
    programs: Sequence[str]
    inputs: Sequence[Input]
    parts: Sequence[Part]
    left_out: Sequence[Omission]
    timelines: Sequence[Builder] = ()

    def explorers(self) -> Sequence[Builder]:
        return self.timelines

    def __getitem__(self, key: str) -> Result:
        """One analysis's own result: `tree`, or `tree-2` for the second."""
        return {part.key: part.result for part in self.parts}[key]

    @cached_property
    def ranked(self) -> list[tuple[Finding, Part]]:
        """Most time at stake first; then the other problems, notes, and what is fine."""
        found = [(finding, part) for part in self.parts for finding in part.result.findings]
        return sorted(found, key=lambda each: (-_stake(each[0]), _TONES.index(each[0].tone)))

    @cached_property
    def leading(self) -> list[tuple[Finding, Part]]:
        """All that call for action, and the answer of each analysis that has none of those."""
        urgent = [each for each in self.ranked if _stake(each[0]) or each[0].tone == "problem"]
        answered = {part.key for _, part in urgent}
        quiet = [part for part in self.parts if part.key not in answered]
        quiet.sort(key=lambda part: part.analysis == "tree")
        return urgent + [(part.result.findings[0], part) for part in quiet if part.result.findings]

    def describe(self) -> Description:
        kinds = [each.kind for each in self.inputs]
        amounts = [counted(kinds.count(kind), kind) for kind in dict.fromkeys(kinds)]
        analyses = list(dict.fromkeys(part.analysis for part in self.parts))
        return Description(
            f"Performance of {listed(self.programs, 3)}" if self.programs else "Performance report",
            f"From {listed(amounts)}: {listed(analyses, len(analyses))}",
            [replace(finding, evidence="") for finding, _ in self.leading],
            [self._inputs_table(), self._left_out_table()],
            parts=self.parts,
            ranked=self.leading,
        )

    def _inputs_table(self) -> Table:
        columns = columns_of(
            list(map(asdict, self.inputs)),
            Field("path", "Input", Unit.TEXT),
            Field("kind", "Kind", Unit.TEXT),
            Field("content", "What it holds", Unit.TEXT),
            Field("wall_time_s", "Wall time", Unit.SECONDS),
            Field("size", "Size", Unit.BYTES, optional=True),
        )
        return Table("inputs", "Inputs", columns)

    def _left_out_table(self) -> Table:
        columns = columns_of(
            list(map(asdict, self.left_out)),
            Field("analysis", "Analysis", Unit.TEXT),
            Field("input", "Of", Unit.TEXT),
            Field("reason", "Why", Unit.TEXT),
        )
        return Table("left_out", "Left out", columns, detail=True)

    def data(self) -> dict[str, Any]:
        return {
            "inputs": self.table("inputs").records(),
            "sections": [
                {"key": part.key, "analysis": part.analysis, "command": part.command}
                for part in self.parts
            ],
            "left_out": self.table("left_out").records(),
        }


def _stake(finding: Finding) -> float:
    return finding.stake_s if finding.stake_s and finding.stake_s > 0 else 0.0
