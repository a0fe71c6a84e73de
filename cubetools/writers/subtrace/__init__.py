"""Writes a time window of a trace as a valid trace of the same format."""

from dataclasses import dataclass
from pathlib import Path

from cubetools.model.trace import Trace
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
    """Writes the events from tick `start` to tick `end` into a new or empty directory.

    The directory is written whole or not at all. Its parent must exist.
    """
    raise NotImplementedError
