"""Measures a phase on the timeline: its time, its balance, and what stands for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cubetools.analysis.phases import phase, selection, thresholds
from cubetools.analysis.phases.by_signal.correlation import typicality
from cubetools.analysis.phases.by_signal.period import autocorrelation, find_period
from cubetools.analysis.phases.by_signal.regions import MAD_TO_SIGMA
from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.measuring import accumulate
from cubetools.analysis.phases.measuring.balance import Threads
from cubetools.analysis.phases.measuring.grid import Grid
from cubetools.analysis.phases.measuring.signals import searched_signals
from cubetools.analysis.phases.measuring.timeline import Timeline
from cubetools.analysis.phases.phase import Phase
from cubetools.analysis.phases.thresholds import NEGLIGIBLE
from cubetools.arrays import Floats, Ints, Mask, running_total
from cubetools.model.trace import Trace
from cubetools.profile.region import Category

_TRIED_PERIODS = (0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0)
_PERIODS_SHOWN = 4.5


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
        # The little work beside MPI_Init or MPI_Finalize has no balance to speak of.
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
        resolved = self.grid.resolved[loop]
        times = self.timeline.time_between(resolved.bounds)
        clean = self._clean(resolved.bounds)
        usable = clean if clean.any() else ~clean
        slow, excess = self._slow_iterations(loop, resolved, times)
        found = Phase(
            "periodic",
            self._seconds(loop.start),
            self._seconds(loop.end),
            self._shares(times[usable].sum(axis=0)),
            self.categories(loop.start, loop.end),
            self.balance(loop.start, loop.end, self.grid.compared.get(loop)),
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
            weight=loop.weight,
        )
        if loop not in self.grid.fine:
            return found
        counters = self._counters(loop)
        return replace(
            found,
            spectrum=self._spectrum(loop),
            simpoints=self._simpoints(resolved, times, usable),
            intervals=self._intervals(loop, counters),
            intervals_basis="counters" if counters else "regions",
        )

    @cached_property
    def threads(self) -> Threads:
        return Threads(self.trace, self.timeline, self.grid.marks)

    def categories(self, start: int, end: int) -> dict[str, float] | None:
        if not self.timeline.is_active.any():
            return None
        ticks = self.timeline.time_between([start, end])[0]
        return {each.key: self._seconds(round(ticks @ self.timeline.of(each))) for each in Category}

    def balance(self, start: int, end: int, iterations: Ints | None = None) -> phase.Balance | None:
        # Others wait for a location that flushes, which says nothing of the program.
        by_tool = slice(accumulate.FLUSHING, accumulate.SWITCHED_OFF + 1)
        is_held_up = self.timeline.between([start, end], by_tool).sum() > NEGLIGIBLE * (end - start)
        return self.threads.balance(start, end, iterations, is_held_up)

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

    def _shares(self, times: Floats) -> tuple[phase.Share, ...]:
        names, categories, fractions = (
            self.timeline.names,
            self.timeline.categories,
            times / max(times.sum(), 1),
        )
        return tuple(
            phase.Share(
                names[at], categories[at].key, self._seconds(times[at]), float(fractions[at])
            )
            for at in np.argsort(-times, kind="stable")
            if times[at] >= 0.5
        )

    def _slow_iterations(
        self, loop: Loop, resolved: Loop, times: Floats
    ) -> tuple[tuple[phase.SlowIteration, ...], float]:
        durations = np.diff(loop.bounds) / np.diff(loop.numbers)
        above = _above_neighbours(np.log(durations.clip(1)))
        noise = thresholds.ABOVE_NOISE * MAD_TO_SIGMA * np.median(np.abs(above))
        is_slow = above > max(np.log(thresholds.SLOW), noise)
        # To wait for a rank that is still in MPI_Init is part of the start-up.
        starting = np.diff(loop.bounds.clip(max=self.timeline.ready.max()))
        slow = np.flatnonzero(is_slow & (starting < np.diff(loop.bounds) / 2))
        factors, clean = np.exp(above[slow]), self._clean(loop.bounds)[slow]
        rows = np.searchsorted(resolved.numbers, loop.numbers[slow], side="right") - 1
        typical = np.median(times, axis=0)
        regions = np.argmax(times[rows] - typical, axis=1)
        excess = np.diff(loop.bounds)[slow] * (1 - 1 / factors)
        second = self.trace.ticks_per_second
        found = map(
            phase.SlowIteration,
            loop.numbers[slow].tolist(),
            (loop.bounds[slow] / second).tolist(),
            (durations[slow] / second).tolist(),
            factors.tolist(),
            [self.timeline.names[at] for at in regions],
            (~clean).tolist(),
        )
        return tuple(found), self._seconds(excess[clean].sum())

    def _representative(self, loop: Loop, times: Floats, clean: Mask) -> phase.Representative:
        step = self.grid.samples[-1] / len(self.computing)
        fits = None
        if loop.period >= thresholds.FEWEST_SAMPLES * step:
            fits = typicality(self.computing, loop.bounds[:-1] / step, loop.period / step)
        usable = clean if clean.any() else None
        is_long = (
            self.timeline.events * loop.period / self.grid.edges[-1] > thresholds.LONG_ITERATION
        )
        sizes = np.diff(loop.numbers)
        window = selection.representative_window(times, usable, fits, sizes, 1 if is_long else 3)
        first, last = window.first, window.first + window.count
        return phase.Representative(
            self._seconds(loop.bounds[first]),
            self._seconds(loop.bounds[last]),
            window.error,
            int(loop.numbers[first]),
            int(loop.numbers[last] - loop.numbers[first]),
            window.length_error,
            perturbed=usable is None,
        )

    def _spectrum(self, loop: Loop) -> phase.Spectrum:
        """Takes the signal that repeats most clearly, at any period, so that it can disagree."""
        edges = self.grid.fine[loop]
        clean, step = self._clean(edges), (edges[-1] - edges[0]) / (len(edges) - 1)
        signals = searched_signals(self.trace, self.timeline, edges)
        periods = {name: find_period(signal[clean]) for name, signal in signals.items()}
        name = max(periods, key=lambda name: getattr(periods[name], "correlation", 0))
        curve = autocorrelation(signals[name][clean])[: round(_PERIODS_SHOWN * loop.period / step)]
        period, lags_s = (
            periods[name],
            np.arange(len(curve), dtype=np.float64) * self._seconds(step),
        )
        period_s = self._seconds(period.samples * step) if period else None
        return phase.Spectrum(name, period_s, period.correlation if period else None, lags_s, curve)

    def _simpoints(self, loop: Loop, times: Floats, usable: Mask) -> tuple[phase.SimPoints, ...]:
        def point(at: int, weight: float) -> phase.Point:
            start, end = loop.bounds[at : at + 2]
            return phase.Point(
                int(loop.numbers[at]), self._seconds(start), self._seconds(end), weight
            )

        return tuple(
            phase.SimPoints(
                each.technique, each.error, tuple(map(point, each.intervals, each.weights))
            )
            for each in selection.simpoints(times, usable)
        )

    def _counters(self, loop: Loop) -> list[int]:
        """The columns of the hardware counters that count anything in a loop."""
        return [
            column
            for column, at in enumerate(self.timeline.counters, accumulate.FIRST_COUNTER)
            if self.trace.metrics[at].mode != "absolute"
            and not self.trace.metrics[at].is_amount
            and self.timeline.between([loop.start, loop.end], [column]).sum() > 0
        ]

    def _intervals(self, loop: Loop, counters: list[int]) -> tuple[phase.IntervalErrors, ...]:
        """Cuts the part where the grid is fine into fixed intervals, as a timer would."""
        edges, period, found = self.grid.fine[loop], self._period(loop), []
        # Perturbations can stretch it so far that the grid is too coarse for a period.
        for periods in _TRIED_PERIODS if edges[-1] - edges[0] <= period * len(edges) else ():
            cuts = np.arange(edges[0], edges[-1] + 1, periods * period)
            clean = self._clean(cuts)
            if clean.sum() < selection.GROUPS:
                continue
            counts = times = self.timeline.time_between(cuts)
            if counters:
                counts = selection.shares(self.timeline.between(cuts, counters).clip(0).T).T
            errors = [selection.multiplexing_error(counts[clean])]
            errors += [float(selection.share_error(times[clean], times[clean].sum(axis=0)).mean())]
            errors += [each.error for each in selection.simpoints(times, clean)]
            found.append(phase.IntervalErrors(periods, self._seconds(periods * period), *errors))
        return tuple(found)


def _above_neighbours(values: Floats) -> Floats:
    """The level follows drift and ignores outliers: the medians of blocks, joined by lines."""
    blocks = max(len(values) // thresholds.NEIGHBOURS, min(len(values) // 4, 2), 1)
    width = len(values) // blocks
    medians = np.median(values[: blocks * width].reshape(blocks, width), axis=1)
    return values - np.interp(np.arange(len(values)), (np.arange(blocks) + 0.5) * width, medians)
