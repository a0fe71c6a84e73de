"""Runs each analysis that the inputs allow, and notes why the others did not run."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cubetools.analysis.diff.result import DiffResult
from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.report.inputs import Inputs
from cubetools.analysis.report.programs import by_program
from cubetools.analysis.report.result import Omission
from cubetools.analysis.runs.run_name import SIZE_PARAMETERS, read_run_name
from cubetools.analysis.scaling.result import ScalingResult
from cubetools.analysis.scaling.series import ScalingSeries
from cubetools.analysis.waits.result import WaitsResult
from cubetools.commands import registry
from cubetools.commands.section import Section
from cubetools.errors import InputError
from cubetools.model.trace import Trace
from cubetools.profile.calltree import NodeKind
from cubetools.profile.profile import Profile
from cubetools.profile.wait_metrics import has_wait_metrics
from cubetools.results.result import Part, Result

MOST_PARTS = 8
"""Of one analysis."""
_REPEAT = re.compile(r"[-_.]r\d+$")
_USUAL_NAMES = ("profile.cubex", "traces.otf2")


@dataclass
class Plan:
    inputs: Inputs
    options: dict[str, Any]
    """Those that the user set. Each analysis gets the ones that its section names."""
    sections: dict[str, Section] = field(default_factory=registry.sections)
    parts: list[Part] = field(default_factory=list)
    left_out: list[Omission] = field(default_factory=list)
    failures: list[tuple[list[Path], InputError]] = field(default_factory=list)
    used: set[Path] = field(default_factory=set)
    files_of: dict[str, list[Path]] = field(default_factory=dict)
    """By a part's key, its inputs."""
    to_diagnose: list[Profile] = field(default_factory=list)

    def carry_out(self) -> None:
        with_tasks = [trace.path for trace in self.inputs.traces if self._trace(trace)]
        profiles = self.inputs.profiles + self.inputs.folded
        traced = {
            run.path.parent
            for run in profiles
            if any(self.inputs.is_trace_of(file, run) for file in with_tasks)
        }
        timed = [run for run in profiles if run.in_seconds]
        # Without seconds a run compares with no other, but its tree and task counts are sound.
        untimed = [[run] for run in profiles if not run.in_seconds]
        for runs in by_program(timed) + untimed:
            self._program(runs, traced)
        self._tables()
        self.parts.sort(key=lambda part: list(self.sections).index(part.analysis))
        tried = {each.analysis for each in self.parts} | {each.analysis for each in self.left_out}
        self.left_out += [
            Omission(name, "", section.needs)
            for name, section in self.sections.items()
            if name not in tried
        ]

    def _trace(self, trace: Trace) -> bool:
        """Says whether its tasks were analysed."""
        self._run_each("trace", trace)
        if trace.format != "otf2" or not any(region.is_task for region in trace.regions):
            return False
        return self._tasks(trace, [trace])

    def _tasks(self, run: Profile | Trace, all_runs: Sequence[Profile | Trace]) -> bool:
        if self._run("tasks", [run]) is None:
            return False
        advice = self._run("cutoff", all_runs, label=_label(_files([run])))
        if advice and any(each.key.startswith("overhead") for each in advice.description.figures):
            self.parts[-2] = replace(self.parts[-2], repeated_figures=("overhead",))
        return True

    def _program(self, runs: list[Profile], traced: set[Path]) -> None:
        sides = self._two_sides(runs)
        # Before and after a change are no repeats, and what matters is the efficiency after it.
        is_change = len({side[0].locations.workers for side in sides}) == 1
        all_series = () if is_change else self._scaling(runs)
        is_weak = any(series.weak or series.looks_weak for series in all_series)
        if not sides:
            self._in_detail(runs, self._study(runs, all_series) or [_median(runs)], traced)
        elif is_weak or self._diff(*sides):
            if is_change:
                self._scaling(sides[-1])
            self._in_detail(runs, [_median(side) for side in sides], traced)
            del self.to_diagnose[-2]
        else:
            is_growth = len(set(map(_size, runs))) > 1
            for some in ([runs] if is_growth else sides) * is_change:
                self._scaling(some)
            for side in sides:
                self._in_detail(side, [_median(side)], traced)

    def _in_detail(self, runs: list[Profile], detailed: list[Profile], traced: set[Path]) -> None:
        self.to_diagnose += [run for run in detailed if run.in_seconds]
        for run in detailed:
            self._run_each("profile", run)
            if not any(trace.path.parent == run.path.parent for trace in self.inputs.traces):
                self._stored_waits(run)
        if others := len(runs) - len(detailed):
            reason = "A study shows its largest run in detail, and of repeats the median one."
            self.left_out.append(Omission("tree", f"{others} of {len(runs)} runs", reason))
        with_tasks = [run for run in detailed if (run.tree.kind == NodeKind.TASK).any()]
        # Advice is for the last run of the most workers; the others tell the cost of a task.
        largest = max(with_tasks[::-1], key=lambda run: run.locations.workers, default=None)
        if largest and largest.path.parent not in traced:
            self._tasks(largest, with_tasks)

    def _stored_waits(self, run: Profile) -> None:
        if has_wait_metrics(run):
            self._run("waits", [run])
        elif (beside := run.path.with_name("scout.cubex")).is_file():
            self.inputs.argument_of.setdefault(beside, self.inputs.argument_of[run.path])
            self._run("waits", [beside])

    def _scaling(self, runs: list[Profile]) -> Sequence[ScalingSeries]:
        is_parallel = any(run.locations.workers > 1 for run in runs)
        if not runs[0].in_seconds or not (is_parallel or len(set(map(_size, runs))) > 1):
            return ()
        # Profiles that are open stay on this machine, so a cluster gets their files.
        travel = self.inputs.workers.cluster and self.inputs.opened_here >= set(_files(runs))
        study = self._run("scaling", _files(runs) if travel else list(map(self._replayed, runs)))
        return study.series if isinstance(study, ScalingResult) else ()

    def _replayed(self, run: Profile) -> Profile:
        """Spares `scaling` a second replay of the trace."""
        for waits in (part.result for part in self.parts):
            if isinstance(waits, WaitsResult) and waits.traced and waits.profile.path == run.path:
                return replace(run, transfer_efficiency=waits.traced.transfer_efficiency)
        return run

    def _two_sides(self, runs: list[Profile]) -> list[list[Profile]]:
        """Two runs, or two folders of repeats: as given, but that fewer workers come first."""
        folders: dict[Path, list[Profile]] = {}
        for run in runs:
            folders.setdefault(self.inputs.argument_of[run.path], []).append(run)
        are_two = len(runs) == len({_REPEAT.sub("", str(_short(run.path))) for run in runs}) == 2
        sides = [[run] for run in runs] if are_two else list(folders.values())
        if len(sides) != 2 or any(len({run.subject for run in side}) > 1 for side in sides):
            return []
        return sorted(sides, key=lambda side: side[0].locations.workers)

    def _study(self, runs: list[Profile], all_series: Sequence[ScalingSeries]) -> list[Profile]:
        """Compares each series' smallest run with its largest, and returns the largest."""
        by_path = {run.path: run for run in runs}
        largest = []
        for series in all_series:
            ends = [by_path[run.load.path] for run in series.fastest if run.load]
            if len(ends) > 1 and not series.weak and not series.looks_weak:
                self._diff(ends[:1], ends[-1:])
            largest += ends[-1:]
        return largest

    def _diff(self, base: list[Profile], other: list[Profile]) -> bool:
        """False, and no section, where names or calls show that the inputs were not the same."""
        named = [
            self.inputs.argument_of[side[0].path] if len(side) > 1 else _word(side[0].path)
            for side in (base, other)
        ]
        label = " → ".join(_short(path).name for path in named)
        sizes = _size(base[0]), _size(other[0])
        if None not in sizes and sizes[0] != sizes[1]:
            reason = f"The runs have the sizes {sizes[0]:g} and {sizes[1]:g}."
        else:
            result = self._run("diff", [base, other], label=label, words=named)
            if not (isinstance(result, DiffResult) and result.is_another_input):
                return True
            found = result.findings[0]
            reason = f"{found.headline} {found.reason} See {self.parts.pop().command}."
        self.left_out.append(Omission("diff", label, reason))
        return False

    def _tables(self) -> None:
        joined: dict[str, list[Path]] = {}
        for file, (analysis, tables) in self.inputs.tables.items():
            if tables.joined_after:
                joined.setdefault(analysis, []).append(file)
            else:
                self._run(analysis, [file])
        for analysis, files in joined.items():
            self._run(analysis, files)

    def _run_each(self, kind: str, source: Profile | Trace) -> None:
        for analysis, section in self.sections.items():
            if section.on_each == kind:
                self._run(analysis, [source])

    def _run(
        self,
        analysis: str,
        sources: Sequence[Any],
        label: str = "",
        words: Sequence[Path] = (),
    ) -> Result | None:
        files = _files(sources)
        words = words or self._words(files)
        label = label or _label(words)
        number = 1 + sum(part.analysis == analysis for part in self.parts)
        if number > MOST_PARTS:
            reason = f"A page has room for {MOST_PARTS}. Make a report of fewer inputs."
            self.left_out.append(Omission(analysis, label, reason))
            self.used.update(files)
            return None
        workers, takes = self.inputs.workers, self.sections[analysis].options
        options = {name: value for name, value in self.options.items() if name in takes}
        if self.inputs.columns and files[0] in self.inputs.tables and "columns" in takes:
            options["columns"] = self.inputs.columns
        where = {"jobs": workers.jobs, "scheduler": workers.cluster}
        where = {name: value for name, value in where.items() if name in takes}
        try:
            result: Result = registry.function(analysis)(*sources, **options, **where)
        except InputError as error:
            self.left_out.append(Omission(analysis, label, str(error)))
            self.failures.append((files, error))
            return None
        self.used.update(files)
        options |= {key: each for key, each in self.inputs.narrow.items() if each is not None}
        command = shlex.join(["cubetools", analysis, *map(str, words), *_flags(options)])
        key = analysis if number == 1 else f"{analysis}-{number}"
        self.files_of[key] = files
        self.parts.append(Part(key, analysis, label, command, result))
        return result

    def _words(self, files: list[Path]) -> list[Path]:
        """The files, or the folders that the user named if these hold just them."""
        named = self.inputs.argument_of
        arguments = dict.fromkeys(named[file] for file in files)
        if len(files) > 2 and sum(each in arguments for each in named.values()) == len(files):
            return list(arguments)
        return list(map(_word, files))


def _size(run: Profile) -> float | None:
    counts = {run.locations.ranks, run.locations.threads_per_rank, run.locations.workers}
    named = read_run_name(run.path, counts).parameters.items()
    # A lone `n4` may count the ranks.
    sizes = ((key, size) for key, size in named if key.lower() in SIZE_PARAMETERS or "size" in key)
    return next((size for key, size in sizes if len(key) > 1 or size > max(counts)), None)


def _flags(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if name == "weak":
            yield "--weak" if value else "--strong"
        elif name == "columns":
            for role, headings in value.items():
                yield from (f"--column={role}={each}" for each in flattened([headings]))
        else:
            yield from (f"--{name.rstrip('_').replace('_', '-')}", str(value))


def _files(sources: Sequence[Any]) -> list[Path]:
    return [each if isinstance(each, Path) else each.path for each in flattened(sources)]


def _short(file: Path) -> Path:
    return file.parent if file.name in _USUAL_NAMES and file.parent.name else file


def _word(file: Path) -> Path:
    """A trace's folder would stand for the profile in it."""
    return file if file.suffix == ".otf2" else _short(file)


def _label(files: Sequence[Path]) -> str:
    first = _short(files[0]).resolve().name
    return first if len(files) == 1 else f"{first} and {len(files) - 1} more"


def _median(repeats: list[Profile]) -> Profile:
    return sorted(repeats, key=lambda run: run.wall_time_s or 0)[(len(repeats) - 1) // 2]
