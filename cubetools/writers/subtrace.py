"""Writes a time window of a trace as a valid trace of the same format."""

from dataclasses import dataclass
from pathlib import Path

from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.formats.output import output_folder
from cubetools.model.trace import Trace, Window
from cubetools.workers import Workers


@dataclass(frozen=True)
class Subtrace:
    path: Path
    """The new anchor file, or the new .prv."""
    size: int
    """The bytes of all its files, to compare with `Trace.size`."""
    events: int


def write_subtrace(
    trace: Trace, start: int, end: int, directory: Path, workers: Workers | None = None
) -> Subtrace:
    """Writes the events from tick `start` up to tick `end` into a new or empty directory.

    What is open at the start is entered there, and what is open at the end is left there.
    A message or collective is kept only if all of it lies in the window.
    The directory is written whole or not at all. Its parent must exist.
    """
    if max(start, trace.start) >= min(end, trace.end):
        raise InputError(
            f"The window from {trace.seconds(start):g} s to {trace.seconds(end):g} s holds nothing "
            f"of {trace.path}, which lasts {trace.duration_s:g} s."
        )
    start, end = max(start, trace.start), min(end, trace.end)
    window = Window(start, end, stop=end + (end == trace.end))
    directory = user_path(directory)
    with output_folder(directory) as draft:
        if trace.format == "otf2":
            from cubetools.formats.otf2.writer.archive import write_otf2

            events = write_otf2(trace, window, draft, workers or Workers())
        else:
            from cubetools.formats.paraver.writer import write_paraver

            events = write_paraver(trace, window, draft)
        size = sum(path.stat().st_size for path in draft.rglob("*") if path.is_file())
    return Subtrace(directory / trace.path.name, size, events)
