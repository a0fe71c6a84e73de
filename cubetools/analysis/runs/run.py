"""One timed run of a scaling study, and what its name says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cubetools.analysis.runs.run_load import RunLoad
from cubetools.arrays import Ints
from cubetools.profile.region import Category


@dataclass(frozen=True)
class RunName:
    stem: str = ""
    """What is left of the name without counts of workers, repeats and dates."""
    parameters: Mapping[str, float] = field(default_factory=dict)
    variant: str = ""
    """How the run was placed or measured, such as `4 per node`."""
    folder: str = ""
    """The stem of the folder that holds the run."""
    number: int | None = None
    """One without a word: a repeat in `app-2`, but a size in `app-24` beside `app-12`."""


@dataclass(frozen=True, eq=False)
class Run:
    time_s: float
    workers: int
    ranks: int | None = None
    threads: int | None = None
    series: str = ""
    """Set where the user named it."""
    size: float | None = None
    name: RunName = field(default_factory=RunName)
    load: RunLoad | None = None
    steps: int | None = None
    """Set where the runs of its series differ in their time steps."""
    once: Ints | None = None
    """With `steps`, the regions of `load` that run before or after them."""
    times_s: tuple[float, ...] = ()
    """Where it stands for a table's repeats, all their times. `time_s` is then their median."""

    @classmethod
    def of(cls, load: RunLoad) -> "Run":
        return cls(load.time_s, load.workers, load.ranks, load.threads, load=load)

    @property
    def step_s(self) -> float | None:
        if not (self.load and self.steps):
            return None
        regions = self.load.regions
        once_s = (regions.busiest_s * (regions.category != Category.STARTUP))[self.once].sum()
        return float(self.time_s - once_s) / self.steps

    def time_with_steps_of(self, other: "Run") -> float:
        return self.time_s + (self.step_s or 0) * ((other.steps or 0) - (self.steps or 0))

    @property
    def layout(self) -> tuple[int, int, int]:
        return self.workers, self.ranks or 0, self.threads or 0
