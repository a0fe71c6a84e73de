"""Measures a phase on the timeline: its time, its balance, and what stands for it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cubetools.analysis.phases.by_signal.correlation import typicality
from cubetools.analysis.phases.by_signal.period import (
    autocorrelation,
    find_period,
    without_outliers,
)
from cubetools.analysis.phases.by_signal.search import SEARCHED
from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.measuring import accumulate
from cubetools.analysis.phases.measuring.balance import Threads
from cubetools.analysis.phases.measuring.grid import Grid
from cubetools.analysis.phases.measuring.signals import sample_signals
from cubetools.analysis.phases.measuring.timeline import Timeline
from cubetools.analysis.phases.phase import (
    NEGLIGIBLE,
    Balance,
    IntervalErrors,
    Phase,
    Point,
    Representative,
    Share,
    SimPoints,
    SlowIteration,
    Spectrum,
)
from cubetools.analysis.phases.representatives.multiplexing import GROUPS, multiplexing_error
from cubetools.analysis.phases.representatives.selection import (
    representative_window,
    share_error,
    shares,
    simpoints,
)
from cubetools.analysis.phases.statistics import (
    FEWEST_ROBUST,
    deviations,
    logarithm,
    robust_sigma,
    scatter,
)
from cubetools.arrays import Floats, Ints, Mask, running_total
from cubetools.model.trace import Trace
from cubetools.profile.region import Category

TRIED_PERIODS = (0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0)
_SLOW = np.log(1.25)
_SLOW_SCATTERS = 4.5
_SAMPLES_TO_MATCH = 8
_PERIODS_SHOWN = 4.5
_MOST_FOR_MEDIAN = 999
# Periods whose logarithms are off by less count as equally near, so the first signal is preferred.
_AS_NEAR = 0.1


@dataclass(frozen=True)
class Measurer:
    """Times going in are ticks from the start of the trace."""

    trace: Trace
    timeline: Timeline
    grid: Grid
    computing: Floats
    perturbed: Mask
    """Both by the grid's even samples."""

    def aperiodic(self, start: int, end: int) -> Phase:
        categories = self.categories(start, end)
        # The little work beside MPI_Init or MPI_Finalize have no balance to speak of.
        is_startup = categories and categories["work"] < NEGLIGIBLE * categories["startup"]
        return Phase(
            "aperiodic",
            self._seconds(start),
            self._seconds(end),
            self._shares(self.timeline.time_between([start, end])[0]),
            categories,
            None if is_startup else self.balance(start, end),
        )

    def periodic(self, loop: Loop) -> Phase:
        resolved = self.grid.resolved(loop)
        times = self.timeline.time_between(resolved.bounds)
        clean = self._clean(resolved.bounds)
        usable = clean if clean.any() else ~clean
        slow, excess = self._slow_iterations(loop, resolved, times)
        phase = Phase(
            "periodic",
            self._seconds(loop.start),
            self._seconds(loop.end),
            self._shares(times[usable].sum(axis=0)),
            self.categories(loop.start, loop.end),
            self.balance(loop.start, loop.end),
            period_s=self._seconds(self._period(loop)),
            iterations=loop.iterations,
            representative=self._representative(resolved, times, clean),
            children=tuple(map(self.periodic, loop.children)),
            bounds_s=loop.bounds / self.trace.ticks_per_second,
            bound_numbers=loop.numbers,
            slow_iterations=slow,
            slow_excess_s=excess,
            source=loop.source,
            marker=self.trace.regions[loop.marker].name if loop.marker >= 0 else None,
            sampled_location=self.threads.name(loop.location) if loop.location >= 0 else None,
            iterations_range=loop.trips,
            extra_steps=tuple(
                (self.trace.regions[region].name, every) for region, every in loop.extra_steps
            ),
            elsewhere=tuple((self.threads.name(at), count) for at, count in loop.elsewhere),
        )
        if loop not in self.grid.loops:
            return phase
        counters = self._counters(loop)
        return replace(
            phase,
            spectrum=self._spectrum(loop),
            simpoints=self._simpoints(resolved, times, usable),
            intervals=self._intervals(loop, counters),
            intervals_basis="regions" if counters is None else "counters",
        )

    @cached_property
    def threads(self) -> Threads:
        return Threads(self.trace, self.timeline)

    def categories(self, start: int, end: int) -> dict[str, float] | None:
        if not self.timeline.is_active.any():
            return None
        ticks = self.timeline.by_category(start, end)
        return {category.key: self._seconds(ticks[category]) for category in Category}

    def balance(self, start: int, end: int) -> Balance | None:
        # Others wait for a location that flushes, which says nothing of the program.
        by_tool = self.timeline.totals[:, accumulate.FLUSHING : accumulate.SWITCHED_OFF + 1]
        held_up = self.timeline.between([start, end], by_tool).sum()
        return self.threads.balance(start, end, held_up > NEGLIGIBLE * (end - start))

    def _seconds(self, ticks: float) -> float:
        return float(ticks / self.trace.ticks_per_second)

    def _clean(self, bounds: Ints | Floats) -> Mask:
        """Which of the stretches between the bounds no perturbed region touches."""
        touched = np.diff(np.interp(bounds, self.grid.samples, running_total(self.perturbed)))
        clean: Mask = touched < 1e-9
        return clean

    def _period(self, loop: Loop) -> float:
        clean = self._clean(loop.bounds)
        ticks = np.diff(loop.bounds)[clean].sum()
        return float(ticks / np.diff(loop.numbers)[clean].sum()) if ticks else loop.period

    def _shares(self, times: Floats) -> tuple[Share, ...]:
        names, categories, fractions = self.timeline.names, self.timeline.categories, shares(times)
        return tuple(
            Share(names[at], categories[at].key, self._seconds(times[at]), float(fractions[at]))
            for at in np.argsort(-times, kind="stable")
            if times[at] >= 0.5
        )

    def _slow_iterations(
        self, loop: Loop, resolved: Loop, times: Floats
    ) -> tuple[tuple[SlowIteration, ...], float]:
        durations = loop.durations
        logs = logarithm(durations)
        above = deviations(logs)
        spread = scatter(logs) if len(logs) >= FEWEST_ROBUST else robust_sigma(above)
        is_slow = above > max(_SLOW, _SLOW_SCATTERS * spread)
        # To wait for a rank that is still in MPI_Init is part of the start-up.
        starting = np.diff(loop.bounds.clip(max=self.timeline.ready.max()))
        slow = np.flatnonzero(is_slow & (starting < np.diff(loop.bounds) / 2))
        factors, clean = np.exp(above[slow]), self._clean(loop.bounds)[slow]
        rows = np.searchsorted(resolved.numbers, loop.numbers[slow], side="right") - 1
        typical = np.median(times[:: len(times) // _MOST_FOR_MEDIAN + 1], axis=0)
        regions = np.argmax(times[rows] - typical, axis=1)
        excess = np.diff(loop.bounds)[slow] * (1 - 1 / factors)
        second = self.trace.ticks_per_second
        found = map(
            SlowIteration,
            loop.numbers[slow].tolist(),
            (loop.bounds[slow] / second).tolist(),
            (durations[slow] / second).tolist(),
            factors.tolist(),
            [self.timeline.names[at] for at in regions],
            (~clean).tolist(),
        )
        return tuple(found), self._seconds(excess[clean].sum())

    def _representative(self, loop: Loop, times: Floats, clean: Mask) -> Representative:
        step = self.grid.samples[-1] / len(self.computing)
        fits = None
        if loop.period >= _SAMPLES_TO_MATCH * step:
            fits = typicality(self.computing, loop.bounds[:-1] / step, loop.period / step)
        usable = clean if clean.any() else None
        window = representative_window(times, usable, fits, np.diff(loop.numbers))
        first, last = window.first, window.first + window.count
        return Representative(
            self._seconds(loop.bounds[first]),
            self._seconds(loop.bounds[last]),
            window.error,
            int(loop.numbers[first]),
            int(loop.numbers[last] - loop.numbers[first]),
            window.length_error,
            perturbed=usable is None,
        )

    def _spectrum(self, loop: Loop) -> Spectrum:
        """Asks the signals for the period, where the grid is fine."""
        edges = self.grid.fine_edges(loop)
        clean = self._clean(edges)
        signals = sample_signals(self.trace, self.timeline, edges)
        step = (edges[-1] - edges[0]) / len(clean)
        shown = round(_PERIODS_SHOWN * loop.period / step)
        periods = {name: find_period(signals[name][clean]) for name in SEARCHED}
        found = {name: period for name, period in periods.items() if period}
        if not found:
            curve = autocorrelation(signals[SEARCHED[0]][clean])[:shown]
            return Spectrum(SEARCHED[0], None, None, self._lags(curve, step), curve)
        name = min(
            found,
            key=lambda name: abs(np.log(found[name].samples * step / loop.period)) // _AS_NEAR,
        )
        period = found[name]
        curve = autocorrelation(without_outliers(signals[name][clean]))[:shown]
        return Spectrum(
            name,
            self._seconds(period.samples * step),
            period.correlation,
            self._lags(curve, step),
            curve,
        )

    def _lags(self, curve: Floats, step: float) -> Floats:
        return np.arange(len(curve), dtype=np.float64) * self._seconds(step)

    def _simpoints(self, loop: Loop, times: Floats, usable: Mask) -> tuple[SimPoints, ...]:
        def point(at: int, weight: float) -> Point:
            start, end = loop.bounds[at : at + 2]
            return Point(int(loop.numbers[at]), self._seconds(start), self._seconds(end), weight)

        return tuple(
            SimPoints(each.technique, each.error, tuple(map(point, each.intervals, each.weights)))
            for each in simpoints(times, usable)
        )

    def _counters(self, loop: Loop) -> Floats | None:
        """The running totals of the hardware counters, scaled so that each weighs the same."""
        columns = [
            column
            for column, at in enumerate(self.timeline.counters, accumulate.FIRST_COUNTER)
            if self.trace.metrics[at].mode != "absolute"
        ]
        totals = self.timeline.totals[:, columns]
        gains = self.timeline.between([loop.start, loop.end], totals)[0]
        return totals[:, gains > 0] / gains[gains > 0] if (gains > 0).any() else None

    def _intervals(self, loop: Loop, counters: Floats | None) -> tuple[IntervalErrors, ...]:
        """Cuts the part where the grid is fine into fixed intervals, as a timer would."""
        edges = self.grid.fine_edges(loop)
        period = self._period(loop.within(edges[0], edges[-1]) or loop)
        if edges[-1] - edges[0] > period * len(edges):
            # Perturbations have stretched it so far that the grid is too coarse for a period.
            return ()
        intervals = []
        for periods in TRIED_PERIODS:
            cuts = np.arange(edges[0], edges[-1] + 1, periods * period)
            clean = self._clean(cuts)
            if clean.sum() < GROUPS:
                continue
            times = self.timeline.time_between(cuts)
            counts = times if counters is None else self.timeline.between(cuts, counters).clip(0)
            errors = [float(share_error(times[clean], times[clean].sum(axis=0)).mean())]
            errors += [selection.error for selection in simpoints(times, clean)]
            interval = self._seconds(periods * period)
            intervals.append(
                IntervalErrors(periods, interval, multiplexing_error(counts[clean]), *errors)
            )
        return tuple(intervals)
