"""Makes the runs of a study, and decides from the first profile on a filter and on a trace."""

import os
import shlex
import shutil
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cubetools import units
from cubetools.analysis.filter.api import filter as filter_for
from cubetools.analysis.filter.choice import DISTORTING
from cubetools.analysis.filter.cost import MOST_BUFFER_BYTES
from cubetools.analysis.inputs.profiles import load
from cubetools.analysis.record.program import Program
from cubetools.analysis.record.study import Run, Study
from cubetools.errors import InputError
from cubetools.escapes import printable
from cubetools.formats.experiment import find_experiment
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.runtime.launch import Launcher

_WAITS = [Category.CREATION, Category.WAITING, Category.LOCKS, Category.MPI]
_WORTH_TRACING = 0.05
"""Their share of all time. A profile has their sum, and only a trace what was waited for."""
_MEMORY_MARGIN = 2
"""Tasks and polls fall differently on the processes in each run."""


def say(text: str) -> None:
    sys.stderr.write(f"cubetools: {printable(text)}\n")
    sys.stderr.flush()


@dataclass
class Measuring:
    study: Study
    program: Program
    launcher: Launcher
    measured: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def carry_out(self) -> None:
        self._announce()
        first, *others = self.study.profiles
        profile = self._profile(first)
        if filter_file := self._filter(profile):
            self.study.unfiltered.parent.mkdir()
            self.measured.pop().rename(self.study.unfiltered)
            profile = self._profile(replace(first, filter_file=filter_file))
        for run in others:
            self._profile(replace(run, filter_file=filter_file))
        if self.study.max_size and (trace := self._trace(profile, filter_file)):
            self._run(trace)

    @property
    def what_is_kept(self) -> str:
        folder = shlex.quote(str(self.study.folder))
        if self.measured:
            return f"What was measured is kept. See it with: cubetools report {folder}"
        return f"Its files are in {folder}." if any(self.study.folder.iterdir()) else ""

    def _announce(self) -> None:
        study = self.study
        times = len(study.profiles)
        say(
            f"Will run `{shlex.join(study.command)}` {times} to {times + 1 + bool(study.max_size)} "
            f"times, into {study.folder}: for {units.counted(times, 'profile')}, once more if it "
            "needs a filter" + (", and once if a trace would tell more." if study.max_size else ".")
        )
        for name, value in study.profiles[0].variables.items():
            if os.environ.get(name, value) != value and name != "SCOREP_FILTERING_FILE":
                say(f"Your {name}={os.environ[name]} does not apply to these runs.")

    def _run(self, run: Run) -> None:
        say(f"Recording {run.folder}")
        status = self.launcher.run(self.study.command, run.variables)
        with suppress(InputError):
            self.measured.append(find_experiment(run.folder).path)
        if status:
            raise InputError(f"`{shlex.join(self.study.command)}` {_ended(status)}.")
        if not run.folder.exists():
            raise InputError(self._why_nothing())
        find_experiment(run.folder)  # It says why a folder holds no result.

    def _profile(self, run: Run) -> Profile:
        self._run(run)
        profile = load(run.folder)
        threads = profile.locations.threads_per_rank
        if run.threads and threads != run.threads:
            self.warnings.append(
                f"OMP_NUM_THREADS was {run.threads}, but the program ran on "
                f"{profile.locations.layout}. It or its launcher sets the number."
            )
        return profile

    def _why_nothing(self) -> str:
        lost = (
            "a launcher or script dropped or changed the SCOREP_ variables. Pass them on, as with "
            "`srun --export=ALL` or `mpirun -x NAME`; --dry-run lists them. Every node must see "
            f"{self.study.folder}."
        )
        if "scorep" in self.program.marks or self.measured:
            return f"The run left no measurement: it never started Score-P, or {lost}"
        return (
            f"The run left no measurement. Build the program with Score-P: "
            f"{self.program.how_to_build}. If it is built so, {lost}"
        )

    def _filter(self, profile: Profile) -> Path | None:
        found = filter_for(profile)
        if not found.excluded or found.choice.before.time_share < DISTORTING:
            return None
        self.study.profile_filter.write_text(found.text, "utf-8")
        say(
            f"Measuring took about {units.percent(found.choice.before.time_share)} of that run. "
            f"{self.study.profile_filter} leaves out "
            f"{units.counted(len(found.excluded), 'function')}, and the run moves to "
            f"{self.study.unfiltered}."
        )
        return self.study.profile_filter

    def _trace(self, profile: Profile, filter_file: Path | None) -> Run | None:
        times = profile.category_by_location().sum(axis=1)
        waits, running = times[_WAITS].sum(), times.sum() - times[Category.STARTUP]
        if profile.locations.workers < 2 or not waits > _WORTH_TRACING * running:
            say("No trace: with so little waiting, it would tell no more.")
            return None
        budget = min(self.study.max_size, shutil.disk_usage(self.study.folder).free / 2)
        found = filter_for(profile, max_size=budget, max_memory=MOST_BUFFER_BYTES)
        cost = found.choice.before
        if found.threshold_passed:
            least = found.choice.after
            self.warnings.append(
                f"No trace was recorded, though one would tell more. It would take "
                f"{units.size(least.total_trace_bytes)}, and {units.size(least.memory_bytes)} of "
                f"memory in one process; the limits are {units.size(budget)} (--max-size, or half "
                f"the free disk) and {units.size(MOST_BUFFER_BYTES)}. Record a shorter run."
            )
            return None
        if not found.budget.holds(cost):
            filter_file, cost = self.study.trace_filter, found.choice.after
            filter_file.write_text(found.text, "utf-8")
        say(
            f"Waiting takes {units.percent(waits / running)} of the time. A trace of about "
            f"{units.size(cost.total_trace_bytes)} will show for what."
        )
        memory = min(_MEMORY_MARGIN * cost.memory_bytes, MOST_BUFFER_BYTES)
        return replace(self.study.trace, filter_file=filter_file, memory_bytes=memory)


def _ended(status: int) -> str:
    if status > 0:
        return f"failed with exit status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
