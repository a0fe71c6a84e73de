"""Runs one function over many independent parts of an input."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from cubetools.errors import InputError

Part = TypeVar("Part")
Fold = TypeVar("Fold")

_QUIET_SECONDS = 2.0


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
        self, function: Callable[[Part], Fold], parts: Sequence[Part], doing: str
    ) -> Iterator[Fold]:
        """Yields the folds in order. Only a few are held at once, and long runs show progress."""
        from tqdm import tqdm

        with tqdm(
            total=len(parts), desc=doing, delay=_QUIET_SECONDS, leave=False, disable=None
        ) as progress:
            for fold in self._on_threads(function, parts):
                progress.update()
                yield fold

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
