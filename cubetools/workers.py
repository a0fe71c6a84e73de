"""Runs one function over many independent parts of an input."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from cubetools.errors import CubetoolsError, InputError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Part = TypeVar("Part")
Fold = TypeVar("Fold")

_QUIET_SECONDS = 2.0
_PARTS_PER_PROCESS = 8
_WORTH_PROCESSES = 2 * _PARTS_PER_PROCESS
_LARGEST_BATCH = 16


def usable_cores() -> int:
    """The cores that this process may run on, which on a shared node is fewer than it has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """Where folds run. Functions, parts and folds must pickle, so that they can travel."""

    jobs: int | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be 1 or more, not {self.jobs}.")

    @property
    def count(self) -> int:
        return self.jobs or usable_cores()

    def map(
        self,
        function: Callable[[Part], Fold],
        parts: Sequence[Part],
        doing: str,
        *,
        python_bound: bool = False,
    ) -> Iterator[Fold]:
        """Yields the folds in order. Only a few are held at once, and long runs show progress.

        A `python_bound` function holds the interpreter's lock, so only processes can speed it up.
        """
        if not python_bound:
            folds = self._on_threads(function, parts)
        elif self.count > 1 and len(parts) >= _WORTH_PROCESSES and _can_fork():
            folds = self._on_processes(function, parts)
        else:
            folds = (function(part) for part in parts)
        return _with_progress(folds, len(parts), doing)

    def _on_processes(
        self, function: Callable[[Part], Fold], parts: Sequence[Part]
    ) -> Iterator[Fold]:
        """Each process has a pipe of its own: a pool's shared locks can hang after Ctrl-C."""
        import multiprocessing

        count = min(self.count, len(parts) // _PARTS_PER_PROCESS)
        size = max(1, min(_LARGEST_BATCH, len(parts) // (8 * count)))
        batches = [parts[start : start + size] for start in range(0, len(parts), size)]
        # A forked process has every module loaded; a fresh one would spend longer on imports.
        context = multiprocessing.get_context("fork")
        pipes: list[Connection] = []
        with ExitStack() as cleanup:
            for number in range(count):
                pipe, far_end = context.Pipe(duplex=False)
                pipes.append(cleanup.enter_context(pipe))
                work = (function, batches[number::count], far_end, pipes)
                process = context.Process(target=_serve, args=work, daemon=True)
                with far_end, _holding_interrupts():
                    process.start()
                    cleanup.callback(process.join)
                    cleanup.callback(process.kill)
            for number in range(len(batches)):
                yield from _received(pipes[number % count])

    def _on_threads(
        self, function: Callable[[Part], Fold], parts: Sequence[Part]
    ) -> Iterator[Fold]:
        pool = ThreadPoolExecutor(self.count)
        running: deque[Future[Fold]] = deque()
        try:
            for part in parts:
                running.append(pool.submit(function, part))
                if len(running) > 2 * self.count:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _with_progress(folds: Iterator[Fold], total: int, doing: str) -> Iterator[Fold]:
    started = time.monotonic()
    for done, fold in enumerate(folds, 1):
        yield fold
        if time.monotonic() - started > _QUIET_SECONDS:
            from tqdm import tqdm

            yield from tqdm(folds, doing, total, initial=done, leave=False, disable=None)


def _can_fork() -> bool:
    """A fork copies other threads' locks but not the threads, as in a notebook's kernel."""
    from multiprocessing import current_process

    return (
        sys.platform == "linux" and threading.active_count() == 1 and not current_process().daemon
    )


@contextmanager
def _holding_interrupts() -> Iterator[None]:
    """A process that is forked meanwhile never sees Ctrl-C. Its parent ends it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(
    function: Callable[[Part], Fold],
    batches: Sequence[Sequence[Part]],
    pipe: Connection,
    parents_ends: Sequence[Connection],
) -> None:
    # With these closed, the next send ends this process if its parent is gone.
    for end in parents_ends:
        end.close()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        for batch in batches:
            pipe.send([function(part) for part in batch])
    except Exception as error:
        pipe.send(error)


def _received(pipe: Connection) -> list[Any]:
    try:
        folds: list[Any] | Exception = pipe.recv()
    except (EOFError, OSError) as error:
        raise CubetoolsError(
            "A worker was killed, probably for lack of memory. Try fewer --jobs."
        ) from error
    if isinstance(folds, Exception):
        raise folds
    return folds
