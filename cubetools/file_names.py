"""Paths as users give them."""

import os
from pathlib import Path

STANDARD_OUTPUT = Path("/dev/stdout")


def user_path(given: str | os.PathLike[str]) -> Path:
    """With `~` spelled out. As in a shell, `~name` stays as it is if there is no such user."""
    return Path(os.path.expanduser(given))  # noqa: PTH111


def output_path(given: str | os.PathLike[str]) -> Path:
    """`-` is standard output, and `./-` a file."""
    return STANDARD_OUTPUT if given == "-" else user_path(given)


def is_standard_output(path: Path) -> bool:
    """By any name, which includes that of the file that it is redirected to."""
    return path == STANDARD_OUTPUT or is_open_as(path, 1)


def is_open_as(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except OSError:
        return False
