"""What is known of one phase. Times are seconds from the trace's first event."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cubetools.arrays import Floats, Ints

MOST_DESCRIBED = 3
"""How many loops, and how many losses, get a finding or a figure."""


@dataclass(frozen=True)
class Perturbation:
    start_s: float
    end_s: float
    cause: str
    waiting: str = ""
    not_waiting: str = ""
    """Of a stall: who was in MPI for most of it, and which other ranks were not."""


@dataclass(frozen=True)
class Cut:
    """A sub-trace that was written."""

    phase: str
    path: Path
    size: int
    events: int


@dataclass(frozen=True)
class Share:
    region: str
    category: str
    time_s: float
    """Exclusive, and summed over locations."""
    share: float


@dataclass(frozen=True)
class Balance:
    imbalance: float
    """The largest useful time of a location over the mean."""
    iteration_imbalance: float | None
    """The same, with the largest taken in each iteration."""
    region: str | None
    """Where the busiest spend most of their excess."""
    busiest: str
    overloaded: str
    """Those whose useful time stands out above the others'."""
    excess_s: float
    """The largest useful time less the mean, in each iteration if there are any."""
    threads: int
    communication_efficiency: float | None
    parallel_efficiency: float | None
    runtime_s: float
    """What the efficiencies refer to."""
    transfer_efficiency: float | None = None

    @property
    def serialisation_efficiency(self) -> float | None:
        transfer = self.transfer_efficiency
        return transfer and (self.communication_efficiency or 0) / transfer


def balance_data(balance: Balance | None) -> dict[str, Any]:
    return {
        "load_imbalance": balance and balance.imbalance,
        "iteration_imbalance": balance and balance.iteration_imbalance,
        "imbalance_region": balance and balance.region,
        "busiest_location": balance and balance.busiest,
        "overloaded_locations": balance and balance.overloaded,
        "load_balance": balance and 1 / balance.imbalance,
        "communication_efficiency": balance and balance.communication_efficiency,
        "serialisation_efficiency": balance and balance.serialisation_efficiency,
        "transfer_efficiency": balance and balance.transfer_efficiency,
        "parallel_efficiency": balance and balance.parallel_efficiency,
    }


@dataclass(frozen=True)
class SlowIteration:
    iteration: int
    start_s: float
    duration_s: float
    factor: float
    """Its duration over that of the iterations around it."""
    region: str
    """Where most of the extra time went."""
    perturbed: bool


@dataclass(frozen=True)
class Representative:
    start_s: float
    end_s: float
    error: float
    first_iteration: int
    iterations: int
    duration_error: float
    perturbed: bool
    """True only where every iteration of the loop is."""


@dataclass(frozen=True)
class Point:
    iteration: int
    start_s: float
    end_s: float
    weight: float


@dataclass(frozen=True)
class SimPoints:
    technique: str
    error: float
    points: tuple[Point, ...]


@dataclass(frozen=True)
class IntervalErrors:
    """What one length of interval would give."""

    periods: float
    interval_s: float
    multiplexing_error: float
    mean_error: float
    """Of one interval taken at random."""
    single_error: float
    long_error: float
    multiple_error: float


@dataclass(frozen=True)
class Spectrum:
    """What the autocorrelation of a signal says of a loop."""

    signal: str
    period_s: float | None
    correlation: float | None
    lags_s: Floats
    autocorrelation: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Phase:
    kind: Literal["periodic", "aperiodic"]
    start_s: float
    end_s: float
    shares: tuple[Share, ...]
    categories: dict[str, float] | None
    """Seconds over all locations."""
    balance: Balance | None
    period_s: float | None = None
    iterations: int | None = None
    representative: Representative | None = None
    children: tuple[Phase, ...] = ()
    bounds_s: Floats = field(default_factory=lambda: np.empty(0))
    """Where iterations begin and the last ends. A very long loop keeps only some."""
    bound_numbers: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    slow_iterations: tuple[SlowIteration, ...] = ()
    slow_excess_s: float = 0.0
    """What the slow iterations that were not perturbed took beyond the usual."""
    source: Literal["calls", "signal"] | None = None
    marker: str | None = None
    sampled_location: str | None = None
    iterations_range: tuple[int, int] | None = None
    extra_steps: tuple[tuple[str, int], ...] = ()
    elsewhere: tuple[tuple[str, int], ...] = ()
    spectrum: Spectrum | None = None
    simpoints: tuple[SimPoints, ...] = ()
    intervals: tuple[IntervalErrors, ...] = ()
    intervals_basis: Literal["counters", "regions"] | None = None
    weight: float = 0.0
    """The main loop has the most."""

    def __repr__(self) -> str:
        return f"Phase({self.start_s:g} to {self.end_s:g} s, iterations={self.iterations})"

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def durations_s(self) -> Floats:
        """How long an iteration takes between each bound and the next."""
        return np.diff(self.bounds_s) / np.diff(self.bound_numbers)

    def data(self) -> dict[str, Any]:
        spectrum = self.spectrum
        return {
            "kind": self.kind,
            "start_s": self.start_s,
            "end_s": self.end_s,
            "period_s": self.period_s,
            "iterations": self.iterations,
            "representative": self.representative,
            "children": [child.data() for child in self.children],
            "iterations_range": self.iterations_range,
            "source": self.source,
            "marker": self.marker,
            "witness": self.sampled_location,
            "extra_steps": [{"region": name, "every": every} for name, every in self.extra_steps],
            "elsewhere": [
                {"location": name, "iterations": count} for name, count in self.elsewhere
            ],
            "signal_period_s": spectrum and spectrum.period_s,
            "signal_correlation": spectrum and spectrum.correlation,
            "time_shares": self.shares,
            "categories": self.categories,
            **balance_data(self.balance),
            "slow_iterations": self.slow_iterations,
            "multiplexing_slice_s": self.period_s,
            "simpoints": self.simpoints,
            "intervals": self.intervals,
            "intervals_basis": self.intervals_basis,
        }


def numbered(phases: Sequence[Phase], prefix: str = "") -> dict[str, Phase]:
    """Each phase and then its inner loops, by the numbers that users see: 1, 2, 2.1, 3."""
    found = {}
    for number, phase in enumerate(phases, 1):
        found[f"{prefix}{number}"] = phase
        found |= numbered(phase.children, f"{prefix}{number}.")
    return found


def longest_loops(phases: dict[str, Phase]) -> list[str]:
    """The numbers of the outermost loops, the main one first."""
    loops = [number for number, phase in phases.items() if phase.iterations and "." not in number]
    return sorted(loops, key=lambda number: -phases[number].weight)
