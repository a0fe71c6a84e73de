"""Sorts what a user passed to `report` into profiles, traces, tables and logs."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from cubetools.analysis.inputs.profiles import load
from cubetools.analysis.report.result import Input, Omission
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
from cubetools.formats.tables.convergence import is_convergence_study, read_refinements
from cubetools.formats.tables.depths import DEPTH_COLUMNS
from cubetools.formats.tables.placements import is_placement_table
from cubetools.formats.tables.reader import MOST_CHARACTERS, has_columns, is_table
from cubetools.formats.tables.scaling import is_scaling_table
from cubetools.formats.text import read_text
from cubetools.formats.unfinished import no_result
from cubetools.profile.profile import Profile
from cubetools.runtime.workers import Workers
from cubetools.trace.events import Trace
from cubetools.units import counted

Source: TypeAlias = StrPath | Profile | Trace

_CONTENTS = {
    "tas": "errors and times by problem size",
    "contention": "times by placement",
    "cutoff": "tasks by depth",
    "scaling": "times by number of workers",
}


@dataclass
class Inputs:
    """Each file stands once, however often it was named."""

    workers: Workers
    profiles: list[Profile] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)
    tables: dict[Path, str] = field(default_factory=dict)
    """With the analysis that reads each."""
    argument_of: dict[Path, Path] = field(default_factory=dict)
    """For each file, what the user named to get it."""
    unusable: list[Omission] = field(default_factory=list)
    opened_here: set[Path] = field(default_factory=set)
    """The profiles that are just as their files have them."""
    _seen: set[Path] = field(default_factory=set)

    def add(self, source: Source) -> None:
        if isinstance(source, Profile | Trace):
            self._keep(source, source.path)
            return
        path = user_path(source)
        if path.is_file() and (analysis := _analysis_for(path)):
            self._keep_table(path, analysis, path)
        elif path.exists() and (is_table(path) or path.suffix == ".py"):
            if path.is_file():
                # It names the cause if the file is unreadable, empty or no text.
                read_text(path, MOST_CHARACTERS)
            raise InputError(
                f"{path} is no table or log that an analysis reads. A table needs columns for "
                "workers and time, for placements, for depths, or for size, error and time."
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
        files = [file for each in experiments for file in _files(each)]
        failures = []
        for file, is_trace in files:
            try:
                self._keep(self._open(file, is_trace), path)
            except InputError as error:
                failures.append(Omission("all", str(file), str(error)))
        if len(failures) == len(files):
            raise InputError(failures[0].reason)
        crashed = crashed_runs(path) if experiments[0].path != path else []
        self.unusable += failures
        self.unusable += [Omission("all", str(each), str(no_result(each))) for each in crashed]

    def _add_loose_tables(self, folder: Path) -> bool:
        files = sorted(each for each in folder.iterdir() if each.is_file() and each.suffix != ".md")
        found = {file: analysis for file in files if (analysis := _analysis_for(file))}
        kept = 0
        for file, analysis in found.items():
            try:
                if analysis == "tas":
                    # All logs go into one analysis, which a bad one would stop.
                    read_refinements(file)
            except InputError as error:
                self.unusable.append(Omission("tas", str(file), str(error)))
            else:
                self._keep_table(file, analysis, folder)
                kept += 1
        return kept > 0

    def _open(self, file: Path, is_trace: bool) -> Profile | Trace:
        if is_trace:
            from cubetools.analysis.inputs.traces import load_trace

            return load_trace(file, self.workers.jobs, self.workers.cluster)
        profile = load(file, jobs=self.workers.jobs)
        self.opened_here.add(file)
        # Reading the values now finds a damaged file before any analysis builds on it.
        for metric in filter(profile.has, ("time", "visits")):
            profile.totals(metric)
        return profile

    def _is_new(self, file: Path, argument: Path) -> bool:
        if file.resolve() in self._seen:
            return False
        self._seen.add(file.resolve())
        self.argument_of[file] = argument
        return True

    def _keep(self, opened: Profile | Trace, argument: Path) -> None:
        if not self._is_new(opened.path, argument):
            return
        if isinstance(opened, Profile):
            self.profiles.append(opened)
        else:
            self.traces.append(opened)

    def _keep_table(self, file: Path, analysis: str, argument: Path) -> None:
        if self._is_new(file, argument):
            self.tables[file] = analysis

    def listing(self) -> Iterable[Input]:
        for run in self.profiles:
            size = run.path.stat().st_size
            yield Input(str(run.path), "profile", run.subject, run.wall_time_s, size)
        for trace in self.traces:
            content = counted(len(trace.locations), "location")
            yield Input(str(trace.path), "trace", content, trace.duration_s, trace.size)
        for file, analysis in self.tables.items():
            kind = "log" if analysis == "tas" else "table"
            yield Input(str(file), kind, _CONTENTS[analysis], None, file.stat().st_size)


def _files(experiment: Experiment) -> list[tuple[Path, bool]]:
    profiles = [(experiment.profile, False)] if experiment.profiles else []
    return profiles + [(trace, True) for trace in experiment.traces]


def _analysis_for(file: Path) -> str | None:
    if not is_table(file) and file.suffix.lower() not in (".py", ".log", ".out"):
        return None
    # A table of placements or of depths may have columns for threads and time too.
    if is_convergence_study(file):
        return "tas"
    if is_placement_table(file):
        return "contention"
    if has_columns(file, DEPTH_COLUMNS):
        return "cutoff"
    return "scaling" if is_scaling_table(file) else None
