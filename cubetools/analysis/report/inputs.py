"""Sorts what a user passed to `report` into profiles, traces, tables and logs."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import TypeAlias

from cubetools.analysis.inputs.profiles import load
from cubetools.analysis.report.result import Input, Omission
from cubetools.commands import registry
from cubetools.commands.section import Tables
from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.formats.experiment import (
    Experiment,
    NoMeasurementError,
    StrPath,
    crashed_runs,
    find_experiments,
    has_started,
)
from cubetools.formats.faults import no_result
from cubetools.formats.tables import Named, is_table
from cubetools.formats.text import read_text
from cubetools.model.trace import Trace
from cubetools.narrowing import Narrow, Narrowing
from cubetools.profile.profile import Profile
from cubetools.units import counted
from cubetools.workers import Workers

Source: TypeAlias = StrPath | Profile | Trace


@dataclass
class Inputs:
    """Each file stands once, however often it was named."""

    workers: Workers
    columns: Named | None
    narrow: Narrow
    profiles: list[Profile] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)
    folded: list[Profile] = field(default_factory=list)
    """The profiles of the traces that came without one."""
    tables: dict[Path, tuple[str, Tables]] = field(default_factory=dict)
    """With the analysis that reads each."""
    argument_of: dict[Path, Path] = field(default_factory=dict)
    """For each file, what the user named to get it."""
    unusable: list[Omission] = field(default_factory=list)
    opened_here: set[Path] = field(default_factory=set)
    """The profiles that are just as their files have them."""
    _traced_apart: dict[Path, list[Profile]] = field(default_factory=dict)
    """For a trace without a profile, the profiled runs of its kind in the same folder of runs."""
    _whole_traces: list[Trace] = field(default_factory=list)
    _seen: set[Path] = field(default_factory=set)

    def add(self, source: Source) -> None:
        if isinstance(source, Profile):
            self._add_profile(source, source.path)
        elif isinstance(source, Trace):
            self._add_trace(source, source.path)
        else:
            self._add_path(user_path(source))

    def _add_path(self, path: Path) -> None:
        if path.is_file() and (reader := self._reader_of(path)):
            self._keep_table(path, reader, path)
        elif path.exists() and (is_table(path) or path.suffix == ".py"):
            if path.is_file():
                # It names the cause if the file is unreadable, empty or no text.
                read_text(path)
            raise InputError(
                f"{path} is no table or log that an analysis reads. A table needs columns for "
                "workers and time, for placements, for depths, or for size, error and time. "
                "Name other headings with --column."
            )
        else:
            self._add_runs(path)

    def _add_runs(self, path: Path) -> None:
        try:
            experiments = find_experiments(path)
        except InputError as error:
            if not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
                raise
            if has_started(path) or not self._add_loose_tables(path):
                raise
            if not isinstance(error, NoMeasurementError):
                self.unusable.append(Omission("all", str(path), str(error)))
            return
        files = [file for each in experiments for file in self._files(each)]
        failures = []
        for file, add in files:
            try:
                add(file, path)
            except InputError as error:
                failures.append(Omission("all", str(file), str(error)))
        if len(failures) == len(files):
            raise InputError(failures[0].reason)
        crashed = crashed_runs(path) if experiments[0].path != path else []
        self.unusable += failures
        self.unusable += [Omission("all", str(each), str(no_result(each))) for each in crashed]

    def _files(self, run: Experiment) -> list[tuple[Path, Callable[[Path, Path], None]]]:
        traces = [(trace, self._add_trace) for trace in run.traces]
        # A profile cannot be narrowed to a window of time.
        if not run.profiles or (traces and Narrowing.of(**self.narrow).needs_trace):
            return [*traces]
        return [(run.profile, self._add_profile), *traces]

    def _add_loose_tables(self, folder: Path) -> bool:
        files = sorted(each for each in folder.iterdir() if each.is_file() and each.suffix != ".md")
        found = {file: reader for file in files if (reader := self._reader_of(file))}
        kept = 0
        for file, (analysis, tables) in found.items():
            try:
                if tables.joined_after:
                    tables.joined_after(file, self.columns)
            except InputError as error:
                self.unusable.append(Omission(analysis, str(file), str(error)))
            else:
                self._keep_table(file, (analysis, tables), folder)
                kept += 1
        return kept > 0

    def _reader_of(self, file: Path) -> tuple[str, Tables] | None:
        if not is_table(file) and file.suffix.lower() not in (".py", ".log", ".out"):
            return None
        readers = [(name, each.tables) for name, each in registry.sections().items() if each.tables]
        readers.sort(key=lambda reader: -reader[1].precedence)
        # Where --column does not fit, the analysis that would read the file without it says why.
        for named, (analysis, tables) in product((self.columns, None), readers):
            if tables.recognises(file, named):
                return analysis, tables
        return None

    def _add_profile(self, source: Path | Profile, argument: Path) -> None:
        profile = load(source, jobs=self.workers.jobs, **self.narrow)
        # Reading the values now finds a damaged file before any analysis builds on it.
        for metric in filter(profile.has, ("time", "visits")):
            profile.totals(metric)
        if isinstance(source, Path) and not profile.narrowing:
            self.opened_here.add(source)
        if self._is_new(profile.path, argument):
            self.profiles.append(profile)

    def _add_trace(self, source: Path | Trace, argument: Path) -> None:
        from cubetools.analysis.inputs.traces import load_trace

        whole = load_trace(source, self.workers.jobs, self.workers.cluster)
        trace = load_trace(whole, self.workers.jobs, self.workers.cluster, **self.narrow)
        if self._is_new(trace.path, argument):
            self.traces.append(trace)
            self._whole_traces.append(whole)

    def fold_traces(self) -> None:
        """A trace stands for its run's profile, where that is not among the inputs."""
        profiled = {run.path.resolve().parent for run in self.profiles}
        jobs, cluster = self.workers.jobs, self.workers.cluster
        for trace in self._whole_traces:
            if trace.format == "otf2" and trace.path.resolve().parent in profiled:
                continue
            try:
                folded = load(trace, jobs=jobs, scheduler=cluster, **self.narrow)
            except InputError as error:
                self.unusable.append(Omission("tree", str(trace.path), str(error)))
                continue
            argument = self.argument_of[trace.path]
            alike = self._traced_apart[trace.path] = [
                run
                for run in self.profiles
                if (self.argument_of[run.path], run.subject) == (argument, folded.subject)
            ]
            # Tracing slows a run, so beside profiles it is neither a repeat nor a change.
            self.folded += [] if alike else [folded]

    def is_trace_of(self, file: Path, run: Profile) -> bool:
        is_beside = file.suffix == ".otf2" and file.parent == run.path.parent
        return is_beside or any(each is run for each in self._traced_apart.get(file, ()))

    def _is_new(self, file: Path, argument: Path) -> bool:
        if file.resolve() in self._seen:
            return False
        self._seen.add(file.resolve())
        self.argument_of[file] = argument
        return True

    def _keep_table(self, file: Path, reader: tuple[str, Tables], argument: Path) -> None:
        if self._is_new(file, argument):
            self.tables[file] = reader

    def listing(self) -> Iterable[Input]:
        for run in sorted(self.profiles, key=lambda run: (run.program, run.locations.workers)):
            size = run.path.stat().st_size
            yield Input(str(run.path), "profile", run.subject, run.wall_time_s, size)
        for trace in self.traces:
            content = counted(len(trace.locations), "location")
            yield Input(str(trace.path), "trace", content, trace.duration_s, trace.size)
        for file, (_, tables) in self.tables.items():
            yield Input(str(file), tables.kind, tables.content, None, file.stat().st_size)
