"""Writes a window of a Paraver trace. Its times count from the window's start."""

import gzip
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np

from cubetools.arrays import Int32s, Mask
from cubetools.formats.paraver.events import ParaverPart
from cubetools.formats.paraver.extrae import COLLECTIVE_CALL, COLLECTIVE_DETAILS
from cubetools.formats.paraver.labels import Meanings
from cubetools.formats.paraver.layout import STATE, TOKEN
from cubetools.formats.paraver.text import companions, is_gzipped
from cubetools.model.trace import Trace, Window
from cubetools.runtime.kernels import kernel
from cubetools.trace.paths import Records
from cubetools.trace.rows import count_below

_DURATION = re.compile(rb"(?<=\):)\d+")
_TIMES = {b"1": (5, 6), b"2": (5,), b"3": (5, 6, 11, 12)}
"""The fields that are times, in a state, an event and a message."""


def write_paraver(trace: Trace, window: Window, directory: Path) -> int:
    """Returns the number of records."""
    source = cast(ParaverPart, trace.source)
    for companion in filter(Path.is_file, companions(source.path)):
        shutil.copyfile(companion, directory / companion.name)
    path, records = directory / trace.path.name, 0
    with gzip.open(path, "wb", 6) if is_gzipped(path) else path.open("wb") as file:
        head = _DURATION.sub(b"%d" % (window.end - window.start), source.head, count=1)
        file.write(head.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
        for lines in _lines(source, window):
            file.write(b"".join(lines))
            records += len(lines)
    return records


def _lines(source: ParaverPart, window: Window) -> Iterator[list[bytes]]:
    calls, started = _OpenCalls(source), False
    for text, tokens in source.blocks():
        before = tokens["time"] < window.start
        inside = ~before & (tokens["time"] < window.stop)
        calls.follow(text, tokens, before)
        reaching = before & (tokens["what"] == STATE) & (tokens["end"] > window.start)
        yield _shifted(text, tokens["line"][reaching], window)
        if not started and not before.all():
            started = True
            yield calls.beginnings()
        calls.follow(text, tokens, inside)
        yield _shifted(text, tokens["line"][inside & (tokens["what"] < 0)], window)
        if len(tokens) and not (before | inside).any():
            break
    if not started:
        yield calls.beginnings()
    yield calls.endings(window.end - window.start)


def _fields(text: bytearray, line: int) -> list[bytes]:
    return bytes(text[line : text.index(b"\n", line)]).split()[0].split(b":")


def _shifted(text: bytearray, lines: Int32s, window: Window) -> list[bytes]:
    """A state is cut to fit the window, and a message that does not fit is left out."""
    start, end, _ = window
    kept = []
    for line in lines.tolist():
        fields = _fields(text, line)
        for place in _TIMES[fields[0]]:
            time = int(fields[place])
            if not start <= time <= end:
                if fields[0] != b"1":
                    break
                time = min(max(time, start), end)
            fields[place] = b"%d" % (time - start)
        else:
            kept.append(b":".join(fields) + b"\n")
    return kept


class _OpenCalls:
    """The events that have begun something which has not ended."""

    def __init__(self, source: ParaverPart) -> None:
        self._meanings, self._locations = source.meanings, len(source.locations)
        self._tokens = np.empty(0, TOKEN)
        self._calls: list[tuple[bytes, int, int]] = []
        """Each one's thread as its line names it, type and value. The oldest comes first."""

    def follow(self, text: bytearray, tokens: Records, chosen: Mask) -> None:
        meanings = self._meanings
        ends = np.zeros((self._locations, len(meanings.types)), np.int32)
        new = tokens[_unended(tokens, chosen, meanings, ends)]
        stays = _unended(self._tokens, np.ones(len(self._tokens), bool), meanings, ends)
        self._tokens = np.concatenate([self._tokens[stays], new])
        self._calls = [call for call, is_open in zip(self._calls, stays, strict=True) if is_open]
        for line, what, value in new[["line", "what", "value"]].tolist():
            self._calls.append((b":".join(_fields(text, line)[1:5]), meanings.types[what], value))

    def beginnings(self) -> list[bytes]:
        return [b"2:%b:0:%d:%d\n" % call for call in self._calls]

    def endings(self, time: int) -> list[bytes]:
        return [b"2:%b:%d:%d:0\n" % (thread, time, type) for thread, type, _ in self._calls[::-1]]


@kernel
def _unended(tokens: Records, chosen: Mask, meanings: Meanings, ends: Int32s) -> Mask:
    """Goes backwards. `ends` counts, by location and type, the ends that are yet to be matched."""
    unended = np.zeros(len(tokens), np.bool_)
    for row in range(len(tokens) - 1, -1, -1):
        location, what, value = tokens[row].location, tokens[row].what, tokens[row].value
        if chosen[row] and what >= 0 and meanings.counter[what] < 0:
            unended[row] = value != 0 and ends[location, what] == 0
            if value == 0 or not meanings.nests[what]:
                ends[location, what] += 1
            elif not unended[row]:
                ends[location, what] -= 1
            if value == 0 and meanings.types[what] == COLLECTIVE_CALL:
                # No event ends a collective's details, which would pass for the next one's.
                first = count_below(meanings.types, COLLECTIVE_DETAILS[0])
                ends[location, first : first + len(COLLECTIVE_DETAILS)] = 1
    return unended
