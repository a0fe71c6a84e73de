"""The figures of `phases`."""

from collections.abc import Iterator, Sequence

import numpy as np

from cubetools.analysis.phases.phase import Perturbation, Phase, longest_loops
from cubetools.analysis.phases.thresholds import MOST_DESCRIBED
from cubetools.arrays import Floats
from cubetools.results.description import Axis, Figure, Mark, Series
from cubetools.units import Unit

_MOST_POINTS, _MOST_MARKS = 1024, 20


def describe(
    phases: dict[str, Phase], perturbations: Sequence[Perturbation], samples: dict[str, Floats]
) -> Iterator[Figure]:
    ranked = longest_loops(phases)
    loops = {number: phase for number, phase in phases.items() if number in ranked[:_MOST_MARKS]}
    longest = sorted(perturbations, key=lambda each: -each.duration_s)[:_MOST_MARKS]
    windows = filter(None, (loop.representative for loop in loops.values()))
    marks = [Mark(f"phase {number}", loop.start_s, loop.end_s) for number, loop in loops.items()]
    marks += [Mark("perturbed", each.start_s, each.end_s) for each in longest]
    marks += [Mark("chosen window", each.start_s, each.end_s) for each in windows]
    yield Figure(
        "signal",
        "Locations computing over time",
        Axis("Time", Unit.SECONDS),
        Axis("Locations computing"),
        [_thinned("computing", samples["time_s"], samples["computing"])],
        marks,
        "Shaded are the loops, any perturbed regions, and the window that stands for each loop.",
    )
    for number in ranked[:MOST_DESCRIBED]:
        yield from _of_loop(number, phases[number], "" if number == ranked[0] else f"_{number}")


def _of_loop(number: str, phase: Phase, suffix: str) -> Iterator[Figure]:
    if (curve := phase.autocorrelation) and np.any(curve.y):
        yield Figure(
            f"autocorrelation{suffix}",
            f"Autocorrelation in phase {number}",
            Axis("Lag", Unit.SECONDS),
            Axis("Correlation"),
            [curve],
            [Mark("period", phase.period_s or 0)],
            f"The signal is {curve.label}. Where iterations are alike, it peaks at "
            "the period and its multiples.",
        )
    if window := phase.representative:
        start = window.first_iteration - 0.5
        slow = "The highest spikes count" if phase.slow_iterations else "None counts"
        yield Figure(
            f"durations{suffix}",
            f"The iterations of phase {number}",
            Axis("Iteration", Unit.COUNT),
            Axis("Duration", Unit.SECONDS),
            [_thinned("duration", phase.bound_numbers[:-1].astype(np.float64), phase.durations_s)],
            [Mark("chosen window", start, start + window.iterations)],
            f"A slope is drift. {slow} as slow.",
        )


def _thinned(label: str, x: Floats, y: Floats) -> Series:
    """The means of blocks, in a band from their least to their most."""
    if len(x) <= _MOST_POINTS:
        return Series(label, x, y)
    firsts = np.arange(0, len(x), -(-len(x) // _MOST_POINTS))
    mean = np.add.reduceat(y, firsts) / np.diff(firsts, append=len(x))
    low, high = np.minimum.reduceat(y, firsts), np.maximum.reduceat(y, firsts)
    return Series(label, x[firsts], mean, low=low, high=high)
