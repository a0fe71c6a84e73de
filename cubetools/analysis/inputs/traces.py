"""Opens a trace."""

from __future__ import annotations

from cubetools.formats.experiment import StrPath, find_experiment
from cubetools.formats.faults import stand_in
from cubetools.runtime.workers import Scheduler, Workers
from cubetools.trace.events import Trace


def load_trace(
    trace: StrPath | Trace, jobs: int | None = None, scheduler: Scheduler | None = None
) -> Trace:
    """Opens an OTF2 or Paraver trace, given its folder, its .otf2, or its .prv or .prv.gz.

    This reads the definitions and checks that the files are whole; events are read on demand.
    A trace that is already open is returned as it is.
    """
    with Workers.open(jobs, scheduler) as workers:
        return trace if isinstance(trace, Trace) else _read(trace, workers)


def open_for(workers: Workers, trace: StrPath | Trace) -> tuple[Trace, Workers]:
    """The trace, and workers that are known to see it."""
    opened = load_trace(trace, workers.jobs, workers.cluster)
    return opened, workers.reading(opened.source.path) if workers.cluster else workers


def _read(trace: StrPath, workers: Workers) -> Trace:
    path = find_experiment(trace).trace
    if path.suffix.lower() == ".otf2":
        from cubetools.formats.otf2.reader import read_otf2

        return read_otf2(path, workers)
    if error := stand_in(path):
        raise error
    from cubetools.formats.paraver.reader import read_paraver

    return read_paraver(path)
