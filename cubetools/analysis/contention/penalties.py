"""Compares the times of placements, pair by pair."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from cubetools.analysis.contention.resources import SOCKET_AND_NODE, Architecture, Lattice
from cubetools.analysis.runs.region_loads import SideBySide
from cubetools.analysis.runs.repeats import Repeats, ratio_noise
from cubetools.analysis.runs.run_load import RunLoad
from cubetools.arrays import grouped
from cubetools.errors import InputError
from cubetools.formats.placement import PlacedRun, Placement
from cubetools.profile.region import Category
from cubetools.results.records import listed

Loads = Mapping[Path, RunLoad]

_MOST_PLACEMENTS = 10_000
_MOST_LEVELS = 256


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


class Application:
    def __init__(self, runs: list[PlacedRun], lattice: Lattice, loads: Loads) -> None:
        self.name, self.lattice = runs[0].application, lattice
        self.times: dict[Placement, Repeats] = {}
        self.profiles: dict[Placement, list[RunLoad]] = {}
        # The runs still needed, each with the resources that it would measure.
        self.missing: dict[Placement, list[str]] = {}
        for placement, repeats in sorted(grouped(runs, lambda run: run.placement).items()):
            self.profiles[placement] = [loads[run.folder] for run in repeats if run.folder]
            found = (run.time_s or (run.folder and loads[run.folder].time_s) for run in repeats)
            if times_s := tuple(time_s for time_s in found if time_s):
                self.times[placement] = Repeats(times_s)
            else:
                self.missing[placement] = []
        self.penalties = []
        for resource in lattice.resources:
            wanted = lattice.pairs(resource)
            pairs = [self._pair(*ends) for ends in wanted if all(end in self.times for end in ends)]
            if pairs or resource != SOCKET_AND_NODE:
                self.penalties.append(Penalty(self, resource, pairs))
                for placement in lattice.needed(resource, self.times):
                    self.missing.setdefault(placement, []).append(resource)
        self.missing = dict(sorted(self.missing.items()))

    def _pair(self, base: Placement, shared: Placement) -> Pair:
        base_s, shared_s = self.times[base].median_s, self.times[shared].median_s
        noise = ratio_noise(self.times[base], self.times[shared])
        penalty = (shared_s - base_s) / base_s
        return Pair(base, shared, base_s, shared_s, penalty, noise and noise * (1 + penalty))


class Penalty:
    """What sharing one resource costs an application."""

    def __init__(self, application: Application, resource: str, pairs: list[Pair]) -> None:
        self.application, self.resource, self.pairs = application.name, resource, pairs
        self.min = min((pair.penalty for pair in pairs), default=None)
        self.max = max((pair.penalty for pair in pairs), default=None)
        self.noise = max((pair.noise for pair in pairs if pair.noise is not None), default=None)
        profiles = application.profiles
        profiled = (pair for pair in pairs if profiles[pair.base] and profiles[pair.shared])
        self.regions_of = worst = max(profiled, key=lambda pair: pair.penalty, default=None)
        self.regions = _regions(profiles[worst.base], profiles[worst.shared]) if worst else []


def _regions(base: list[RunLoad], shared: list[RunLoad]) -> list[dict[str, Any]]:
    """The mean worker's seconds in each region, by falling extra time."""
    regions = [load.regions for load in base + shared]
    sites = SideBySide(zip(each.names, each.category.tolist(), strict=True) for each in regions)
    sides = np.split(sites.sums(each.mean_s for each in regions), [len(base)])
    base_s, shared_s = (np.median(side, axis=0).tolist() for side in sides)
    records = [
        {"region": name, "category": Category(category).key}
        | {"base_s": before, "shared_s": after, "extra_s": after - before}
        for (name, category), before, after in zip(sites.keys, base_s, shared_s, strict=True)
    ]
    return sorted(records, key=itemgetter("extra_s"), reverse=True)


def compare_placements(
    table: Path, runs: Sequence[PlacedRun], loads: Loads, architecture: Architecture | None
) -> Iterator[Application]:
    lattices = {
        machine: Lattice.of({run.placement for run in own}, architecture)
        for machine, own in grouped(runs, lambda run: run.machine).items()
    }
    for own in grouped(runs, lambda run: run.application).values():
        lattice = lattices[own[0].machine]
        levels = list(map(len, lattice.levels))
        if math.prod(levels) > _MOST_PLACEMENTS or max(levels) > _MOST_LEVELS:
            raise InputError(
                f"{table} spans over {_MOST_PLACEMENTS:,} placements, or over {_MOST_LEVELS} "
                "different counts in one column. Check that its columns hold placements."
            )
        _check_ranks(table, own, loads)
        yield Application(own, lattice, loads)


def _check_ranks(table: Path, runs: list[PlacedRun], loads: Loads) -> None:
    first_lines: dict[str, dict[int, int]] = {"ranks": {}, "threads per rank": {}}
    for run in runs:
        if run.folder and (load := loads[run.folder]):
            # In a program without MPI, the threads are what is placed.
            placed = load.ranks if load.ranks > 1 else load.workers
            first_lines["ranks"].setdefault(placed, run.line)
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
