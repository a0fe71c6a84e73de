from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from cubetools.analysis.phases.analyse import find_phases
from cubetools.analysis.phases.loop import Method
from cubetools.analysis.phases.narrowing import narrowed
from cubetools.analysis.phases.phase import Cut, longest_loops, numbered
from cubetools.analysis.phases.result import PhasesResult
from cubetools.errors import InputError
from cubetools.file_names import output_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.output import output_folder
from cubetools.formats.traces import open_for
from cubetools.model.trace import Trace
from cubetools.narrowing import Narrow, Narrowing
from cubetools.workers import Scheduler, Workers
from cubetools.workers.progress import showing


def phases(
    trace: StrPath | Trace,
    *,
    cut: StrPath | None = None,
    method: Method | None = None,
    jobs: int | None = None,
    scheduler: Scheduler | None = None,
    **narrow: Unpack[Narrow],
) -> PhasesResult:
    """Finds the set-up, the loops and the output of a traced run, and what stands for each loop.

    With `cut`, the main loop's representative iterations are written to that new folder as a
    trace of the same format, and those of any other loop to `phase-N` inside it. `method` is
    `calls` or `signal`, to use only that one.
    """
    if method not in (None, "calls", "signal"):
        raise InputError(f"The method is calls or signal, not {method!r}.")
    asked = Narrowing.of(**narrow)
    with Workers.open(jobs, scheduler) as anywhere:
        opened, workers = open_for(anywhere, trace)
        opened = narrowed(opened, asked, workers, method)
        if cut is None:
            return find_phases(opened, workers, method, replays=True)
        with output_folder(folder := output_path(cut)) as draft:
            result = find_phases(opened, workers, method, replays=True)
            cuts = _write_cuts(opened.whole or opened, result, draft, workers)
    moved = (replace(each, path=folder / each.path.relative_to(draft)) for each in cuts)
    return replace(result, cuts=tuple(moved))


def _write_cuts(trace: Trace, result: PhasesResult, folder: Path, workers: Workers) -> list[Cut]:
    from cubetools.writers.subtrace import write_subtrace

    by_number, cuts = numbered(result.phases), list[Cut]()
    for number in longest_loops(by_number):
        if window := by_number[number].representative:
            place = folder / f"phase-{number}" if cuts else folder
            ticks = trace.tick(window.start_s), trace.tick(window.end_s)
            # This thread reads a Paraver file itself, up to the window's end.
            with showing("Writing the window", round(trace.size * window.end_s / trace.duration_s)):
                written = write_subtrace(trace, *ticks, place, workers)
            cuts.append(Cut(number, written.path, written.size, written.events))
    if not cuts:
        raise InputError(
            f"{trace.path} is aperiodic, so no few iterations stand for it and nothing was cut. "
            "Leave out --cut to see where its time goes."
        )
    return cuts
