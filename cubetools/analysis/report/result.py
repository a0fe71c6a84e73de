"""What `report` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cubetools.analysis.diagnosis.diagnose import Diagnosis
from cubetools.file_names import is_standard_output
from cubetools.results.description import Builder, Description, Finding, Place, Table
from cubetools.results.records import Field, columns_of, listed, record_of
from cubetools.results.result import Part, Result
from cubetools.units import Unit, counted, percent, seconds

_MOST_RUNS = 3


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


@dataclass(frozen=True)
class Diagnosed:
    label: str
    """Among several runs, what its findings begin with."""
    diagnosis: Diagnosis

    @property
    def sentence(self) -> str:
        account = self.diagnosis.account
        apart_s = (account.profile.wall_time_s or 0) - account.time_s
        ran = f"{self.label}{account.profile.subject} ran for {seconds(account.time_s)}"
        if apart_s > account.notable_s:
            ran += f" beside {seconds(apart_s)} of start-up"
        if account.useful is None:
            return f"{ran}. Its work was not recorded."
        return f"{ran}, and {percent(account.useful)} of that was useful work."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Report(Result):
    programs: Sequence[str]
    inputs: Sequence[Input]
    parts: Sequence[Part]
    left_out: Sequence[Omission]
    runs: Sequence[Diagnosed]
    ranked: Sequence[tuple[Finding, Part]]
    """The largest losses and then the other answers, each with the part that has its evidence."""
    timelines: Sequence[Builder] = ()
    page: Path | None = None

    def explorers(self) -> Sequence[Builder]:
        return self.timelines

    @property
    def took_standard_output(self) -> bool:
        return bool(self.page and is_standard_output(self.page))

    def __getitem__(self, key: str) -> Result:
        """One analysis's own result: `tree`, or `tree-2` for the second."""
        return {part.key: part.result for part in self.parts}[key]

    def describe(self) -> Description:
        kinds = [each.kind for each in self.inputs]
        amounts = [counted(kinds.count(kind), kind) for kind in dict.fromkeys(kinds)]
        return Description(
            f"Performance of {listed(self.programs, 3)}" if self.programs else "Performance report",
            " ".join(each.sentence for each in self.runs[:_MOST_RUNS]) or f"From {listed(amounts)}",
            [replace(finding, evidence="") for finding, _ in self.ranked],
            [self._time_table(), self._losses_table(), *self._input_tables()],
            main_table="losses" if self.runs else "inputs",
            parts=self.parts,
            ranked=self.ranked,
        )

    def _time_table(self) -> Table:
        records = [
            {
                "run": each.label.removesuffix(": "),
                "category": name,
                "time_s": time_s,
                "share": time_s / each.diagnosis.account.time_s,
            }
            for each in self.runs
            for name, time_s in each.diagnosis.account.by_category.items()
        ]
        columns = columns_of(
            records,
            Field("run", "Run", Unit.TEXT),
            Field("category", "Category", Unit.TEXT),
            Field("time_s", "Time", Unit.SECONDS),
            Field("share", "Share", Unit.FRACTION),
        )
        return Table(
            "time", "Where the mean worker's time goes", columns, detail=len(self.runs) != 1
        )

    def _losses_table(self) -> Table:
        records = [
            {
                "run": each.label.removesuffix(": "),
                "cause": finding.cause,
                **asdict(finding.places[0] if finding.places else Place("")),
                "stake_s": finding.stake_s,
                "headline": finding.headline,
                "action": finding.action,
            }
            for each in self.runs
            for finding in each.diagnosis.findings
        ]
        columns = columns_of(
            records,
            Field("run", "Run", Unit.TEXT),
            Field("cause", "Cause", Unit.TEXT),
            Field("region", "Place", Unit.TEXT),
            "file",
            Field("line", "Line", Unit.INDEX),
            Field("stake_s", "At stake", Unit.SECONDS),
            "headline action",
        )
        is_told = len(records) <= sum(bool(finding.stake_s) for finding, _ in self.ranked)
        return Table("losses", "All losses", columns, detail=is_told)

    def _input_tables(self) -> Iterator[Table]:
        columns = columns_of(
            self.inputs,
            Field("path", "Input", Unit.TEXT),
            Field("kind", "Kind", Unit.TEXT),
            Field("content", "What it holds", Unit.TEXT),
            Field("wall_time_s", "Wall time", Unit.SECONDS),
            Field("size", "Size", Unit.BYTES, optional=True),
        )
        yield Table("inputs", "Inputs", columns, detail=True)
        columns = columns_of(
            self.left_out,
            Field("analysis", "Analysis", Unit.TEXT),
            Field("input", "Of", Unit.TEXT),
            Field("reason", "Why", Unit.TEXT),
        )
        yield Table("left_out", "Left out", columns, detail=True)

    def data(self) -> dict[str, Any]:
        account = self.runs[-1].diagnosis.account if self.runs else None
        return {
            "wall_time_s": account and account.profile.wall_time_s,
            "run_time_s": account and account.time_s,
            "useful": account and account.useful,
            **{key: self.table(key).records() for key in ("time", "losses", "inputs")},
            "sections": [record_of(part, "key analysis command") for part in self.parts],
            "left_out": self.table("left_out").records(),
        }
