"""Writes a window of a Paraver trace. Its times count from the window's start."""

import gzip
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from cubetools.formats.paraver.events import ParaverSource
from cubetools.formats.paraver.layout import STATE, Tokens
from cubetools.formats.window import Window
from cubetools.model.trace import Trace
from cubetools.runtime.kernels import kernel

_DURATION = re.compile(rb"(?<=\):)\d+")
_TIME = 5
_MESSAGE_TIMES = (5, 6, 11, 12)


def write_paraver(trace: Trace, window: Window, directory: Path) -> int:
    """Returns the number of records."""
    source = cast(ParaverSource, trace.source)
    for companion in source.companions:
        shutil.copyfile(companion, directory / companion.name)
    path, records = directory / trace.path.name, 0
    with gzip.open(path, "wb", 6) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        head = _DURATION.sub(b"%d" % (window.end - window.start), source.head, count=1)
        file.write(head.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
        for lines in _lines(source, len(trace.locations), window):
            file.write(b"".join(lines))
            records += len(lines)
    return records


def _lines(source: ParaverSource, locations: int, window: Window) -> Iterator[list[bytes]]:
    calls, started = _OpenCalls(source, locations), False
    for text, tokens in source.blocks():
        before = tokens.time < window.start
        inside = ~before & (tokens.time < window.stop)
        calls.follow(text, tokens, before)
        reaching = before & (tokens.what == STATE) & (tokens.extra > window.start)
        yield _shifted(text, tokens.line[reaching], window)
        if not started and not before.all():
            started = True
            yield calls.beginnings()
        calls.follow(text, tokens, inside)
        yield _shifted(text, tokens.line[inside & (tokens.what < 0)], window)
        if len(tokens.time) and tokens.time.min() >= window.stop:
            break
    if not started:
        yield calls.beginnings()
    yield calls.endings(window.end - window.start)


def _fields(text: bytearray, line: int) -> list[bytes]:
    return bytes(text[line : text.index(b"\n", line)]).split()[0].split(b":")


def _shifted(text: bytearray, lines: NDArray[np.int32], window: Window) -> list[bytes]:
    start, end, _ = window
    kept = []
    for line in lines.tolist():
        fields = _fields(text, line)
        if fields[0] == b"1":
            fields[_TIME] = b"%d" % max(int(fields[_TIME]) - start, 0)
            fields[_TIME + 1] = b"%d" % (min(int(fields[_TIME + 1]), end) - start)
        elif fields[0] == b"2":
            fields[_TIME] = b"%d" % (int(fields[_TIME]) - start)
        elif all(start <= int(fields[place]) <= end for place in _MESSAGE_TIMES):
            for place in _MESSAGE_TIMES:
                fields[place] = b"%d" % (int(fields[place]) - start)
        else:
            continue
        kept.append(b":".join(fields) + b"\n")
    return kept


class _OpenCalls:
    """The events that have begun something which has not ended, oldest first."""

    def __init__(self, source: ParaverSource, locations: int) -> None:
        self._types, self._locations = source.vocabulary.types, locations
        self._nests = np.array([type.nests for type in self._types])
        self._is_call = np.array([not type.is_counter for type in self._types])
        self._calls = np.empty((3, 0), np.int64)
        self._threads: list[bytes] = []

    def follow(self, text: bytearray, tokens: Tokens, chosen: NDArray[np.bool_]) -> None:
        rows = np.flatnonzero(chosen & (tokens.what >= 0))
        rows = rows[self._is_call[tokens.what[rows]]]
        new = [column[rows] for column in (tokens.location, tokens.what, tokens.value)]
        calls, old = np.ascontiguousarray(np.hstack([self._calls, new])), len(self._threads)
        still_open = np.flatnonzero(_unended(calls, self._nests, self._locations))
        self._calls = calls[:, still_open]
        self._threads = [
            self._threads[call]
            if call < old
            else b":".join(_fields(text, tokens.line[rows[call - old]])[1:_TIME])
            for call in still_open.tolist()
        ]

    def beginnings(self) -> list[bytes]:
        return [
            b"2:%b:0:%d:%d\n" % (thread, self._types[what].number, value)
            for thread, (_, what, value) in zip(self._threads, self._calls.T, strict=True)
        ]

    def endings(self, time: int) -> list[bytes]:
        return [
            b"2:%b:%d:%d:0\n" % (thread, time, self._types[what].number)
            for thread, what in zip(self._threads[::-1], self._calls[1, ::-1], strict=True)
        ]


@kernel
def _unended(
    calls: NDArray[np.int64], nests: NDArray[np.bool_], locations: int
) -> NDArray[np.bool_]:
    """Goes backwards through rows of location, type and value, counting the ends to be matched."""
    ends = np.zeros((locations, len(nests)), np.int32)
    unended = np.zeros(calls.shape[1], np.bool_)
    for call in range(calls.shape[1] - 1, -1, -1):
        location, what, value = calls[0, call], calls[1, call], calls[2, call]
        unended[call] = value != 0 and ends[location, what] == 0
        if value == 0 or not nests[what]:
            ends[location, what] += 1
        elif not unended[call]:
            ends[location, what] -= 1
    return unended
