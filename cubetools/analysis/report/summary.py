"""What a report opens with: the largest losses of its runs, and the answers of its other inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cubetools import units
from cubetools.analysis.diagnosis.diagnose import Diagnosis, diagnose
from cubetools.analysis.diagnosis.ranks import between_polls
from cubetools.analysis.diagnosis.sources import source_line
from cubetools.analysis.diff.result import DiffResult
from cubetools.analysis.report.plan import Plan
from cubetools.analysis.report.result import Diagnosed
from cubetools.analysis.scaling.result import ScalingResult
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.results.description import Finding
from cubetools.results.result import Part

_MOST_PROBLEMS = 3
_HEALTHY = 0.85
"""The share of the workers' time that is useful."""


@dataclass(frozen=True, eq=False)
class Summary:
    runs: list[Diagnosed]
    ranked: list[tuple[Finding, Part]]
    parts: list[Part]


def summarise(plan: Plan) -> Summary:
    runs, problems, notes = [], [], []
    superseded: set[str] = set()
    for run in plan.to_diagnose:
        parts = {part.analysis: part for part in plan.parts if _is_about(plan, part, run)}
        if not parts or not run.run_time_s or run.times.is_difference:
            continue
        diagnosis, home = _diagnose(run, parts), parts.get("tree", next(iter(parts.values())))
        label = f"{home.label}: " if len(plan.to_diagnose) > 1 else ""
        runs.append(Diagnosed(label, diagnosis))
        superseded |= {part.key for name, part in parts.items() if name not in ("tasks", "cutoff")}
        for finding in diagnosis.findings:
            part = next((each for each in parts.values() if finding in each.result.findings), home)
            problems.append((_in_full(finding, diagnosis, label), part))
        notes += [(each, home) for each in _notes(diagnosis, parts, label)]
    problems.sort(key=lambda each: -(each[0].stake_s or 0))
    answers = [(each, part) for part in plan.parts for each in _answer(plan, part)]
    if not (problems or notes or answers):
        answers = [(part.result.findings[0], part) for part in plan.parts[:1]]
    return Summary(
        runs,
        [*_distinct(problems)[:_MOST_PROBLEMS], *notes, *answers],
        [replace(part, is_superseded=part.key in superseded) for part in plan.parts],
    )


def _distinct(problems: list[tuple[Finding, Part]]) -> list[tuple[Finding, Part]]:
    """What several runs have in common stands once, for the run in which it costs most."""
    first: dict[object, tuple[Finding, Part]] = {}
    for finding, part in problems:
        key = (finding.cause, finding.places[:1]) if finding.places else finding.headline
        first.setdefault(key, (finding, part))
    return list(first.values())


def _is_about(plan: Plan, part: Part, run: Profile) -> bool:
    """A comparison is about its second side, and a trace about the profile beside it."""
    files = plan.files_of[part.key]
    if isinstance(part.result, DiffResult):
        return part.result.times.other.typical.path == run.path
    return run.path in files or any(plan.inputs.is_trace_of(each, run) for each in files)


def _diagnose(run: Profile, parts: dict[str, Part]) -> Diagnosis:
    tasks, waits, diff = (
        parts[name].result if name in parts else None for name in ("tasks", "waits", "diff")
    )
    return diagnose(
        # A trace tells fork and join from the code around them.
        getattr(waits, "profile", run),
        tasks.findings if tasks else (),
        waits.findings if waits else None,
        diff.times if isinstance(diff, DiffResult) else None,
    )


def _in_full(finding: Finding, diagnosis: Diagnosis, label: str) -> Finding:
    """With its stake in words, and the text of its line."""
    stake, time_s = units.seconds(finding.stake_s or 0), diagnosis.account.time_s
    at_stake = (
        "" if stake in finding.headline else f" At stake: {stake} of {units.seconds(time_s)}."
    )
    lines = (source_line(each, diagnosis.account.profile.path) for each in finding.places[:1])
    return replace(
        finding,
        headline=label + finding.headline,
        reason=(finding.reason + at_stake).strip(),
        code="\n".join(filter(None, (*lines, finding.code))),
    )


def _notes(diagnosis: Diagnosis, parts: dict[str, Part], label: str) -> Iterator[Finding]:
    study = parts["scaling"].result if "scaling" in parts else None
    # Whether grown work is a loss depends on whether the problem grew.
    is_in_doubt = isinstance(study, ScalingResult) and study.series[0].looks_weak
    if diagnosis.findings or is_in_doubt:
        return
    tasks = parts["tasks"].result.findings if "tasks" in parts else ()
    if (diagnosis.account.useful or 0) >= _HEALTHY:
        doubts = (replace(e, headline=label + e.headline) for e in between_polls(diagnosis.account))
        yield next(doubts, None) or Finding(
            f"{label}The run is healthy: nothing takes much of its time away.", tone="fine"
        )
    elif withheld := [each for each in tasks if not each.cause and each.tone != "fine"]:
        yield replace(withheld[0], headline=label + withheld[0].headline)
    else:
        account = diagnosis.account
        node = int((account.wall_s * (account.profile.category != Category.WORK)).argmax())
        yield Finding(
            f"{label}No one cause was found for the time that is not work.",
            f"The largest part is {units.seconds(account.wall_s[node])} in {account.name(node)}.",
        )


def _answer(plan: Plan, part: Part) -> Iterator[Finding]:
    """What an analysis was asked for, where that is not what the run loses."""
    result, findings = part.result, part.result.findings
    if not findings:
        return
    first = findings[0]
    if sum(each.analysis == part.analysis for each in plan.parts) > 1:
        first = replace(first, headline=f"{part.label}: {first.headline}")
    if plan.files_of[part.key][0] in plan.inputs.tables:
        yield first
    elif isinstance(result, DiffResult):
        if result.times.base.workers == result.times.other.workers:
            yield from (_as_note(each) for each in findings if each.evidence == "totals")
    elif isinstance(result, ScalingResult):
        if any(len(each.runs) > 1 for each in result.series):
            yield first if result.series[0].looks_weak else _as_note(first)
    elif part.analysis == "phases":
        has_loop = any(each["kind"] == "periodic" for each in result.data()["phases"])
        if has_loop and any(_is_about(plan, part, run) for run in plan.to_diagnose):
            yield _as_note(first)


def _as_note(finding: Finding) -> Finding:
    return Finding(finding.headline, evidence=finding.evidence)
