"""Runs one function over many independent parts of an input."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from cubetools.errors import CubetoolsError, InputError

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
        Its folds must be small.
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
        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
        from multiprocessing import get_context

        count = min(self.count, len(parts) // _PARTS_PER_PROCESS)
        batch = max(1, min(_LARGEST_BATCH, len(parts) // (8 * count)))
        # A forked process has every module loaded; a fresh one would spend longer on imports.
        pool = ProcessPoolExecutor(count, get_context("fork"), initializer=_serve_parent)
        try:
            yield from pool.map(function, parts, chunksize=batch)
        except BrokenProcessPool as error:
            raise CubetoolsError(
                "A worker process was killed, probably for lack of memory. Try fewer --jobs."
            ) from error
        finally:
            pool.shutdown(cancel_futures=True)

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


def _serve_parent() -> None:
    """Leaves Ctrl-C to the parent, and ends when the parent does."""
    from multiprocessing import parent_process

    def follow() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
