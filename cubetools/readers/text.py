"""Reads a small text file whole."""

from pathlib import Path

from cubetools.errors import InputError


def read_text(path: Path, most_characters: int) -> str:
    """The file's text with plain line ends. It is read once, so a pipe will do."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most_characters + 1)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8; in a spreadsheet, choose 'CSV UTF-8'."
        ) from error
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(text) > most_characters:
        raise InputError(f"{path} is over the limit of {most_characters // 10**6} MB for its kind.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text
