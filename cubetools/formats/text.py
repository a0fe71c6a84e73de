"""Opens text files. Each is read once, so a pipe will do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from cubetools.errors import InputError, cannot_read
from cubetools.formats.experiment import is_named_like_measurement

_MOST_CHARACTERS = 100_000_000


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        if is_named_like_measurement(path):
            raise InputError(f"{path} is a measurement, but a table or log is needed.") from error
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8; in a spreadsheet, choose 'CSV UTF-8'."
        ) from error
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.") from error
    except OSError as error:
        raise cannot_read(path, error) from error


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return read_rest(path, file)


def read_rest(path: Path, file: TextIO, head: str = "") -> str:
    """The whole text, given what has been read of it."""
    text = head + file.read(_MOST_CHARACTERS + 1)
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"{path} is over the limit of 100 MB for its kind.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text
