"""The result of `phases`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubetools import units
from cubetools.analysis.phases import figures, findings, phase, tables
from cubetools.analysis.phases.loop import Method
from cubetools.analysis.phases.phase import Balance, Cut, Perturbation, Phase, numbered
from cubetools.arrays import Floats
from cubetools.results.description import Description
from cubetools.results.records import record_of
from cubetools.results.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PhasesResult(Result):
    path: Path
    duration_s: float
    events: int
    locations: int
    bytes: int
    method: Method | None
    """The one method that was asked for."""
    phases: tuple[Phase, ...]
    """In time order, from the first event to the last."""
    categories: dict[str, float] | None
    """Seconds over all locations. None if the trace has neither regions nor states."""
    startup_s: float
    """What start-up and shutdown take on the mean process."""
    balance: Balance | None
    perturbations: tuple[Perturbation, ...]
    samples: dict[str, Floats]
    """The signals by name, and `time_s`."""
    cuts: tuple[Cut, ...] = ()

    @property
    def loops(self) -> tuple[Phase, ...]:
        """The periodic phases."""
        return tuple(each for each in self.phases if each.kind == "periodic")

    @property
    def perturbed(self) -> list[tuple[float, float]]:
        return [(each.start_s, each.end_s) for each in self.perturbations]

    @cached_property
    def signals(self) -> pd.DataFrame:
        """A column for each signal, indexed by time."""
        import pandas as pd

        return pd.DataFrame(self.samples).set_index("time_s")

    def data(self) -> dict[str, Any]:
        cut_size = sum(cut.bytes for cut in self.cuts)
        return {
            **record_of(self, "duration_s events locations bytes categories"),
            **record_of(self.balance, phase.BALANCE_KEYS),
            "perturbed": self.perturbed,
            "perturbed_causes": [each.cause for each in self.perturbations],
            "stalls": [each for each in self.perturbations if each.waiting],
            "phases": [each.data() for each in self.phases],
            "cuts": [vars(cut) | {"path": str(cut.path)} for cut in self.cuts],
            "size_reduction": self.bytes / cut_size if cut_size else None,
        }

    def describe(self) -> Description:
        phases = numbered(self.phases)
        return Description(
            title="Phases",
            subject=(
                f"{self.path}: {units.counted(self.events, 'event')} on "
                f"{units.counted(self.locations, 'location')}, {units.seconds(self.duration_s)}"
            ),
            findings=[
                *findings.on_structure(phases, self.duration_s, self.method, bool(self.cuts)),
                *findings.on_cuts(self.cuts, self.bytes, self.events),
                *findings.on_perturbations(self.perturbations, self.duration_s),
                *findings.on_losses(phases, self.duration_s - self.startup_s),
                *findings.on_startup(self.startup_s, self.duration_s, self.balance),
                *findings.on_counters(phases),
            ],
            tables=list(tables.describe(phases, self.perturbations, self.samples)),
            figures=list(figures.describe(phases, self.perturbations, self.samples)),
        )
