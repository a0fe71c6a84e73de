"""Opens a trace of either format."""

from cubetools.formats.experiment import StrPath, find_experiment
from cubetools.formats.faults import stand_in
from cubetools.model.trace import Trace
from cubetools.workers import Workers


def open_for(workers: Workers, trace: StrPath | Trace) -> tuple[Trace, Workers]:
    """The trace, and workers that are known to see it."""
    opened = trace if isinstance(trace, Trace) else _read(trace, workers)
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
