"""Writes a file or folder whole or not at all, and never over an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cubetools.errors import OutputError

_MEASURED = (".cubex", ".otf2", ".def", ".evt", ".prv", ".prv.gz", ".pcf", ".row")


@contextmanager
def whole_output(target: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yields a path with the target's name, and moves what was written there into place."""
    if target.exists():
        if any(source.exists() and target.samefile(source) for source in inputs):
            raise OutputError(f"{target} is an input. Choose another name for the output.")
        if target.is_file() and target.resolve().name.lower().endswith(_MEASURED):
            raise OutputError(f"{target} belongs to a measurement. Choose another name.")
        if target.is_dir() and any(target.iterdir()):
            raise OutputError(f"{target} is a folder that is not empty. Choose a new name.")
        if not target.is_dir() and not target.is_file():
            raise OutputError(f"{target} is not a regular file. Give the name of a file.")
    place = Path(os.path.realpath(target))
    try:
        with tempfile.TemporaryDirectory(dir=place.parent, prefix=".cubetools-") as scratch:
            draft = Path(scratch, target.name or place.name)
            try:
                yield draft
            except OutputError as error:
                # An output inside this one would name the draft, which the user never sees.
                raise OutputError(str(error).replace(str(draft), str(target))) from error
            draft.replace(place)
    except OSError as error:
        raise OutputError(f"Cannot write {target}: {error.strerror or error}.") from error
