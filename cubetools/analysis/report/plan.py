"""Runs each analysis that the inputs allow, and notes why the others did not run."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cubetools
from cubetools.analysis.report.inputs import Inputs
from cubetools.analysis.report.programs import by_program
from cubetools.analysis.report.result import Omission, Part
from cubetools.analysis.runs.run_name import read_run_name
from cubetools.errors import InputError
from cubetools.profile.calltree import NodeKind
from cubetools.profile.profile import Profile
from cubetools.results.result import Result
from cubetools.trace.events import Trace

if TYPE_CHECKING:
    from cubetools.analysis.scaling.series import ScalingSeries

# In the order of the page, each with what it needs.
_NEEDS = {
    "tree": "It needs a profile: measure with SCOREP_ENABLE_PROFILING=true.",
    "tasks": "It needs a profile or a trace with OpenMP tasks.",
    "cutoff": "It needs a run with OpenMP tasks, or a table of tasks by depth.",
    "diff": "It needs two runs of one program, with the same problem size.",
    "scaling": "It needs timed runs on several ranks or threads, or a table of their times.",
    "phases": "It needs a trace: measure with SCOREP_ENABLE_TRACING=true.",
    "contention": "It needs a table of placements: see cubetools contention --plan.",
    "tas": "It needs PETSc logs, or a table of size, error and time.",
}
MOST_PARTS = 8
"""Of one analysis."""
_USUAL_NAMES = ("profile.cubex", "traces.otf2")


@dataclass
class Plan:
    inputs: Inputs
    task_options: dict[str, Any]
    weak: bool | None = None
    parts: list[Part] = field(default_factory=list)
    left_out: list[Omission] = field(default_factory=list)
    failures: list[tuple[list[Path], InputError]] = field(default_factory=list)
    used: set[Path] = field(default_factory=set)

    def carry_out(self) -> None:
        traced = {trace.path.parent for trace in self.inputs.traces if self._trace(trace)}
        timed = [run for run in self.inputs.profiles if run.in_seconds]
        # Without seconds a run compares with no other, but its tree and task counts are sound.
        untimed = [[run] for run in self.inputs.profiles if not run.in_seconds]
        for runs in by_program(timed) + untimed:
            self._program(runs, traced)
        self._tables()
        self.parts.sort(key=lambda part: list(_NEEDS).index(part.analysis))
        heard = {each.analysis for each in self.parts} | {each.analysis for each in self.left_out}
        self.left_out += [Omission(name, "", _NEEDS[name]) for name in _NEEDS if name not in heard]

    def _trace(self, trace: Trace) -> bool:
        """Says whether its tasks were analysed."""
        self._run("phases", [trace])
        if trace.format != "otf2" or not any(region.is_task for region in trace.regions):
            return False
        return self._tasks(trace.path, [trace.path])

    def _tasks(self, run: Profile | Path, all_runs: Sequence[Profile | Path]) -> bool:
        if self._run("tasks", [run], **self.task_options) is None:
            return False
        advice = self._run("cutoff", all_runs, label=_label(_files([run])), **self.task_options)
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
        else:
            is_growth = len(set(map(_size, runs))) > 1
            for some in ([runs] if is_growth else sides) * is_change:
                self._scaling(some)
            for side in sides:
                self._in_detail(side, [_median(side)], traced)

    def _in_detail(self, runs: list[Profile], detailed: list[Profile], traced: set[Path]) -> None:
        for run in detailed:
            self._run("tree", [run])
        if others := len(runs) - len(detailed):
            reason = "A study shows its largest run in detail, and of repeats the median one."
            self.left_out.append(Omission("tree", f"{others} of {len(runs)} runs", reason))
        with_tasks = [run for run in detailed if (run.tree.kind == NodeKind.TASK).any()]
        # Advice is for the last run of the most workers; the others tell the cost of a task.
        largest = max(with_tasks[::-1], key=lambda run: run.locations.workers, default=None)
        if largest and largest.path.parent not in traced:
            self._tasks(largest, with_tasks)

    def _scaling(self, runs: list[Profile]) -> Sequence[ScalingSeries]:
        is_parallel = any(run.locations.workers > 1 for run in runs)
        if not runs[0].in_seconds or not (is_parallel or len(set(map(_size, runs))) > 1):
            return ()
        # Profiles that are open stay on this machine, so a cluster gets their files.
        travel = self.inputs.workers.cluster and self.inputs.opened_here >= set(_files(runs))
        study = self._run("scaling", _files(runs) if travel else runs, weak=self.weak)
        return getattr(study, "series", ())

    def _two_sides(self, runs: list[Profile]) -> list[list[Profile]]:
        """Two runs, or two folders of repeats: as given, but that fewer workers come first."""
        folders: dict[Path, list[Profile]] = {}
        for run in runs:
            folders.setdefault(self.inputs.argument_of[run.path], []).append(run)
        sides = [[run] for run in runs] if len(runs) == 2 else list(folders.values())
        if len(sides) != 2 or any(len({run.subject for run in side}) > 1 for side in sides):
            return []
        return sorted(sides, key=lambda side: side[0].locations.workers)

    def _study(self, runs: list[Profile], all_series: Sequence[ScalingSeries]) -> list[Profile]:
        """Compares each series' smallest run with its largest, and returns the largest."""
        by_path = {run.path: run for run in runs}
        largest = []
        for series in all_series:
            ends = [by_path[point.run.load.path] for point in series.fastest if point.run.load]
            if len(ends) > 1 and not series.weak and not series.looks_weak:
                self._diff(ends[:1], ends[-1:])
            largest += ends[-1:]
        return largest

    def _diff(self, base: list[Profile], other: list[Profile]) -> bool:
        """False, and no section, where names or calls show that the inputs were not the same."""
        named = [
            self.inputs.argument_of[side[0].path] if len(side) > 1 else _short(side[0].path)
            for side in (base, other)
        ]
        label = " → ".join(path.name for path in named)
        sizes = _size(base[0]), _size(other[0])
        if None not in sizes and sizes[0] != sizes[1]:
            reason = f"The runs have the sizes {sizes[0]:g} and {sizes[1]:g}."
        else:
            result = self._run("diff", [base, other], label=label, words=named)
            if not (result and getattr(result, "changed_calls", None)):
                return True
            found = result.findings[0]
            reason = f"{found.headline} {found.reason} See {self.parts.pop().command}."
        self.left_out.append(Omission("diff", label, reason))
        return False

    def _tables(self) -> None:
        tables = self.inputs.tables
        options: dict[str, Any] = {"cutoff": self.task_options, "scaling": {"weak": self.weak}}
        for file, analysis in tables.items():
            if analysis != "tas":
                self._run(analysis, [file], **options.get(analysis, {}))
        if logs := [file for file, analysis in tables.items() if analysis == "tas"]:
            self._run("tas", logs)

    def _run(
        self,
        analysis: str,
        sources: Sequence[Any],
        label: str = "",
        words: Sequence[Path] = (),
        **options: Any,
    ) -> Result | None:
        files = _files(sources)
        words = words or self._words(files)
        label = label or _label(words)
        number = 1 + Counter(part.analysis for part in self.parts)[analysis]
        if number > MOST_PARTS:
            reason = f"A page has room for {MOST_PARTS}. Make a report of fewer inputs."
            self.left_out.append(Omission(analysis, label, reason))
            self.used.update(files)
            return None
        try:
            result = self._call(getattr(cubetools, analysis), sources, options)
        except InputError as error:
            self.left_out.append(Omission(analysis, label, str(error)))
            self.failures.append((files, error))
            return None
        self.used.update(files)
        command = shlex.join(["cubetools", analysis, *map(str, words), *_flags(options)])
        key = analysis if number == 1 else f"{analysis}-{number}"
        self.parts.append(Part(key, analysis, label, command, result))
        return result

    def _call(
        self, analyse: Callable[..., Result], sources: Sequence[Any], options: dict[str, Any]
    ) -> Result:
        """Each analysis gets as much of the workers as it can use."""
        workers, takes = self.inputs.workers, signature(analyse).parameters
        where = {"jobs": workers.jobs, "scheduler": workers.cluster}
        return analyse(*sources, **options, **{key: where[key] for key in where if key in takes})

    def _words(self, files: list[Path]) -> list[Path]:
        """The files, or the folders that the user named if these hold just them."""
        named = self.inputs.argument_of
        arguments = dict.fromkeys(named[file] for file in files)
        if len(files) > 2 and sum(each in arguments for each in named.values()) == len(files):
            return list(arguments)
        return [file if file.suffix == ".otf2" else _short(file) for file in files]


def _size(run: Profile) -> float | None:
    parameters = read_run_name(run.path, ()).parameters
    return next((value for key, value in parameters.items() if "size" in key.lower()), None)


def _flags(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if name == "weak" and value is not None:
            yield "--weak" if value else "--strong"
        elif name != "weak":
            yield from (f"--{name.replace('_', '-')}", str(value))


def _files(sources: Sequence[Any]) -> list[Path]:
    flat = [one for each in sources for one in (each if isinstance(each, list) else [each])]
    return [each if isinstance(each, Path) else each.path for each in flat]


def _short(file: Path) -> Path:
    return file.parent if file.name in _USUAL_NAMES and file.parent.name else file


def _label(files: Sequence[Path]) -> str:
    first = _short(files[0]).resolve().name
    return first if len(files) == 1 else f"{first} and {len(files) - 1} more"


def _median(repeats: list[Profile]) -> Profile:
    return sorted(repeats, key=lambda run: run.wall_time_s or 0)[(len(repeats) - 1) // 2]
