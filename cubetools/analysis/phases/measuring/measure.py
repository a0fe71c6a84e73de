"""Measures a phase on the timeline: its time, its balance, and what stands for it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cubetools.analysis.phases import selection, thresholds
from cubetools.analysis.phases.by_signal.correlation import typicality
from cubetools.analysis.phases.by_signal.period import autocorrelation, find_period
from cubetools.analysis.phases.by_signal.regions import noise_limit
from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.measuring.balance import Threads
from cubetools.analysis.phases.measuring.signals import searched_signals, untouched
from cubetools.analysis.phases.measuring.timeline import Timeline
from cubetools.analysis.phases.phase import Phase, Representative, Row, SlowIteration
from cubetools.arrays import Floats, Mask, Range
from cubetools.profile.region import Category
from cubetools.results.description import Series

_TRIED_PERIODS = (0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0)
_PERIODS_SHOWN = 4.5


@dataclass(frozen=True)
class Measurer:
    """Times going in are ticks from the start of the trace."""

    timeline: Timeline
    threads: Threads
    perturbed: dict[Range, str]
    computing: Floats
    """The signal of that name."""

    def aperiodic(self, start: int, end: int) -> Phase:
        found = self._phase(start, end, self.timeline.time_between([start, end])[0])
        # The little work beside MPI_Init or MPI_Finalize has no balance to speak of.
        if (times := found.categories) and times["work"] < thresholds.NEGLIGIBLE * times["startup"]:
            return found
        return replace(found, balance=self.threads.balance(start, end))

    def periodic(self, loop: Loop) -> Phase:
        timeline, grid, regions = self.timeline, self.timeline.grid, self.timeline.trace.regions
        resolved, name = grid.resolved[loop], self.threads.name
        times = timeline.time_between(resolved.bounds)
        clean = untouched(resolved.bounds, self.perturbed)
        usable = clean if clean.any() else ~clean
        slow, excess = self._slow_iterations(loop, resolved, times)
        found = replace(
            self._phase(loop.start, loop.end, times[usable].sum(axis=0)),
            balance=self.threads.balance(loop.start, loop.end, grid.compared.get(loop)),
            kind="periodic",
            period_s=timeline.seconds(self._period(loop)),
            iterations=loop.iterations,
            representative=self._representative(resolved, times, usable, not clean.any()),
            children=tuple(map(self.periodic, loop.children)),
            iterations_range=loop.trips,
            source=loop.source,
            marker=regions[loop.marker].name if loop.marker >= 0 else None,
            witness=name(loop.location) if loop.location >= 0 else None,
            extra_steps=[{"region": regions[at].name, "every": n} for at, n in loop.extra_steps],
            elsewhere=[{"location": name(at), "iterations": n} for at, n in loop.elsewhere],
            slow_iterations=slow,
            slow_excess_s=timeline.seconds(excess),
            bounds_s=timeline.time_s(loop.bounds),
            bound_numbers=loop.numbers,
            weight=loop.weight,
        )
        if loop not in grid.fine:
            return found
        counters = self._counters(loop)
        return replace(
            self._with_autocorrelation(found, loop),
            simpoints=list(self._simpoints(resolved, times, usable)),
            intervals=list(self._intervals(loop, counters)),
            intervals_basis="counters" if counters else "regions",
        )

    def categories(self, start: int, end: int) -> dict[str, float] | None:
        timeline, ticks = self.timeline, self.timeline.time_between([start, end])[0]
        if not timeline.is_active.any():
            return None
        return {each.key: timeline.seconds(round(ticks @ timeline.of(each))) for each in Category}

    def _phase(self, start: int, end: int, times: Floats) -> Phase:
        timeline, total = self.timeline, max(times.sum(), 1)
        shares = [
            {
                "region": timeline.names[at],
                "category": timeline.categories[at].key,
                "time_s": timeline.seconds(times[at]),
                "share": float(times[at] / total),
            }
            for at in np.argsort(-times, kind="stable")
            if times[at] >= 0.5
        ]
        categories = self.categories(start, end)
        return Phase(timeline.time_s(start), timeline.time_s(end), shares, categories)

    def _period(self, loop: Loop) -> float:
        clean = untouched(loop.bounds, self.perturbed)
        ticks = np.diff(loop.bounds)[clean].sum()
        return float(ticks / np.diff(loop.numbers)[clean].sum()) if ticks else loop.period

    def _slow_iterations(
        self, loop: Loop, resolved: Loop, times: Floats
    ) -> tuple[list[SlowIteration], float]:
        """With the ticks that the unperturbed ones took beyond the usual."""
        timeline, lengths = self.timeline, np.diff(loop.bounds)
        durations = lengths / np.diff(loop.numbers)
        above = _above_neighbours(np.log(durations.clip(1)))
        is_slow = above > max(np.log(thresholds.SLOW), noise_limit(above))
        # To wait for a rank that is still in MPI_Init is part of the start-up.
        starting = np.diff(loop.bounds.clip(max=timeline.ready.max()))
        slow = np.flatnonzero(is_slow & (starting < lengths / 2))
        factors, clean = np.exp(above[slow]), untouched(loop.bounds, self.perturbed)[slow]
        rows = np.searchsorted(resolved.numbers, loop.numbers[slow], side="right") - 1
        found = map(
            SlowIteration,
            loop.numbers[slow].tolist(),
            timeline.time_s(loop.bounds[slow]).tolist(),
            map(timeline.seconds, durations[slow]),
            factors.tolist(),
            [timeline.names[at] for at in (times[rows] - np.median(times, axis=0)).argmax(axis=1)],
            (~clean).tolist(),
        )
        return list(found), (lengths[slow] * (1 - 1 / factors))[clean].sum()

    def _representative(
        self, loop: Loop, times: Floats, usable: Mask, is_perturbed: bool
    ) -> Representative:
        timeline, duration = self.timeline, self.timeline.grid.edges[-1]
        step, fits = duration / len(self.computing), None
        if loop.period >= thresholds.FEWEST_SAMPLES * step:
            fits = typicality(self.computing, loop.bounds[:-1] / step, loop.period / step)
        fewest = 1 if timeline.events * loop.period / duration > thresholds.LONG_ITERATION else 3
        window = selection.representative_window(times, usable, fits, np.diff(loop.numbers), fewest)
        ends = [window.first, window.first + window.count]
        start_s, end_s = timeline.time_s(loop.bounds[ends]).tolist()
        first, last = loop.numbers[ends].tolist()
        return Representative(
            start_s, end_s, window.error, first, last - first, window.length_error, is_perturbed
        )

    def _with_autocorrelation(self, found: Phase, loop: Loop) -> Phase:
        """Takes the signal that repeats most clearly, at any period, so that it can disagree."""
        edges = self.timeline.grid.fine[loop]
        clean, step = untouched(edges, self.perturbed), np.ptp(edges) / (len(edges) - 1)
        signals, step_s = searched_signals(self.timeline, edges), self.timeline.seconds(step)
        periods = {name: find_period(signal[clean]) for name, signal in signals.items()}
        name, period = max(periods.items(), key=lambda each: each[1].correlation if each[1] else 0)
        curve = autocorrelation(signals[name][clean])[: round(_PERIODS_SHOWN * loop.period / step)]
        return replace(
            found,
            signal_period_s=period.samples * step_s if period else None,
            signal_correlation=period.correlation if period else None,
            autocorrelation=Series(name, np.arange(len(curve)) * step_s, curve),
        )

    def _simpoints(self, loop: Loop, times: Floats, usable: Mask) -> Iterator[Row]:
        numbers, bounds = loop.numbers.tolist(), self.timeline.time_s(loop.bounds).tolist()
        for each in selection.simpoints(times, usable):
            points = [
                {
                    "iteration": numbers[at],
                    "start_s": bounds[at],
                    "end_s": bounds[at + 1],
                    "weight": weight,
                }
                for at, weight in zip(each.intervals, each.weights, strict=True)
            ]
            yield {"technique": each.technique, "error": each.error, "points": points}

    def _counters(self, loop: Loop) -> list[int]:
        """The columns of the hardware counters that count anything in a loop."""
        counts = self.timeline.between([loop.start, loop.end], slice(None))[0]
        return [
            column
            for column, counter in self.timeline.counters.items()
            if counter.mode != "absolute" and not counter.is_amount and counts[column] > 0
        ]

    def _intervals(self, loop: Loop, counters: list[int]) -> Iterator[Row]:
        """Cuts the part where the grid is fine into fixed intervals, as a timer would."""
        edges, period = self.timeline.grid.fine[loop], self._period(loop)
        # Perturbations can stretch it so far that the grid is too coarse for a period.
        for periods in _TRIED_PERIODS if np.ptp(edges) <= period * len(edges) else ():
            cuts = np.arange(edges[0], edges[-1] + 1, periods * period)
            clean = untouched(cuts, self.perturbed)
            if clean.sum() < selection.GROUPS:
                continue
            counts = times = self.timeline.time_between(cuts)
            if counters:
                counts = selection.shares(self.timeline.between(cuts, counters).clip(0).T).T
            errors = selection.share_error(times[clean], times[clean].sum(axis=0))
            yield {
                "periods": periods,
                "interval_s": self.timeline.seconds(periods * period),
                "multiplexing_error": selection.multiplexing_error(counts[clean]),
                "mean_error": float(errors.mean()),
            } | {
                f"{each.technique}_error": each.error for each in selection.simpoints(times, clean)
            }


def _above_neighbours(values: Floats) -> Floats:
    """The level follows drift and ignores outliers: the medians of blocks, joined by lines."""
    blocks = max(len(values) // thresholds.NEIGHBOURS, min(len(values) // 4, 2), 1)
    width = len(values) // blocks
    medians = np.median(values[: blocks * width].reshape(blocks, width), axis=1)
    return values - np.interp(np.arange(len(values)), (np.arange(blocks) + 0.5) * width, medians)
