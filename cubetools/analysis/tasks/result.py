"""The result of `tasks`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cubetools.analysis.tasks import tables, trace_tables
from cubetools.analysis.tasks.assessment import Assessment
from cubetools.analysis.tasks.findings import no_tasks, task_findings
from cubetools.analysis.tasks.goal import Goal
from cubetools.analysis.tasks.remeasure import as_warning, remeasure
from cubetools.analysis.tasks.statistics import DEPTH, Flaw, TaskStatistics
from cubetools.results.description import Description, Finding
from cubetools.results.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TasksResult(Result):
    assessment: Assessment
    by: str

    @property
    def constructs(self) -> pd.DataFrame:
        return self.tables["constructs"]

    @property
    def depths(self) -> pd.DataFrame:
        """Tasks by construct and depth, or by the tag that was asked for."""
        return self.tables["depths" if self.by == DEPTH else "groups"]

    @property
    def parallelism(self) -> float | None:
        """Own time over span. It takes a trace."""
        traced = self.assessment.stats.traced
        return traced.span.parallelism if traced and traced.span else None

    def describe(self) -> Description:
        assessment, stats = self.assessment, self.assessment.stats
        findings = task_findings(assessment)
        findings += [finding for finding, _ in _withheld(assessment)]
        other_team = f", judged for {assessment.threads}" * (assessment.threads != stats.threads)
        return Description(
            title="Tasks",
            subject=stats.subject + other_team,
            findings=findings if stats.constructs else [no_tasks(stats)],
            tables=[
                *tables.tables(assessment, self.by),
                *trace_tables.tables(stats, assessment.notable),
            ],
            figures=[*tables.figures(assessment), *trace_tables.figures(stats, assessment.notable)],
            main_table="constructs" if self.by == DEPTH else "groups",
        )

    def data(self) -> dict[str, Any]:
        assessment = self.assessment
        return {
            "threads": assessment.threads,
            "target": assessment.goal.target,
            "by": self.by,
            "constructs": [self._construct(at) for at in range(len(assessment.judgements))],
            **trace_tables.data(assessment.stats),
        }

    def _construct(self, number: int) -> dict[str, Any]:
        assessment = self.assessment
        recursion = assessment.recursion_of(number)
        flaw = recursion.flaw if recursion else assessment.stats.constructs[number].flaw
        return {
            **tables.construct_record(assessment, number),
            "recursive": recursion is not None,
            "flaw": flaw.value if flaw else None,
            "untagged_time_s": tables.untagged_time_s(assessment, number, self.by),
            "depths": tables.group_records(assessment, number, DEPTH),
            "groups": [] if self.by == DEPTH else tables.group_records(assessment, number, self.by),
        }


def analyse_tasks(stats: TaskStatistics, goal: Goal, by: str = DEPTH) -> TasksResult:
    assessment = Assessment(stats, goal)
    caveats = [each.cost.caveat for each in assessment.judgements if each.verdict]
    warnings = [as_warning(finding, flaw) for finding, flaw in _withheld(assessment)]
    distinct = tuple(dict.fromkeys(filter(None, (*stats.warnings, *warnings, *caveats))))
    return TasksResult(assessment=assessment, by=by, warnings=distinct)


def _withheld(assessment: Assessment) -> list[tuple[Finding, Flaw]]:
    stats = assessment.stats
    found = []
    for flaw in (flaw for flaw in Flaw if flaw.invalidates_times):
        if flawed := [at for at, each in enumerate(stats.constructs) if each.flaw is flaw]:
            found.append((remeasure(flaw, f"No verdict on {stats.places(flawed)}"), flaw))
    for each in assessment.recursions:
        if each.flaw and not each.flaw.invalidates_times:
            what = f"No table by depth for {stats.places(each.constructs)}"
            found.append((remeasure(each.flaw, what, each.evidence), each.flaw))
    return found
