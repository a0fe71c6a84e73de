"""Speedup and efficiency along one series of runs."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cubetools.analysis.runs.computation import Factors
from cubetools.analysis.runs.repeats import Repeats, middle, ratio_noise
from cubetools.analysis.scaling.grouping import Group, size_follows_workers, work_grows_with_workers
from cubetools.analysis.scaling.laws import Fit, fit_law, growth_exponent, serial_fraction
from cubetools.analysis.scaling.losses import Loss, balance, pop, region_balance, region_losses
from cubetools.analysis.scaling.run import Run
from cubetools.arrays import grouped
from cubetools.profile.region import Category
from cubetools.results.records import record_of

_LEAST_NOISE = 0.02
_ROUNDING = 1e-9
_FILE_KEYS = "bytes_read bytes_written time_s bandwidth"


class ScalingSeries:
    """Each of its runs stands for all repeats of one setting."""

    def __init__(self, group: Group, target_efficiency: float, serial_time_s: float | None) -> None:
        self.name, self.weak, self.parameter = group.name, bool(group.weak), group.parameter
        self.target_efficiency, self.serial_time_s = target_efficiency, serial_time_s
        settings = grouped(
            group.runs, lambda run: run.size if self.parameter else (run.layout, run.name.variant)
        )
        self.runs = [_median_run(repeats) for repeats in settings.values()]
        self.growth_exponent = None
        if self.parameter:
            self.runs.sort(key=lambda run: run.size or 0)
            sizes, times_s = [run.size or 0 for run in self.runs], [run.time_s for run in self.runs]
            self.growth_exponent, self.serial_time_s = growth_exponent(sizes, times_s), None
        else:
            smallest = min(self.runs, key=lambda run: run.workers)
            self.runs.sort(key=lambda run: (run.workers, run.time_with_steps_of(smallest)))
        # The best layout for each number of workers. Of a series over size, the largest run.
        layouts = grouped(self.runs, lambda run: run.workers).values()
        self.fastest = [runs[-1 if self.parameter else 0] for runs in layouts]
        self.baseline, self.largest = self.fastest[0], self.fastest[-1]
        self.has_speedup = len(self.runs) > 1 and not self.parameter
        # Whether a series that was taken for strong has the growing work of a weak one.
        self.looks_weak = group.weak is None and work_grows_with_workers(self.runs)
        self.has_lagging_size = self.weak and not size_follows_workers(group.runs)

    def speedup(self, run: Run) -> float:
        return self._growth(run) * self._time_ratio(run)

    def efficiency(self, run: Run) -> float:
        return self.speedup(run) / (run.workers / self.baseline.workers)

    def is_superlinear(self, run: Run) -> bool:
        noise = max(_LEAST_NOISE, ratio_noise(self.baseline.repeats, run.repeats) or 0.0)
        return self.has_speedup and self.efficiency(run) > 1 + noise

    def _time_ratio(self, run: Run) -> float:
        return self.baseline.time_s / run.time_with_steps_of(self.baseline)

    def _growth(self, run: Run) -> float:
        """How many times the baseline's problem a run solves."""
        scale = run.workers / self.baseline.workers
        return 1 + (scale - 1) * (1 - self._constant_share) if self.weak else 1.0

    @cached_property
    def _constant_share(self) -> float:
        """How much of the baseline's useful time does not grow with the problem.

        Only profiles can tell, and only where threads are added: each rank has its own serial part.
        """
        loads = [run.load for run in self.runs if run.load]
        if len(loads) < len(self.runs) or len({load.ranks for load in loads}) > 1:
            return 0.0
        serial_s = next((load.serial_s.sum() for load in loads if load.serial_s.any()), 0.0)
        useful_s = loads[0].useful_s.sum()
        return min(1.0, float(serial_s / useful_s)) if useful_s else 0.0

    @cached_property
    def fit(self) -> Fit | None:
        if len(self.fastest) < 2 or self.has_lagging_size:
            return None
        errors = [error for run in self.fastest if (error := run.repeats.error) is not None]
        workers = np.array([run.workers for run in self.fastest], float)
        speedups = np.array([self.speedup(run) for run in self.fastest])
        noise = sum(errors) / len(errors) if errors else 0.0
        return fit_law("gustafson" if self.weak else "amdahl", workers, speedups, noise)

    @property
    def most_efficient_workers(self) -> int:
        """The largest measured count that keeps the target efficiency."""
        least = self.target_efficiency - _ROUNDING
        return max(run.workers for run in self.fastest if self.efficiency(run) >= least)

    @property
    def _ideal_share(self) -> float:
        """Of the baseline's time for the same steps, what the largest run would ideally take."""
        return 1 if self.weak else self.baseline.workers / self.largest.workers

    @property
    def lost_s(self) -> float:
        """At the largest run, against ideal scaling."""
        ideal_s = self.baseline.time_with_steps_of(self.largest) * self._ideal_share
        return self.largest.time_s - ideal_s

    @cached_property
    def losses(self) -> list[Loss]:
        first, last = self.baseline, self.largest
        if not (first.load and last.load) or first is last:
            return []
        steps = np.where(first.is_once, 1, (last.steps or 1) / (first.steps or 1))
        return region_losses(first.load, last.load, steps * self._ideal_share, self.weak)

    def pop(self, run: Run) -> dict[str, float | None]:
        """Empty where the run's efficiencies are unknown."""
        if not run.load or run.load.is_partial or not run.load.knows_work:
            return {}
        if not (self.has_speedup and self.baseline.load):
            return pop(run.load, None) | Factors()._asdict()
        before = self.baseline.load.computation
        growth = self._growth(run) * self.baseline.time_with_steps_of(run) / self.baseline.time_s
        factors = Factors.of(before, run.load.computation, growth)
        return pop(run.load, growth * before.useful_s) | factors._asdict()

    @cached_property
    def record(self) -> dict[str, Any]:
        """What JSON gives, and the tables are made from."""
        fit = self.fit
        low, high = fit.interval if fit and fit.interval else (None, None)
        return {
            "name": self.name,
            "scaling": "size" if self.parameter else "weak" if self.weak else "strong",
            "growth_exponent": self.growth_exponent,
            "law": fit and fit.law,
            "law_fits": fit and fit.holds,
            "objection": fit and (fit.objection or None),
            "serial_fraction": fit and fit.alpha,
            "serial_fraction_low": low,
            "serial_fraction_high": high,
            "misfit": fit and fit.misfit,
            "speedup_limit": fit and fit.limit,
            "max_workers_measured": self.most_efficient_workers if self.has_speedup else None,
            "max_workers_by_law": fit and fit.most_workers(self.target_efficiency),
            "runs": [self._run_record(run) for run in self.runs],
            "losses": [vars(loss) for loss in self.losses],
        }

    @property
    def largest_record(self) -> dict[str, Any]:
        return dict(self.record["runs"][self.runs.index(self.largest)])

    def _run_record(self, run: Run) -> dict[str, Any]:
        load, efficiencies, speedup = run.load, self.pop(run), self.speedup(run)
        alpha = serial_fraction("amdahl", self.baseline.workers, run.workers, speedup)
        karp_flatt = None if self.weak or alpha is None or alpha <= -_ROUNDING else max(0.0, alpha)
        is_weak = self.has_speedup and (self.weak or self.looks_weak)
        over_serial = self.serial_time_s and self.serial_time_s / self.baseline.time_s
        record = record_of(run, "workers ranks threads size") | {
            "variant": run.name.variant or None,
            "path": load and str(load.path),
            "time_s": run.time_s,
            "startup_s": load and load.startup_s,
            **record_of(run, "steps time_per_step_s"),
            "repeats": len(run.repeats),
            "spread": run.repeats.spread,
            "speedup": speedup if self.has_speedup else None,
            "efficiency": self.efficiency(run) if self.has_speedup else None,
            "weak_efficiency": self._time_ratio(run) if is_weak else None,
            "serial_efficiency": over_serial and over_serial * speedup / run.workers,
            "karp_flatt": karp_flatt,
            "superlinear": self.is_superlinear(run),
            **balance(load if self.has_speedup or run.workers > 1 else None),
        }
        load = load if efficiencies else None
        return record | {
            "pop": efficiencies or None,
            "counters": load and load.computation.data(),
            "io": load and load.files and record_of(load.files, _FILE_KEYS),
            "categories": load and {each.key: float(load.category_s[each]) for each in Category},
            "useful_s": load.useful_s if load else [],
            "regions": region_balance(load) if load else [],
        }


def _median_run(repeats: list[Run]) -> Run:
    """With the times of all, as if they had taken its number of steps."""
    run: Run = repeats[middle([each.time_s / (each.steps or 1) for each in repeats])[0]]
    if run.steps:
        times_s = tuple(each.time_with_steps_of(run) for each in repeats)
    else:
        times_s = tuple(time_s for each in repeats for time_s in each.repeats.times_s)
    return replace(run, repeats=Repeats(times_s))
