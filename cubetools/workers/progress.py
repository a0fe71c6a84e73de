"""How far the folds have got. Readers report to it, and that is also where a fold is stopped."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Self

QUIET_SECONDS = 2.0
REDRAW_SECONDS = 0.2
_BAR = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"

_listener: ContextVar[Callable[[int], None] | None] = ContextVar("listener", default=None)


class Abandoned(BaseException):
    """Ends a fold that nobody waits for any more."""


def has_read(size: int) -> None:
    """A reader calls this after each block, with its bytes. It may raise `Abandoned`."""
    if listener := _listener.get():
        listener(size)


@contextmanager
def listening(listener: Callable[[int], None]) -> Iterator[None]:
    """Passes on what this thread reads."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def showing(doing: str, expected: int) -> Iterator[None]:
    """Shows progress if the calling thread itself reads, about so many bytes."""

    def advance(size: int) -> None:
        meter.read[0] += size
        meter.show()

    with Meter(doing, [SimpleNamespace(bytes_to_read=expected)]) as meter, listening(advance):
        yield


class Meter:
    """A bar on standard error, if that is a terminal and the work takes a while."""

    def __init__(self, doing: str, parts: Sequence[object]) -> None:
        self.read = [0] * len(parts)
        """The bytes that each part's fold has read so far."""
        self._doing, self._parts, self._finished = doing, parts, set[int]()
        self._due = time.monotonic() + QUIET_SECONDS
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def finish(self, number: int) -> None:
        self._finished.add(number)

    def show(self) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + REDRAW_SECONDS
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._doing,
                total=len(self._parts),
                initial=self._done(),
                bar_format=_BAR,
                leave=False,
                disable=None,
            )
        elif not self._bar.disable:
            self._bar.n = self._done()
            self._bar.refresh()

    def _done(self) -> float:
        return sum(
            1 if number in self._finished else size and min(self.read[number] / size, 1)
            for number, size in enumerate(self._sizes)
        )

    @cached_property
    def _sizes(self) -> list[int]:
        return list(map(_bytes_to_read, self._parts))


def _bytes_to_read(part: object) -> int:
    """Of a trace's part or a bundle of them. Anything else counts only once it is finished."""
    if isinstance(part, list | tuple):
        return sum(map(_bytes_to_read, part))
    return getattr(part, "bytes_to_read", 0)
