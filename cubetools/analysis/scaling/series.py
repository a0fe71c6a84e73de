"""Speedup and efficiency along one series of runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from cubetools.analysis.runs.computation import Factors
from cubetools.analysis.runs.repeats import Repeats, middle, ratio_noise
from cubetools.analysis.runs.run import Run
from cubetools.analysis.scaling.efficiency import Balance, Pop, balance, pop
from cubetools.analysis.scaling.grouping import (
    Group,
    grouped,
    size_follows_workers,
    work_grows_with_workers,
)
from cubetools.analysis.scaling.growth import Growth, fit_growth
from cubetools.analysis.scaling.laws import Fit, Law, fit_law, serial_fraction
from cubetools.analysis.scaling.losses import Loss, region_losses

_LEAST_NOISE = 0.02


@dataclass(frozen=True)
class Point:
    """The repeats of one run."""

    run: Run
    """The median repeat, whose profile speaks for all."""
    repeats: Repeats
    speedup: float
    efficiency: float
    weak_efficiency: float | None
    serial_efficiency: float | None
    karp_flatt: float | None
    superlinear: bool
    balance: Balance
    pop: Pop | None
    factors: Factors
    has_baseline: bool
    """False where no run of its size is there to compare with, so that it has no speedup."""

    @property
    def workers(self) -> int:
        return self.run.workers

    @property
    def time_s(self) -> float:
        return self.repeats.median_s


@dataclass(frozen=True)
class ScalingSeries:
    name: str
    weak: bool
    points: tuple[Point, ...]
    """By rising workers and then rising time, so that the first is the baseline; or by size."""
    fit: Fit | None
    looks_weak: bool
    """Whether a series that was taken for strong has the growing work of a weak one."""
    is_fair: bool
    """False where a weak series' size does not keep step with its workers."""
    parameter: str = ""
    """The name of the size, in a series over it. That has one number of workers, and `growth`."""
    growth: Growth | None = None

    @cached_property
    def fastest(self) -> list[Point]:
        """The best layout for each number of workers. Of a series over size, the largest."""
        return [self.points[-1]] if self.parameter else _fastest(self.points)

    @property
    def _ideal_share(self) -> float:
        """Of the baseline's time for the same steps, what the largest run would ideally take."""
        return 1 if self.weak else self.fastest[0].workers / self.fastest[-1].workers

    @cached_property
    def losses(self) -> list[Loss]:
        first, last = self.fastest[0].run, self.fastest[-1].run
        if not (first.load and last.load) or first is last:
            return []
        share = np.full(len(first.load.regions.names), (last.steps or 1) / (first.steps or 1))
        if first.steps:
            share[first.once] = 1
        return region_losses(first.load, last.load, share * self._ideal_share, self.weak)

    @property
    def lost_s(self) -> float:
        """At the largest run, against ideal scaling."""
        first, last = self.fastest[0], self.fastest[-1]
        return last.time_s - first.time_s * _stretch(first.run, last.run) * self._ideal_share

    def most_efficient_workers(self, efficiency: float) -> int:
        """The largest measured count that keeps an efficiency."""
        return max(each.workers for each in self.fastest if each.efficiency >= efficiency - 1e-9)


def analyse_series(group: Group, serial_time_s: float | None) -> ScalingSeries:
    by_size = bool(group.parameter)
    alike = grouped(group.runs, lambda run: run.size if by_size else (run.layout, run.name.variant))
    settings = list(map(_setting, alike.values()))
    if by_size:
        return _over_size(group, sorted(settings, key=lambda each: each[0].size or 0))
    settings.sort(key=lambda each: (each[0].workers, each[1].median_s / (each[0].steps or 1)))
    typical = [run for run, _ in settings]
    baseline = _Baseline(*settings[0], bool(group.weak), _serial_share(typical), serial_time_s)
    points = tuple(baseline.point(*setting, len(settings) > 1) for setting in settings)
    is_fair = not group.weak or size_follows_workers(group.runs)
    looks_weak = group.weak is None and work_grows_with_workers(typical)
    if looks_weak:
        points = tuple(replace(point, weak_efficiency=point.speedup) for point in points)
    return ScalingSeries(
        name=group.name,
        weak=baseline.weak,
        points=points,
        fit=_fit(baseline.law, _fastest(points)) if is_fair else None,
        looks_weak=looks_weak,
        is_fair=is_fair,
    )


def _setting(runs: list[Run]) -> tuple[Run, Repeats]:
    """The median repeat, and the times of all as if they had taken its number of steps."""
    run = runs[middle([each.time_s / (each.steps or 1) for each in runs])[0]]
    if run.steps:
        return run, Repeats(tuple(each.time_with_steps_of(run) for each in runs))
    return run, Repeats(tuple(time for each in runs for time in each.times_s or (each.time_s,)))


def _over_size(group: Group, settings: list[tuple[Run, Repeats]]) -> ScalingSeries:
    points = tuple(_Baseline(*each, False, 0.0, None).point(*each, False) for each in settings)
    growth = fit_growth([each.run.size or 0 for each in points], [each.time_s for each in points])
    return ScalingSeries(group.name, False, points, None, False, True, group.parameter, growth)


def _stretch(run: Run, other: Run) -> float:
    """How much longer a run would take with the other's steps."""
    return run.time_with_steps_of(other) / run.time_s


def _fastest(points: Sequence[Point]) -> list[Point]:
    return list({point.workers: point for point in reversed(points)}.values())[::-1]


def _fit(law: Law, points: list[Point]) -> Fit | None:
    if len(points) < 2:
        return None
    errors = [error for point in points if (error := point.repeats.error) is not None]
    workers = np.array([point.workers for point in points], float)
    speedup = np.array([point.speedup for point in points])
    return fit_law(law, workers, speedup, fmean(errors) if errors else 0.0)


def _serial_share(runs: list[Run]) -> float:
    """How much of the baseline's useful time does not grow with the problem.

    Only a profile can tell, and only where threads are added: each rank has its own serial part.
    """
    loads = [run.load for run in runs if run.load]
    if len(loads) < len(runs) or len({load.ranks for load in loads}) > 1:
        return 0.0
    serial_s = next((load.serial_s.sum() for load in loads if load.serial_s.any()), 0.0)
    return min(1.0, float(serial_s / loads[0].useful_s.sum())) if loads[0].useful_s.any() else 0.0


@dataclass(frozen=True)
class _Baseline:
    run: Run
    repeats: Repeats
    weak: bool
    serial_share: float
    serial_time_s: float | None

    @property
    def law(self) -> Law:
        return "gustafson" if self.weak else "amdahl"

    def point(self, run: Run, repeats: Repeats, has_baseline: bool) -> Point:
        scale = run.workers / self.run.workers
        # How many times the baseline's work this run does.
        growth = 1 + (scale - 1) * (1 - self.serial_share) if self.weak else 1.0
        time_s = repeats.median_s * _stretch(run, self.run)
        time_ratio = self.repeats.median_s / time_s
        speedup = growth * time_ratio
        alpha = (
            None if self.weak else serial_fraction("amdahl", self.run.workers, run.workers, speedup)
        )
        noise = max(_LEAST_NOISE, ratio_noise(self.repeats, repeats) or 0.0)
        whole = run.load if run.load and not run.load.is_partial else None
        is_shared = has_baseline or run.workers > 1
        ideal_useful_s, factors = None, Factors()
        if has_baseline and (load := self.run.load):
            more_work = growth * _stretch(self.run, run)
            ideal_useful_s = more_work * load.computation.useful_s
            if whole:
                factors = Factors.of(load.computation, whole.computation, more_work)
        return Point(
            run=run,
            repeats=repeats,
            speedup=speedup,
            efficiency=speedup / scale,
            weak_efficiency=time_ratio if self.weak else None,
            serial_efficiency=self.serial_time_s
            and growth * self.serial_time_s / (run.workers * time_s),
            karp_flatt=max(0.0, alpha) if alpha is not None and alpha > -1e-9 else None,
            superlinear=speedup / scale > 1 + noise,
            balance=balance(whole) if whole and is_shared else Balance(None, None, None),
            pop=pop(whole, ideal_useful_s) if whole and whole.knows_work else None,
            factors=factors,
            has_baseline=has_baseline,
        )
