"""The figures of `phases`."""

from collections.abc import Iterator, Sequence

import numpy as np

from cubetools.analysis.phases.phase import MOST_DESCRIBED, Perturbation, Phase, longest_loops
from cubetools.arrays import Floats
from cubetools.results.description import Axis, Figure, Mark, Series
from cubetools.units import Unit

_MOST_POINTS = 1024
_MOST_MARKS = 20


def describe(
    phases: dict[str, Phase], perturbations: Sequence[Perturbation], samples: dict[str, Floats]
) -> list[Figure]:
    figures = [_signal(phases, perturbations, samples)]
    for rank, number in enumerate(longest_loops(phases)[:MOST_DESCRIBED]):
        suffix = f"_{number}" if rank else ""
        figures += _autocorrelation(number, phases[number], suffix)
        figures += _durations(number, phases[number], suffix)
    return figures


def _thinned(label: str, x: Floats, y: Floats) -> Series:
    """The means of blocks, in a band from their least to their most."""
    if len(x) <= _MOST_POINTS:
        return Series(label, x, y)
    firsts = np.arange(0, len(x), -(-len(x) // _MOST_POINTS))
    mean = np.add.reduceat(y, firsts) / np.diff(firsts, append=len(x))
    low, high = np.minimum.reduceat(y, firsts), np.maximum.reduceat(y, firsts)
    return Series(label, x[firsts], mean, low=low, high=high)


def _signal(
    phases: dict[str, Phase], perturbations: Sequence[Perturbation], samples: dict[str, Floats]
) -> Figure:
    outermost = longest_loops(phases)[:_MOST_MARKS]
    loops = {number: phase for number, phase in phases.items() if number in outermost}
    longest = sorted(perturbations, key=lambda each: each.start_s - each.end_s)
    marks = [Mark(f"phase {number}", loop.start_s, loop.end_s) for number, loop in loops.items()]
    marks += [Mark("perturbed", each.start_s, each.end_s) for each in longest[:_MOST_MARKS]]
    marks += [
        Mark("chosen window", window.start_s, window.end_s)
        for loop in loops.values()
        if (window := loop.representative)
    ]
    return Figure(
        "signal",
        "Locations computing over time",
        Axis("Time", Unit.SECONDS),
        Axis("Locations computing"),
        [_thinned("computing", samples["time_s"], samples["computing"])],
        marks,
        "Shaded are the loops, any perturbed regions, and the window that stands for each loop.",
    )


def _autocorrelation(number: str, phase: Phase, suffix: str) -> Iterator[Figure]:
    spectrum = phase.spectrum
    if spectrum is None or not spectrum.autocorrelation.any():
        return
    yield Figure(
        f"autocorrelation{suffix}",
        f"Autocorrelation in phase {number}",
        Axis("Lag", Unit.SECONDS),
        Axis("Correlation"),
        [Series(spectrum.signal, spectrum.lags_s, spectrum.autocorrelation)],
        [Mark("period", phase.period_s or 0)],
        f"The signal is {spectrum.signal}. Where iterations are alike, it peaks at "
        "the period and its multiples.",
    )


def _durations(number: str, phase: Phase, suffix: str) -> Iterator[Figure]:
    if phase.representative is None:
        return
    first, count = phase.representative.first_iteration, phase.representative.iterations
    yield Figure(
        f"durations{suffix}",
        f"The iterations of phase {number}",
        Axis("Iteration", Unit.COUNT),
        Axis("Duration", Unit.SECONDS),
        [_thinned("duration", phase.bound_numbers[:-1].astype(np.float64), phase.durations_s)],
        [Mark("chosen window", first - 0.5, first + count - 0.5)],
        "A slope is drift. "
        + (
            "The highest spikes count as slow." if phase.slow_iterations else "None counts as slow."
        ),
    )
