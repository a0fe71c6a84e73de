"""Searches the signals of a trace where its calls show no loop."""

from dataclasses import dataclass

import numpy as np

from cubetools.analysis.phases.by_signal.structure import find_structure
from cubetools.analysis.phases.loop import SMALLEST_SHARE, Loop
from cubetools.arrays import Floats, Ints, Mask, between

SEARCHED = ("computing", "calls_per_s", "burst_s")
"""The signals in which a period is sought, in that order."""
_FEWEST_CALLS = 16
_FEWEST_SAMPLES = 8
_LEAST_VARIATION = 0.05
_FEWEST_SIGNAL_ITERATIONS = 5


@dataclass(frozen=True)
class SignalSearch:
    signals: dict[str, Floats]
    perturbed: Mask
    edges: Ints
    ticks_per_second: int

    def beside(self, loops: list[Loop]) -> list[Loop]:
        """The loops that the signals show outside the known ones and the perturbed regions."""
        found = []
        for start, end in between([(each.start, each.end) for each in loops], 0, self.edges[-1]):
            inside = (self.edges[:-1] >= start) & (self.edges[1:] <= end)
            found += self._among(np.flatnonzero(inside & ~self.perturbed))
        return found

    def _among(self, samples: Ints) -> list[Loop]:
        seconds = np.diff(self.edges)[samples] / self.ticks_per_second
        has_call = self.signals["calls_per_s"][samples] * seconds >= 0.5
        if has_call.sum() < _FEWEST_CALLS:
            return []
        ticks = np.append(self.edges[samples], self.edges[samples[-1] + 1])
        shortest = round(SMALLEST_SHARE * len(self.perturbed))
        for name in SEARCHED:
            signal = self.signals[name][samples]
            loops = [
                loop.mapped(lambda bounds: ticks[bounds])
                for loop in find_structure(signal, shortest)
                if _is_credible(
                    loop, signal[loop.start : loop.end], has_call[loop.start : loop.end]
                )
            ]
            if loops:
                return loops
        return []


def _is_credible(loop: Loop, signal: Floats, has_call: Mask) -> bool:
    """What is faster than the samples shows as a faint beat, which is not its period."""
    is_resolved = (
        loop.period >= _FEWEST_SAMPLES and signal.std() >= _LEAST_VARIATION * signal.mean()
    )
    return bool(is_resolved and _FEWEST_SIGNAL_ITERATIONS <= loop.iterations <= has_call.sum())
