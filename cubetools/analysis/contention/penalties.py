"""Compares the times of placements, pair by pair."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from cubetools.analysis.contention.resources import SOCKET_AND_NODE, Architecture, Lattice
from cubetools.analysis.runs.repeats import Repeats, ratio_noise
from cubetools.analysis.runs.run_load import RunLoad
from cubetools.errors import InputError
from cubetools.formats.placement import PlacedRun, Placement
from cubetools.profile.region import Category
from cubetools.results.records import listed

_MOST_PLACEMENTS = 10_000
_MOST_LEVELS = 256


@dataclass(frozen=True)
class RegionPenalty:
    region: str
    category: str
    base_s: float
    shared_s: float
    extra_s: float
    """Seconds of the mean worker, as are the other two."""


@dataclass(frozen=True)
class Pair:
    base: Placement
    shared: Placement
    base_s: float
    shared_s: float
    penalty: float
    noise: float | None
    """Two standard errors of the penalty. None without repeats."""

    @property
    def is_clear(self) -> bool:
        return self.noise is None or abs(self.penalty) > self.noise


@dataclass(frozen=True)
class Penalty:
    application: str
    resource: str
    pairs: tuple[Pair, ...]
    regions: tuple[RegionPenalty, ...]
    """Those of the worst pair that has profiles, by falling extra time."""
    regions_of: Pair | None

    @property
    def worst(self) -> Pair | None:
        return max(self.pairs, key=lambda pair: pair.penalty, default=None)

    @property
    def min(self) -> float | None:
        return min((pair.penalty for pair in self.pairs), default=None)

    @property
    def max(self) -> float | None:
        return self.worst.penalty if self.worst else None

    @property
    def noise(self) -> float | None:
        return max((pair.noise for pair in self.pairs if pair.noise is not None), default=None)


@dataclass(frozen=True)
class Application:
    name: str
    lattice: Lattice
    times: dict[Placement, Repeats]
    penalties: tuple[Penalty, ...]
    missing: dict[Placement, list[str]]
    """The runs still needed, each with the resources that it would measure."""


def compare_placements(
    table: Path,
    runs: Sequence[PlacedRun],
    loads: Mapping[Path, RunLoad],
    architecture: Architecture | None,
) -> Iterator[Application]:
    by_machine: dict[str, set[Placement]] = {}
    by_application: dict[str, list[PlacedRun]] = {}
    for run in runs:
        by_machine.setdefault(run.machine, set()).add(run.placement)
        by_application.setdefault(run.application, []).append(run)
    for name, own in by_application.items():
        lattice = Lattice.of(by_machine[own[0].machine], architecture)
        levels = [len(lattice.sockets), len(lattice.caches), len(lattice.ranks_per_cache)]
        if math.prod(levels) > _MOST_PLACEMENTS or max(levels) > _MOST_LEVELS:
            raise InputError(
                f"{table} spans over {_MOST_PLACEMENTS:,} placements, or over {_MOST_LEVELS} "
                "different counts in one column. Check that its columns hold placements."
            )
        _check_ranks(table, own, loads)
        yield _application(name, lattice, own, loads)


def _check_ranks(table: Path, runs: list[PlacedRun], loads: Mapping[Path, RunLoad]) -> None:
    first_lines: dict[str, dict[int, int]] = {"ranks": {}, "threads per rank": {}}
    for run in runs:
        if run.folder and (load := loads[run.folder]):
            # In a program without MPI, the threads are what is placed.
            first_lines["ranks"].setdefault(
                load.ranks if load.ranks > 1 else load.workers, run.line
            )
            first_lines["threads per rank"].setdefault(load.threads, run.line)
        if run.ranks and not (run.folder and loads[run.folder].ranks == run.ranks):
            first_lines["ranks"].setdefault(run.ranks, run.line)
    for what, lines in first_lines.items():
        if len(lines) > 1:
            counts = listed([f"{count} (line {line})" for count, line in lines.items()], most=3)
            raise InputError(
                f"{table}: {runs[0].application} ran with different numbers of {what}: {counts}. "
                "A penalty needs the same number in every run; vary the number of nodes instead."
            )


def _application(
    name: str, lattice: Lattice, runs: list[PlacedRun], loads: Mapping[Path, RunLoad]
) -> Application:
    seconds: dict[Placement, list[float]] = {}
    profiles: dict[Placement, list[RunLoad]] = {}
    for run in runs:
        if run.folder:
            profiles.setdefault(run.placement, []).append(loads[run.folder])
        if time_s := run.time_s or (run.folder and loads[run.folder].time_s):
            seconds.setdefault(run.placement, []).append(time_s)
    times = {placement: Repeats(tuple(seconds[placement])) for placement in sorted(seconds)}

    penalties = []
    missing: dict[Placement, list[str]] = {
        run.placement: [] for run in runs if run.placement not in times
    }
    for resource in lattice.resources:
        pairs, needed = [], set()
        for base, shared in lattice.pairs(resource):
            if base in times and shared in times:
                pairs.append(_pair(base, shared, times))
            elif base in times or shared in times:
                needed.add(shared if base in times else base)
        if not pairs and resource == SOCKET_AND_NODE:
            continue
        if not pairs and not needed:
            needed.update(lattice.completion(resource, times))
        for placement in needed:
            missing.setdefault(placement, []).append(resource)
        penalties.append(_penalty(name, resource, pairs, profiles))
    return Application(name, lattice, times, tuple(penalties), dict(sorted(missing.items())))


def _pair(base: Placement, shared: Placement, times: Mapping[Placement, Repeats]) -> Pair:
    base_s, shared_s = times[base].median_s, times[shared].median_s
    noise = ratio_noise(times[base], times[shared])
    penalty = (shared_s - base_s) / base_s
    return Pair(base, shared, base_s, shared_s, penalty, noise and noise * (1 + penalty))


def _penalty(
    name: str, resource: str, pairs: list[Pair], profiles: Mapping[Placement, list[RunLoad]]
) -> Penalty:
    profiled = (pair for pair in pairs if pair.base in profiles and pair.shared in profiles)
    worst = max(profiled, key=lambda pair: pair.penalty, default=None)
    regions = []
    if worst:
        base, shared = _region_times(profiles[worst.base]), _region_times(profiles[worst.shared])
        for key in base | shared:
            before, after = base.get(key, 0.0), shared.get(key, 0.0)
            regions.append(RegionPenalty(*key, before, after, after - before))
    regions.sort(key=lambda region: -region.extra_s)
    return Penalty(name, resource, tuple(pairs), tuple(regions), worst)


def _region_times(repeats: list[RunLoad]) -> dict[tuple[str, str], float]:
    times: dict[tuple[str, str], list[float]] = {}
    for repeat, load in enumerate(repeats):
        regions = load.regions
        for name, category, mean_s in zip(
            regions.names, regions.category.tolist(), regions.mean_s.tolist(), strict=True
        ):
            times.setdefault((name, Category(category).key), [0.0] * len(repeats))[repeat] += mean_s
    return {key: median(each) for key, each in times.items()}
