"""The result of `cutoff`."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.advice.choice import Advice, Choice, Recommendation, Setup
from cubetools.analysis.tasks.advice.findings import advice_finding, branch
from cubetools.analysis.tasks.advice.predict import predict_depths
from cubetools.analysis.tasks.advice.recommend import COST_OVER_CREATION, recommend
from cubetools.analysis.tasks.assessment import Assessment
from cubetools.analysis.tasks.cost import Cost
from cubetools.analysis.tasks.cutoff import tables
from cubetools.analysis.tasks.cutoff.verify import Verification
from cubetools.analysis.tasks.findings import findings_beside_advice, no_tasks, summarised
from cubetools.analysis.tasks.goal import Goal
from cubetools.analysis.tasks.recursions import Levels
from cubetools.analysis.tasks.remeasure import Withheld
from cubetools.analysis.tasks.statistics import Flaw, TaskStatistics, places
from cubetools.errors import InputError
from cubetools.results.description import Column, Description, Figure, Finding, Table
from cubetools.results.records import record_of
from cubetools.results.result import Frame, Result
from cubetools.units import Unit

if TYPE_CHECKING:
    from cubetools.formats.tables.depths import DepthTable

_MOST_WITH_TABLES, _MOST_IN_DETAIL, _MOST_ROWS = 2, 5, 12
_NO_CUTOFF = "No cut-off for the recursion at "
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

    depths = Frame()
    predicted = Frame()

    @property
    def cutoff(self) -> int | None:
        """The first recommendation's cut-off, if it has one."""
        first = next(iter(self.recommendations), None)
        return first.by_depth.cutoff if isinstance(first, Advice) and first.by_depth else None

    def describe(self) -> Description:
        upheld = [each for each in self.recommendations if each.place not in self.overruled]
        findings = _few([_finding(each) for each in upheld])
        evidence: list[Table] = []
        figures: list[Figure] = []
        advised = [each for each in self.recommendations if isinstance(each, Advice)]
        for number, advice in enumerate(advised[:_MOST_IN_DETAIL], 1):
            suffix = f"_{number}" if number > 1 else ""
            of = f" at {advice.place}" if len(advised) > 1 else ""
            is_overruled = advice.place in self.overruled
            is_hidden = is_overruled or (number > 1 and len(advised) > _MOST_WITH_TABLES)
            evidence += [
                replace(e, key=e.key + suffix, title=e.title + of, detail=e.detail or is_hidden)
                for e in tables.tables(advice, is_overruled)
            ]
            for figure in tables.figures(advice):
                figures.append(replace(figure, key=figure.key + suffix, title=figure.title + of))
        if self.verification:
            findings.insert(1, self.verification.finding())
            evidence.append(self.verification.table())
        findings, evidence = [*findings, *self.other_findings], [*evidence, self._summary()]
        return Description("Cut-off", self.subject, findings, evidence, figures, "recommendations")

    def data(self) -> dict[str, Any]:
        verified = self.verification.table().records() if self.verification else []
        return {"recommendations": self._records, "verified": verified}

    @cached_property
    def _records(self) -> list[dict[str, Any]]:
        return [_record(each, each.place in self.overruled) for each in self.recommendations]

    def _summary(self) -> Table:
        def column(key: str, title: str, unit: Unit) -> Column:
            return Column(key, title, unit, [each[key] for each in rows])

        rows = self._records
        ranges = [each["safe_range"] or [None, None] for each in rows]
        names = ["; ".join(each["constructs"]) for each in rows]
        columns = [
            Column("constructs", "constructs", Unit.TEXT, names),
            column("threads", "threads", Unit.COUNT),
            column("cutoff", "cut-off", Unit.INDEX),
            Column("safe_low", "from", Unit.INDEX, [low for low, _ in ranges]),
            Column("safe_high", "to", Unit.INDEX, [high for _, high in ranges]),
            column("flaw", "flaw", Unit.TEXT),
            column("size_threshold", "size threshold", Unit.COUNT),
            column("threshold_factor", "factor", Unit.RATIO),
        ]
        shown, is_few = range(min(len(rows), _MOST_ROWS)), len(rows) <= _MOST_WITH_TABLES
        return Table("recommendations", "Recommendations", columns, shown=shown, detail=is_few)


def _finding(each: Recommendation) -> Finding:
    if isinstance(each, Advice):
        return advice_finding(each)
    assert each.flaw
    return Withheld(_NO_CUTOFF + each.place, each.flaw, each.evidence).finding


def _few(findings: list[Finding]) -> list[Finding]:
    if len(findings) <= _MOST_IN_DETAIL:
        return findings
    few = summarised([each for each in findings if each.tone == "problem"])
    few[_MOST_WITH_TABLES:] = [replace(e, action="", code="") for e in few[_MOST_WITH_TABLES:]]
    if rest := sum(each.tone != "problem" for each in findings):
        headline = f"No other cut-off would speed up {units.counted(rest, 'recursion')}."
        few.append(Finding(headline, evidence="recommendations"))
    return few


def _record(each: Recommendation, is_overruled: bool) -> dict[str, Any]:
    advice = each if isinstance(each, Advice) else None
    by_depth, by_size, by_bulk = record_of(advice, "by_depth by_size by_bulk").values()
    by_size = by_size if by_size and by_size.chosen else None
    written: Choice | None = by_size or by_depth
    needs_none = advice and advice.verdict == "ok" and not advice.levels.ends_at_a_depth
    rows = {e.key: e.records() for e in tables.tables(advice, is_overruled)} if advice else {}
    # A clause's tasks are too small by either account.
    has_verdict = advice and (not is_overruled or advice.verdict == "too small")
    size_cut = None
    if advice and by_bulk:
        better = {"is_better": advice.prefers_bulk_cut, "predicted": rows["size_cuts"]}
        size_cut = rows["size_cuts"][by_bulk.chosen] | better
    return {
        "constructs": [construct.region.name for construct in each.constructs],
        "sources": [record_of(construct.region, "file line") for construct in each.constructs],
        "threads": each.threads,
        "flaw": each.flaw and each.flaw.value,
        "verdict": advice.verdict if advice and has_verdict else None,
        **record_of(by_depth, "cutoff safe_range"),
        "worst_loss": written and written.worst_loss,
        "current_cutoff": by_depth and int(by_depth.cutoffs[by_depth.recorded]),
        "size_threshold": by_size and by_size.cutoff,
        "size_safe_range": by_size and by_size.safe_range,
        "threshold_factor": by_bulk.coarsening if by_bulk and by_bulk.chosen else None,
        "branch": branch(advice, written) if advice and written and not needs_none else None,
        "creation_cost_s": advice and advice.cost.seconds,
        "creation_cost_source": advice and advice.cost.source,
        "cost_between_runs_s": advice and advice.cost_between_runs_s,
        "bands": tables.band_starts(advice),
        **{key: rows.get(key, []) for key in ("depths", "predicted", "thresholds")},
        "depth_counts": by_depth and ("nested tasks" if by_bulk else "tags"),
        "speedup": rows.get("speedup", []),
        "size_cut": size_cut,
        **record_of(advice, "traced_s replayed_s"),
    }


def analyse_runs(runs: Sequence[TaskStatistics], goal: Goal, crashed: list[Path]) -> CutoffResult:
    warnings = [warning for stats in runs for warning in stats.warnings]
    found = recommend(runs, goal, warnings)
    found.sort(key=lambda each: 1 if each.flaw else -(each.stake_s or 0))
    for flaw in Flaw:
        if flawed := [one for each in found if each.flaw is flaw for one in each.constructs]:
            warnings.append(Withheld(_NO_CUTOFF + places(flawed), flaw).warning)
    advised, others = [each for each in found if isinstance(each, Advice)], []
    for each in advised[:_MOST_IN_DETAIL]:
        warnings.append(each.cost.caveat)
        if each.threads == 1 and not goal.threads:
            warnings.append(_ONE_THREAD)
        if cost_s := each.cost_between_runs_s:
            headline = f"Each further task at {each.place} took {units.seconds(cost_s)}."
            reason = "That is from two runs' difference, and includes measuring it."
            others.append(Finding(headline, reason))
    by_place = {each.place: each for each in advised}
    overruled = set(by_place)
    for stats in runs:
        run = Assessment(stats, goal, by_place)
        overruled -= {each.place for each in run.advice.values()}
        others += _beside_recursions(run, warnings)
    warnings += [f"{each} has no result, and is left out." for each in crashed]
    return CutoffResult(
        subject="; ".join(dict.fromkeys(stats.subject for stats in runs)),
        recommendations=found,
        overruled=overruled,
        other_findings=list({finding.headline: finding for finding in others}.values()),
        warnings=tuple(dict.fromkeys(filter(None, warnings))),
        narrowed=tuple(stats.narrowing for stats in runs),
    )


def _beside_recursions(run: Assessment, warnings: list[str]) -> list[Finding]:
    """What a cut-off will not cure."""
    if not run.stats.constructs:
        return [no_tasks(run.stats)]
    if run.stats.is_trace and (flaw := run.stats.constructs[0].flaw):
        withheld = Withheld(f"No cut-off from {run.stats.path}", flaw)
        warnings.append(withheld.warning)
        return [withheld.finding]
    found = summarised(findings_beside_advice(run))
    warnings += [e.cost.caveat for e in run.judgements.values() if e.action and not e.recursion]
    if not run.recursions and all(each.cause != "clause_cutoff" for each in found):
        reason = "No task creates more of its own kind. `cubetools tasks` judges each construct."
        hidden = "A recursion that is cut off after one level looks the same: trace it uncut."
        action = hidden if run.stats.is_trace else ""
        found.insert(0, Finding("There is no recursion to cut off.", reason, action))
    return found


def analyse_table(table: "DepthTable", goal: Goal) -> CutoffResult:
    cost_s = goal.creation_cost or table.creation_s
    if not goal.threads or not cost_s:
        needs = {"--threads": goal.threads, "--creation-cost (such as 0.85e-6 seconds)": cost_s}
        missing = " and ".join(option for option, value in needs.items() if not value)
        raise InputError(
            f"{table.path} does not say all that the advice depends on: add {missing}."
        )
    unknown, time_s = np.full(len(table.depths), np.nan), table.time_s
    levels = Levels(table.depths, table.tasks, unknown, time_s, time_s, time_s, unknown)
    cost = Cost(cost_s, "given" if goal.creation_cost else "measured")
    choice = predict_depths(Setup(levels, COST_OVER_CREATION * cost_s, goal.threads, goal.target))
    return CutoffResult(
        subject=f"{table.path.name}: {units.counted(table.tasks.sum(), 'task')}",
        recommendations=[Advice([], goal.threads, levels=levels, cost=cost, by_depth=choice)],
        warnings=table.warnings,
        table_columns=table.columns,
    )
