"""The result of `cutoff`."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cubetools import units
from cubetools.analysis.tasks.assessment import Assessment
from cubetools.analysis.tasks.bands import BANDS, band_starts
from cubetools.analysis.tasks.cost import Cost
from cubetools.analysis.tasks.cutoff import tables
from cubetools.analysis.tasks.cutoff.advise import Advice, Recommendation
from cubetools.analysis.tasks.cutoff.findings import branch, recommendation_finding
from cubetools.analysis.tasks.cutoff.recommend import from_runs, from_table
from cubetools.analysis.tasks.cutoff.verify import Verification
from cubetools.analysis.tasks.findings import findings_beside_advice, no_tasks, summarised
from cubetools.analysis.tasks.goal import Goal
from cubetools.analysis.tasks.remeasure import as_warning, remeasure
from cubetools.analysis.tasks.statistics import Flaw, TaskStatistics
from cubetools.errors import InputError
from cubetools.results.description import Column, Description, Figure, Finding, Table
from cubetools.results.records import listed
from cubetools.results.result import Result
from cubetools.units import Unit

if TYPE_CHECKING:
    import pandas as pd

    from cubetools.formats.tables.depths import DepthTable

_MOST_WITH_TABLES, _MOST_IN_DETAIL, _MOST_ROWS = 2, 5, 12
_ONE_THREAD = (
    "The advice is for one thread, where tasks only cost. Pass --threads with the number that "
    "the program will run on."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CutoffResult(Result):
    subject: str
    recommendations: Sequence[Recommendation]
    """The one with the most at stake comes first."""
    overruled: Container[str] = ()
    """The places of those whose finding gives way to another cause's."""
    other_findings: Sequence[Finding] = ()
    verification: Verification | None = None

    @property
    def cutoff(self) -> int | None:
        """The first recommendation's cut-off, if it has one."""
        advice = self.recommendations[0].advice if self.recommendations else None
        return advice.by_depth.cutoff if advice and advice.by_depth else None

    @property
    def depths(self) -> pd.DataFrame:
        return self.table("depths").frame()

    @property
    def predicted(self) -> pd.DataFrame:
        return self.table("predicted").frame()

    def describe(self) -> Description:
        upheld = [each for each in self.recommendations if each.place not in self.overruled]
        findings = _few([recommendation_finding(each) for each in upheld])
        evidence: list[Table] = []
        figures: list[Figure] = []
        advised = [(each.advice, each.place) for each in self.recommendations if each.advice]
        for number, (advice, place) in enumerate(advised[:_MOST_IN_DETAIL], 1):
            suffix, of = f"_{number}" * (number > 1), f" at {place}" * (len(advised) > 1)
            is_hidden = place in self.overruled or (number > 1 and len(advised) > _MOST_WITH_TABLES)
            for table in _tables(advice, place in self.overruled):
                key, title = table.key + suffix, table.title + of
                evidence.append(
                    replace(table, key=key, title=title, detail=table.detail or is_hidden)
                )
            for figure in tables.figures(advice):
                figures.append(replace(figure, key=figure.key + suffix, title=figure.title + of))
        if self.verification:
            findings.insert(1, self.verification.finding())
            evidence.append(self.verification.table())
        return Description(
            title="Cut-off",
            subject=self.subject,
            findings=[*findings, *self.other_findings],
            tables=[*evidence, self._summary()],
            figures=figures,
            main_table="recommendations",
        )

    def data(self) -> dict[str, Any]:
        return {
            "recommendations": [
                _record(each, each.place in self.overruled) for each in self.recommendations
            ],
            "verified": self.verification.table().records() if self.verification else [],
        }

    def _summary(self) -> Table:
        rows = self.recommendations
        depths = [each.advice and each.advice.by_depth for each in rows]
        ranges = [each.safe_range if each else [None, None] for each in depths]
        names = ["; ".join(region.name for region in each.constructs) for each in rows]
        flaws = [each.flaw.value if each.flaw else None for each in rows]
        sizes = [each.advice and _threshold(each.advice) for each in rows]
        factors = [each.advice and _threshold_factor(each.advice) for each in rows]
        columns = [
            Column("constructs", "constructs", Unit.TEXT, names),
            Column("threads", "threads", Unit.COUNT, [each.threads for each in rows]),
            Column("cutoff", "cut-off", Unit.INDEX, [each and each.cutoff for each in depths]),
            Column("safe_low", "from", Unit.INDEX, [low for low, _ in ranges]),
            Column("safe_high", "to", Unit.INDEX, [high for _, high in ranges]),
            Column("flaw", "flaw", Unit.TEXT, flaws),
            Column("size_threshold", "size threshold", Unit.COUNT, sizes),
            Column("threshold_factor", "factor", Unit.RATIO, factors),
        ]
        shown, is_few = range(min(len(rows), _MOST_ROWS)), len(rows) <= _MOST_WITH_TABLES
        return Table("recommendations", "Recommendations", columns, shown=shown, detail=is_few)


def _few(findings: list[Finding]) -> list[Finding]:
    if len(findings) <= _MOST_IN_DETAIL:
        return findings
    problems = summarised([each for each in findings if each.tone == "problem"])
    problems[_MOST_WITH_TABLES:] = [
        replace(each, action="", code="") for each in problems[_MOST_WITH_TABLES:]
    ]
    rest = units.counted(sum(each.tone != "problem" for each in findings), "recursion")
    unchanged = Finding(f"No other cut-off would speed up {rest}.", evidence="recommendations")
    return problems + [unchanged] * any(each.tone != "problem" for each in findings)


def _threshold(advice: Advice) -> int | None:
    return advice.by_size.cutoff if advice.by_size and advice.by_size.chosen else None


def _threshold_factor(advice: Advice) -> float | None:
    by_bulk = advice.replayed and advice.replayed.by_bulk
    return by_bulk.coarsening if by_bulk and by_bulk.chosen else None


def _tables(advice: Advice, is_overruled: bool) -> list[Table]:
    """Cut-offs still rank as predicted where something else holds the tasks back. Speedups fail."""
    return [each for each in tables.tables(advice) if not is_overruled or each.key != "speedup"]


def _record(recommendation: Recommendation, is_overruled: bool) -> dict[str, Any]:
    advice = recommendation.advice
    replayed, by_depth = advice and advice.replayed, advice and advice.by_depth
    by_size = advice.by_size if advice and _threshold(advice) else None
    written = by_size or by_depth
    needs_none = advice and advice.verdict == "ok" and not advice.levels.ends_at_a_depth
    rows = {each.key: each.records() for each in _tables(advice, is_overruled)} if advice else {}
    # A clause's tasks are too small by either account.
    has_verdict = advice and (not is_overruled or advice.verdict == "too small")
    size_cut = None
    if advice and replayed:
        tried = rows["size_cuts"]
        better = {"is_better": advice.prefers_bulk_cut, "predicted": tried}
        size_cut = tried[replayed.by_bulk.chosen] | better
    bands = advice and by_depth and band_starts(advice.levels.values, tables.overhead(advice))
    return {
        "constructs": [region.name for region in recommendation.constructs],
        "sources": [{"file": each.file, "line": each.line} for each in recommendation.constructs],
        "threads": recommendation.threads,
        "flaw": recommendation.flaw.value if recommendation.flaw else None,
        "verdict": advice.verdict if advice and has_verdict else None,
        "cutoff": by_depth and by_depth.cutoff,
        "safe_range": by_depth and by_depth.safe_range,
        "worst_loss": written and written.worst_loss,
        "current_cutoff": by_depth and by_depth.current,
        "size_threshold": by_size and by_size.cutoff,
        "size_safe_range": by_size and by_size.safe_range,
        "threshold_factor": advice and _threshold_factor(advice),
        "branch": branch(advice, written) if advice and written and not needs_none else None,
        "creation_cost_s": advice and advice.cost.seconds,
        "creation_cost_source": advice and advice.cost.source,
        "cost_between_runs_s": advice and advice.cost_between_runs_s,
        "bands": bands or dict.fromkeys(map(str, BANDS)),
        "depths": rows.get("depths", []),
        "predicted": rows.get("predicted", []),
        "thresholds": rows.get("thresholds", []),
        "depth_counts": by_depth and ("nested tasks" if replayed else "tags"),
        "speedup": rows.get("speedup", []),
        "size_cut": size_cut,
        "traced_s": replayed and replayed.traced_s,
        "replayed_s": replayed and replayed.replayed_s,
    }


def analyse_runs(all_stats: Sequence[TaskStatistics], goal: Goal) -> CutoffResult:
    warnings = [warning for stats in all_stats for warning in stats.warnings]
    recommendations = from_runs(all_stats, goal, warnings)
    recommendations.sort(key=lambda each: -(each.advice.stake_s or 0) if each.advice else 1)
    others: list[Finding] = []
    for flaw in Flaw:
        if flawed := [each for each in recommendations if each.flaw is flaw]:
            place = listed([each.place for each in flawed], most=3)
            warnings.append(
                as_warning(recommendation_finding(replace(flawed[0], place=place)), flaw)
            )
    for each in recommendations[:_MOST_IN_DETAIL]:
        if each.advice:
            warnings += [
                each.advice.cost.caveat,
                _ONE_THREAD * (each.threads == 1 and not goal.threads),
            ]
            others += _cost_between_runs(each)
    advice = {each.place: each.advice for each in recommendations if each.advice}
    runs = [Assessment(stats, goal, advice) for stats in all_stats]
    overruled = advice.keys() - {each.place for run in runs for each in run.advice.values()}
    for run in runs:
        others += _beside_recursions(run, warnings)
    return CutoffResult(
        subject="; ".join(dict.fromkeys(stats.subject for stats in all_stats)),
        recommendations=recommendations,
        overruled=overruled,
        other_findings=list({finding.headline: finding for finding in others}.values()),
        warnings=tuple(dict.fromkeys(filter(None, warnings))),
    )


def _cost_between_runs(recommendation: Recommendation) -> list[Finding]:
    if not recommendation.advice or not (cost_s := recommendation.advice.cost_between_runs_s):
        return []
    headline = f"Each further task at {recommendation.place} took {units.seconds(cost_s)}."
    return [Finding(headline, "That is from two runs' difference, and includes measuring it.")]


def _beside_recursions(run: Assessment, warnings: list[str]) -> list[Finding]:
    """What a cut-off will not cure."""
    if not run.stats.constructs:
        return [no_tasks(run.stats)]
    if run.stats.is_trace and not run.stats.traced:
        flaw = run.stats.constructs[0].flaw
        assert flaw
        finding = remeasure(flaw, f"No cut-off from {run.stats.path}")
        warnings.append(as_warning(finding, flaw))
        return [finding]
    flat = [at for at in range(len(run.judgements)) if not run.recursion_of(at)]
    found = summarised(findings_beside_advice(run))
    warnings += [run.judgements[at].cost.caveat for at in flat if run.judgements[at].action]
    if not run.recursions and all(each.cause != "clause_cutoff" for each in found):
        reason = "No task creates more of its own kind. `cubetools tasks` judges each construct."
        hidden = "A recursion that is cut off after one level looks the same: trace it uncut."
        action = hidden if run.stats.is_trace else ""
        found.insert(0, Finding("There is no recursion to cut off.", reason, action))
    return found


def analyse_table(table: DepthTable, goal: Goal) -> CutoffResult:
    cost_s = goal.creation_cost or table.creation_s
    if not goal.threads or not cost_s:
        needs = {"--threads": goal.threads, "--creation-cost (such as 0.85e-6 seconds)": cost_s}
        missing = " and ".join(option for option, value in needs.items() if not value)
        raise InputError(
            f"{table.path} does not say all that the advice depends on: add {missing}."
        )
    cost = Cost(cost_s, "given" if goal.creation_cost else "measured")
    return CutoffResult(
        subject=f"{table.path.name}: {units.counted(table.tasks.sum(), 'task')}",
        recommendations=[from_table(table, goal.threads, cost, goal.target)],
        warnings=table.warnings,
        table_columns=table.columns,
    )
