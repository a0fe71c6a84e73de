"""The result of `tasks`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cubetools.analysis.tasks import tables
from cubetools.analysis.tasks.assessment import Assessment
from cubetools.analysis.tasks.findings import no_tasks, task_findings
from cubetools.analysis.tasks.granularity import Judgement
from cubetools.analysis.tasks.remeasure import Withheld
from cubetools.analysis.tasks.statistics import DEPTH, Flaw, places
from cubetools.arrays import grouped
from cubetools.results.description import Description
from cubetools.results.records import record_of
from cubetools.results.result import Frame, Result

if TYPE_CHECKING:
    import pandas as pd

_OF_DEPTHS = (Flaw.NO_DEPTHS, Flaw.SOME_DEPTHS, Flaw.WRONG_DEPTHS)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TasksResult(Result):
    assessment: Assessment
    by: str

    constructs = Frame()

    @property
    def depths(self) -> pd.DataFrame:
        """Tasks by construct and depth, or by the tag that was asked for."""
        return self.tables["depths" if self.by == DEPTH else "groups"]

    @property
    def parallelism(self) -> float | None:
        """Own time over span. It takes a trace."""
        return span.parallelism if (span := self.assessment.stats.span) else None

    def describe(self) -> Description:
        run, stats = self.assessment, self.assessment.stats
        findings = [*task_findings(run), *(each.finding for each in withheld(run))]
        other_team = f", judged for {run.threads}" if run.threads != stats.threads else ""
        return Description(
            title="Tasks",
            subject=stats.subject + other_team,
            findings=findings if stats.constructs else [no_tasks(stats)],
            tables=list(tables.tables(run, self.by)),
            figures=list(tables.figures(run)),
            main_table="constructs" if self.by == DEPTH else "groups",
        )

    def data(self) -> dict[str, Any]:
        run, known = self.assessment, {each.key: each for each in self.description.tables}
        return {
            "threads": run.threads,
            "target": run.goal.target,
            "by": self.by,
            "constructs": list(map(self._construct, run.judgements.values())),
            "source": "trace" if run.stats.is_trace else "profile",
            **record_of(run.stats.span, "work_s span_s parallelism span_source"),
            **record_of(run.stats, "traced_s replayed_s"),
            **{
                key: known[key].records() if key in known else []
                for key in ("critical_path", "ranks", "sizes")
            },
        }

    def _construct(self, judged: Judgement) -> dict[str, Any]:
        depths = tables.group_records(judged, DEPTH)
        groups = depths if self.by == DEPTH else tables.group_records(judged, self.by)
        return tables.construct_record(judged) | {
            "recursive": judged.recursion is not None,
            "flaw": (judged.recursion or judged.construct).flaw,
            "untagged_time_s": tables.untagged_time_s(judged.construct, groups),
            "depths": depths,
            "groups": [] if self.by == DEPTH else groups,
        }


def withheld(run: Assessment) -> Iterator[Withheld]:
    for flaw in Flaw:
        if flawed := [each for each in run.stats.constructs if each.flaw is flaw]:
            yield Withheld(f"No verdict on {places(flawed)}", flaw)
    lacking = [each for each in run.recursions if each.flaw in _OF_DEPTHS]
    for (why, evidence), alike in grouped(lacking, lambda e: (e.flaw, e.evidence)).items():
        assert why
        place = places([each for recursion in alike for each in recursion.constructs])
        yield Withheld(f"No table by depth for {place}", why, evidence)
