"""A .prv file's text: its header, its end, and blocks of whole lines."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

from cubetools.errors import InputError, cannot_read
from cubetools.workers.progress import has_read

MOST_LOCATIONS = 2**22
LONGEST_LINE = 2**26
_MOST_HEAD_BYTES = 2**28
_MOST_HEAD_LINES = 2_500_000
_TAIL_BYTES = 2**20
_TICKS_PER_SECOND = {b"ns": 10**9, b"us": 10**6, b"ms": 10**3, b"s": 1, None: 10**6}
_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?#Paraver *\([^)]*\):(\d{1,18})(?:_(ns|us|ms|s))?"
    rb":\d+(?:\([\d,]*\))?:(\d{1,9}):"
)
_APPLICATION = re.compile(rb"(\d{1,9})\(([\d:,]*)\)")
_TASK = re.compile(rb"(\d{1,9}):(\d{1,9})")


class Head(NamedTuple):
    text: bytes
    """All that comes before the first record."""
    duration: int
    ticks_per_second: int
    threads: list[list[int]]
    """For each application and task, the number of threads."""
    nodes: list[int]
    """For each task, the number of its host."""


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def companions(path: Path) -> tuple[Path, Path]:
    """The .pcf and the .row, which may be missing."""
    plain = path.with_suffix("") if is_gzipped(path) else path
    return plain.with_suffix(".pcf"), plain.with_suffix(".row")


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            yield file
    except EOFError as error:
        raise InputError(f"{path} is cut short. Copy the trace again.") from error
    except (zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not a sound gzip file: {error}.") from error
    except OSError as error:
        raise cannot_read(path, error) from error


def read_head(path: Path) -> Head:
    with opened(path) as file:
        first = file.readline(LONGEST_LINE)
        header = _HEADER.match(first)
        if not header:
            raise InputError(
                f"{path} does not start with a Paraver header (#Paraver ...). "
                "Give the .prv that mpi2prv wrote."
            )
        text, lines = bytearray(first), 1
        while (line := file.readline(LONGEST_LINE)).startswith((b"c:", b"i:", b"#")):
            text += line
            lines += 1
            if len(text) > _MOST_HEAD_BYTES or lines > _MOST_HEAD_LINES:
                raise InputError(
                    f"{path} passes the limit of {_MOST_HEAD_LINES:,} lines or "
                    f"{_MOST_HEAD_BYTES >> 20} MiB before its first record."
                )
    applications = _APPLICATION.findall(first, header.end())
    threads = [[int(count) for count, _ in _TASK.findall(tasks)] for _, tasks in applications]
    nodes = [int(node) for _, tasks in applications for _, node in _TASK.findall(tasks)]
    locations = sum(map(sum, threads))
    if (
        len(threads) != int(header[3])
        or [len(tasks) for tasks in threads] != [int(count) for count, _ in applications]
        or not locations
    ):
        raise InputError(f"The header of {path} does not list its tasks. Merge the trace again.")
    if locations > MOST_LOCATIONS:
        raise InputError(f"{path} has {locations:,} threads; the limit is {MOST_LOCATIONS:,}.")
    if not line:
        raise InputError(f"{path} holds no records. Merge the trace again.")
    return Head(bytes(text), int(header[1]), _TICKS_PER_SECOND[header[2]], threads, nodes)


def read_tail(path: Path, head_bytes: int) -> bytes:
    """The last lines of a file that is not compressed. The very last may be incomplete."""
    with opened(path) as file:
        start = file.seek(max(path.stat().st_size - _TAIL_BYTES, head_bytes))
        tail = file.read()
    if start > head_bytes and b"\n" not in tail[:-1]:
        raise InputError(
            f"{path} ends in a line of more than {_TAIL_BYTES:,} bytes, so it is damaged. "
            "Copy the trace again."
        )
    return tail.partition(b"\n")[2] if start > head_bytes else tail


def read_blocks(
    path: Path, start: int, block_bytes: int, last_line_is_whole: bool
) -> Iterator[tuple[bytearray, int]]:
    """A reused buffer, and how much of it is filled with whole lines."""
    buffer, held, reached = bytearray(block_bytes), 0, 0
    with opened(path) as file:
        file.seek(start)
        while count := file.readinto(memoryview(buffer)[held:-1]):
            # The place in the file as it is stored, which may be compressed.
            before, reached = reached, os.lseek(file.fileno(), 0, os.SEEK_CUR)
            has_read(reached - before)
            filled = held + count
            end = buffer.rfind(b"\n", 0, filled) + 1
            if end:
                yield buffer, end
            held = filled - end
            buffer[:held] = buffer[end:filled]
            if held > LONGEST_LINE:
                raise InputError(f"{path} has a line of more than {LONGEST_LINE:,} bytes.")
            if 2 * held > len(buffer):
                buffer = buffer + bytes(len(buffer))
    if held and last_line_is_whole:
        buffer[held] = ord("\n")
        yield buffer, held + 1
