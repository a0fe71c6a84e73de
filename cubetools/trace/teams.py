"""Walks all locations, and puts their call paths into one table.

Only a team's master knows under which path its workers belong, and a part owns whole locations.
So the parts with a main thread go first, and a part is read again when a fork that it lacked has
become known. That takes a round for each level of nested teams.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from cubetools.arrays import Int32s
from cubetools.model.trace import Batch, Location, Part, Trace
from cubetools.profile.region import Category, Region
from cubetools.trace.call_paths import FORKS, Walker
from cubetools.trace.paths import ROOT, PathTable, Records, merge
from cubetools.trace.roles import PROGRAM, Roles, roles_of
from cubetools.workers import Workers

Sums = TypeVar("Sums")
Sums_co = TypeVar("Sums_co", covariant=True)
_NO_FORKS = np.zeros(0, FORKS)
# Score-P's parents for what runs outside any team.
_HOMES = {"cpu": "THREADS", "gpu": "KERNELS"}
_MOST_WORKERS = 256


class Fold(Protocol[Sums_co]):
    """What an analysis keeps of one location, by that location's own numbers for its paths."""

    def add(self, batch: Batch, paths: Int32s, count: int) -> None:
        """`paths` are as `Walker.walk` gives them, and all lie below `count`."""

    def finish(self, times: Records) -> Sums_co: ...


class _Walked(NamedTuple, Generic[Sums]):
    location: int
    paths: Records
    forks: Records
    sums: Sums


@dataclass(frozen=True)
class _Job:
    part: Part
    locations: Sequence[Location]
    forks: dict[int, Records]
    """By rank."""

    @property
    def bytes_to_read(self) -> int:
        return self.part.bytes_to_read

    @property
    def known_forks(self) -> int:
        return sum(map(len, self.forks.values()))


class CallPaths:
    """The call paths of a whole trace. `fold` fills `table`, whose labels index `regions`."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._roles, self.regions = roles_of(trace)
        self._program, self._homes = _roots(self.regions)
        self.table = PathTable.empty(self._program)

    def fold(
        self, start: Callable[[Location], Fold[Sums]], workers: Workers, window: Trace | None = None
    ) -> Iterator[tuple[int, Int32s, Sums]]:
        """Yields each location that has events, its paths' numbers in `table`, and its sums.

        `window` is a stretch of the same trace, to be read in its place.
        """
        trace = window or self._trace
        has_teams = self._roles.has_fork_events and any(each.thread for each in trace.locations)
        # Small parts keep masters and workers apart, so that few are read twice.
        fine = min(len(trace.locations), _MOST_WORKERS) * has_teams
        parts = trace.parts(max(workers.count, fine))
        walk = partial(_walk, self._roles, self._program, self._homes, start, str(trace.path))
        jobs = [self._job(part, {}) for part in parts]
        jobs = [job for job in jobs if not all(each.thread for each in job.locations)] or jobs
        forks: dict[int, Records] = {}
        lacking: dict[int, _Walked[Sums]] = {}
        # For each part that is yet to be read, or read again, how many forks it had last time.
        unfinished = dict.fromkeys((part.locations for part in parts), -1)
        while jobs:
            for job, walked in zip(jobs, workers.map(walk, jobs, "Reading events"), strict=True):
                for each in walked:
                    if each.location in forks and each.location not in lacking:
                        continue
                    numbers = self._merge(each.paths, -1)
                    forks[each.location] = each.forks.copy()
                    forks[each.location]["path"] = numbers[each.forks["path"]]
                    lacking[each.location] = each
                    if numbers.min() >= 0:
                        yield each.location, numbers, lacking.pop(each.location).sums
                unfinished[job.part.locations] = job.known_forks
                if lacking.keys().isdisjoint(job.part.locations):
                    del unfinished[job.part.locations]
            known = self._by_rank(forks)
            jobs = [self._job(part, known) for part in parts if part.locations in unfinished]
            jobs = [job for job in jobs if job.known_forks > unfinished[job.part.locations]]
        for each in lacking.values():
            yield each.location, self._merge(each.paths, ROOT), each.sums

    def _job(self, part: Part, forks: dict[int, Records]) -> _Job:
        locations = self._trace.locations[part.locations.start : part.locations.stop]
        return _Job(part, locations, {at.rank: forks.get(at.rank, _NO_FORKS) for at in locations})

    def _merge(self, paths: Records, unknown: int) -> Int32s:
        self.table = self.table.with_room(len(paths))
        numbers = merge(self.table, paths, unknown)
        self.table.check(self._trace.path)
        return numbers

    def _by_rank(self, by_location: dict[int, Records]) -> dict[int, Records]:
        """The forks of each team whose master knows all of its own paths."""
        lists: dict[int, list[Records]] = {}
        for location, forks in by_location.items():
            if len(forks):
                is_known = ~np.isin(forks["team"], forks["team"][forks["path"] < 0])
                lists.setdefault(self._trace.locations[location].rank, []).append(forks[is_known])
        joined = {rank: np.concatenate(each) for rank, each in lists.items()}
        return {
            rank: each[np.lexsort((each["time"], each["team"]))] for rank, each in joined.items()
        }


def _roots(regions: Sequence[Region]) -> tuple[int, dict[str, int]]:
    """The program's region, and by type of location the region of its home."""
    own = {each.name: at for at, each in enumerate(regions) if each.role == "artificial"}
    homes = {type: own[name] for type, name in _HOMES.items() if name in own}
    # An old Score-P defines `PARALLEL`, which is no program's name.
    programs = [
        at
        for name, at in own.items()
        if at > PROGRAM and name != "PARALLEL"
        if regions[at].is_program and regions[at].category == Category.WORK
    ]
    return programs[0] if len(programs) == 1 else PROGRAM, homes


def _walk(
    roles: Roles,
    program: int,
    homes: dict[str, int],
    start: Callable[[Location], Fold[Sums]],
    name: str,
    job: _Job,
) -> list[_Walked[Sums]]:
    folds: dict[int, tuple[Walker, Fold[Sums]]] = {}
    walked: list[_Walked[Sums]] = []

    def finish() -> None:
        for at in sorted(folds):
            walker, fold = folds.pop(at)
            times, forks = walker.finish()
            walked.append(_Walked(at, walker.table.used.copy(), forks, fold.finish(times)))

    for batch in job.part.batches():
        if batch.location not in folds:
            # In OTF2, one location's events follow another's.
            if roles.has_fork_events:
                finish()
            location = job.locations[batch.location - job.part.locations.start]
            is_main = location.type == "cpu" and location.thread == 0
            home = None if is_main else homes.get(location.type)
            walker = Walker(roles, program, home, is_main, job.forks[location.rank])
            folds[batch.location] = walker, start(location)
        walker, fold = folds[batch.location]
        fold.add(batch, walker.walk(batch), len(walker.table.paths))
        walker.table.check(name)
    finish()
    return walked
