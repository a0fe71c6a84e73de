"""Runs one function over many independent parts of an input, here or on a Dask cluster."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from cubetools.errors import CubetoolsError, InputError
from cubetools.workers import processes, threads
from cubetools.workers.progress import Meter
from cubetools.workers.threads import Fold, Part

if TYPE_CHECKING:
    from distributed import Client

    from cubetools.workers.cluster import Cluster

Scheduler: TypeAlias = "str | os.PathLike[str] | Client | Cluster"
"""The address of a Dask scheduler, its scheduler file, or a client of it."""


def usable_cores() -> int:
    """The cores that this process may run on, which on a shared node is fewer than it has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """Where folds run. Functions, parts and folds must pickle, so that they can travel."""

    jobs: int | None = None
    cluster: Cluster | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be 1 or more, not {self.jobs}.")

    @classmethod
    @contextmanager
    def open(cls, jobs: int | None = None, scheduler: Scheduler | None = None) -> Iterator[Workers]:
        """This machine's cores, or the scheduler's workers. A client that is given stays open."""
        local = cls(jobs)
        if scheduler is None:
            yield local
            return
        try:
            from cubetools.workers.cluster import connected
        except ModuleNotFoundError as error:
            raise CubetoolsError(
                "A cluster needs Dask, which is not installed. "
                "In the project's folder, run: pip install '.[dask]'"
            ) from error
        with connected(scheduler) as cluster:
            yield replace(local, cluster=cluster)

    @property
    def count(self) -> int:
        """How many folds run at once."""
        return self.cluster.threads if self.cluster else self.cores

    @property
    def cores(self) -> int:
        """How many threads may work on this machine."""
        return self.jobs or usable_cores()

    def reading(self, file: Path) -> Workers:
        """These workers, once it is certain that each of them sees the file."""
        return replace(self, cluster=self.cluster.reading(file)) if self.cluster else self

    def takes_turns(self, parts: int) -> bool:
        """Whether so many `python_bound` folds run one by one, so that each may use `cores`."""
        return not self.cluster and not processes.can_help(self.cores, parts)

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
        with Meter(doing, parts) as meter:
            if self.cluster:
                folds = self.cluster.fold(function, parts, meter, in_batches=python_bound)
            elif not python_bound:
                folds = threads.fold(function, parts, self.cores, meter)
            elif self.takes_turns(len(parts)):
                folds = (function(part) for part in parts)
            else:
                folds = processes.fold(function, parts, self.cores)
            try:
                for number, fold in enumerate(folds):
                    meter.finish(number)
                    meter.show()
                    yield fold
            finally:
                folds.close()
