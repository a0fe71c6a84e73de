"""Where an archive's files are, and how definition files are framed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cubetools.errors import InputError, cannot_read
from cubetools.formats.faults import damaged, incomplete, stand_in
from cubetools.formats.otf2.layout import (
    BYTE_ORDERS,
    HEADER_BYTES,
    Record,
    Stored,
    record_at,
)


def cut_short(path: Path | str, cause: str = "it is cut short") -> InputError:
    return stand_in(path) or incomplete(path, cause)


def malformed(path: Path | str, cause: str) -> InputError:
    return stand_in(path) or damaged(path, cause)


def unreadable(error: OSError, path: Path | str) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError(f"{path} is missing. Copy the trace with all of its files.")
    return cannot_read(path, error)


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unreadable(error, path) from error


def global_definitions(anchor: Path) -> Path:
    return anchor.with_suffix(".def")


def check_anchor(anchor: Path) -> None:
    """Names the common faults, which the C library reports badly or not at all."""
    with reading(anchor), anchor.open("rb") as file:
        start = file.read(7)
    if not start:
        raise incomplete(anchor, "it is empty")
    if start[2:] != b"OTF2\0":
        raise stand_in(anchor) or InputError(
            f"{anchor} is not the anchor file of an OTF2 trace. "
            "Give the traces.otf2 that Score-P wrote."
        )
    path = global_definitions(anchor)
    with reading(path):
        if not path.read_bytes().rstrip(b"\0").endswith(b"\2\1"):
            raise cut_short(path)


def split_definitions(data: bytes, chunk_bytes: int, path: Path | str) -> list[Stored]:
    found = []
    try:
        for start in range(0, len(data), chunk_bytes):
            chunk = data[start : start + chunk_bytes]
            order = BYTE_ORDERS[chunk[1]]
            position = HEADER_BYTES
            while (type := chunk[position]) > Record.END_OF_FILE:
                definition, position = record_at(chunk, position, order)
                found.append(definition)
            if type == Record.END_OF_FILE:
                return found
    except KeyError:
        raise malformed(path, "a chunk has no header") from None
    except IndexError:
        pass
    raise cut_short(path)
