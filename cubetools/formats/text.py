"""Opens text files. Each is read once, so a pipe will do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from cubetools.errors import InputError, cannot_read
from cubetools.formats.experiment import is_named_like_measurement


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


def read_text(path: Path, most_characters: int) -> str:
    with open_text(path) as file:
        return checked_text(path, file.read(most_characters + 1), most_characters)


def checked_text(path: Path, text: str, most_characters: int) -> str:
    if len(text) > most_characters:
        raise InputError(f"{path} is over the limit of {most_characters // 10**6} MB for its kind.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text
