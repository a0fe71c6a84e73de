"""Opens a trace."""

from __future__ import annotations

from typing import Unpack

from cubetools.analysis.phases.narrowing import narrowed
from cubetools.formats.experiment import StrPath
from cubetools.formats.traces import open_for
from cubetools.model.trace import Trace
from cubetools.narrowing import Narrow, Narrowing
from cubetools.workers import Scheduler, Workers


def load_trace(
    trace: StrPath | Trace,
    jobs: int | None = None,
    scheduler: Scheduler | None = None,
    **narrow: Unpack[Narrow],
) -> Trace:
    """Opens an OTF2 or Paraver trace, given its folder, its .otf2, or its .prv or .prv.gz.

    This reads the definitions and checks that the files are whole; events are read on demand.
    A trace that is already open is only narrowed.
    """
    asked = Narrowing.of(**narrow)
    with Workers.open(jobs, scheduler) as anywhere:
        opened, workers = open_for(anywhere, trace)
        return narrowed(opened, asked, workers)
