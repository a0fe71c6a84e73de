"""Times programs as whole processes."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.case import Program

_STOPWATCH = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py"))]


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    failure: str


@dataclass
class Timing:
    program: Program
    first: Run
    """It fills the page cache and compiles what is compiled once, so it does not count."""
    repeats: list[Run] = field(default_factory=list)

    @property
    def failure(self) -> str:
        return next((run.failure for run in (self.first, *self.repeats) if run.failure), "")

    @property
    def best(self) -> Run:
        return min(self.repeats, key=lambda run: run.seconds)

    @property
    def peak_mb(self) -> float:
        return max(run.peak_mb for run in self.repeats)


def measure(programs: Sequence[Program], repeats: int) -> list[Timing]:
    """The programs take turns, so that a busy moment of the machine slows all alike."""
    timings = [Timing(program, run_once(program)) for program in programs]
    for _ in range(repeats):
        for timing in timings:
            if not timing.failure:
                timing.repeats.append(run_once(timing.program))
    return timings


def run_once(program: Program) -> Run:
    if program.new_folder:
        shutil.rmtree(program.new_folder, ignore_errors=True)
    done = subprocess.run(
        [*_STOPWATCH, *map(str, program.command)], capture_output=True, text=True, check=True
    )
    status, seconds, cpu_seconds, peak = map(float, done.stdout.split())
    last_words = done.stderr.strip().rpartition("\n")[2]
    failure = f"exit status {status:.0f}: {last_words}" if status else ""
    return Run(seconds, cpu_seconds, peak / 1e6, failure)
