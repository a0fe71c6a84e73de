"""What is known of one phase, by its names in JSON. Times are seconds from the first event."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.results.description import Series
from cubetools.results.records import record_of

Row = dict[str, Any]
EFFICIENCIES = (
    "communication_efficiency serialisation_efficiency transfer_efficiency parallel_efficiency"
)
BALANCE_KEYS = (
    "load_imbalance iteration_imbalance imbalance_region busiest_location overloaded_locations "
    f"load_balance {EFFICIENCIES}"
)


@dataclass(frozen=True)
class Perturbation:
    start_s: float
    end_s: float
    cause: str
    waiting: str = ""
    not_waiting: str = ""
    """Of a stall: who was in MPI for most of it, and which other ranks were not."""

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class Cut:
    """A sub-trace that was written."""

    phase: str
    path: Path
    bytes: int
    events: int


@dataclass(frozen=True)
class Balance:
    load_imbalance: float
    """The largest useful time of a location over the mean."""
    iteration_imbalance: float | None
    """The same, with the largest taken in each iteration."""
    imbalance_region: str | None
    """Where the busiest spend most of their excess."""
    busiest_location: str
    overloaded_locations: str
    load_balance: float
    communication_efficiency: float | None
    serialisation_efficiency: float | None
    transfer_efficiency: float | None
    parallel_efficiency: float | None
    excess_s: float
    """The largest useful time less the mean, in each iteration if there are any."""
    threads: int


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


@dataclass(frozen=True, eq=False, repr=False)
class Phase:
    start_s: float
    end_s: float
    time_shares: Sequence[Row]
    categories: dict[str, float] | None
    """Seconds over all locations."""
    balance: Balance | None = None
    kind: Literal["periodic", "aperiodic"] = "aperiodic"
    period_s: float | None = None
    iterations: int | None = None
    representative: Representative | None = None
    children: tuple[Phase, ...] = ()
    iterations_range: tuple[int, int] | None = None
    source: Literal["calls", "signal"] | None = None
    marker: str | None = None
    witness: str | None = None
    extra_steps: Sequence[Row] = ()
    elsewhere: Sequence[Row] = ()
    signal_period_s: float | None = None
    signal_correlation: float | None = None
    autocorrelation: Series | None = None
    slow_iterations: Sequence[SlowIteration] = ()
    slow_excess_s: float = 0.0
    """What the slow iterations that were not perturbed took beyond the usual."""
    simpoints: Sequence[Row] = ()
    intervals: Sequence[Row] = ()
    intervals_basis: Literal["counters", "regions"] | None = None
    bounds_s: Floats = field(default_factory=lambda: np.empty(0))
    """Where iterations begin and the last ends. A very long loop keeps only some."""
    bound_numbers: Ints = field(default_factory=lambda: np.empty(0, np.int64))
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

    def data(self) -> Row:
        return {
            **record_of(self, "kind start_s end_s period_s iterations representative"),
            "children": [child.data() for child in self.children],
            **record_of(self, "iterations_range source marker witness extra_steps elsewhere"),
            **record_of(self, "signal_period_s signal_correlation time_shares categories"),
            **record_of(self.balance, BALANCE_KEYS),
            "slow_iterations": self.slow_iterations,
            "multiplexing_slice_s": self.period_s,
            **record_of(self, "simpoints intervals intervals_basis"),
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
