"""What a replay of the task graph adds to the advice."""

from dataclasses import dataclass

from cubetools.arrays import Floats, Ints

# A cut by size needs a size estimate in the code, so it must win by more than a little.
_CLEARLY_BETTER = 0.9


@dataclass(frozen=True, eq=False)
class SizeCuts:
    """Each entry creates no task whose work, with all below it, is under a size. Sizes fall."""

    least_s: Floats
    tasks: Ints
    relative_time: Floats
    """1 is the time at the best depth."""
    chosen: int
    whole_s: float
    """The work of one round of the recursion."""

    @property
    def is_clearly_better(self) -> bool:
        return bool(self.relative_time[self.chosen] <= _CLEARLY_BETTER)


@dataclass(frozen=True, eq=False)
class Speedups:
    """Over the recursion without tasks on one thread."""

    threads: Ints
    with_cutoff: Floats
    """NaN where the cut-off lies below the traced tasks."""
    without_cutoff: Floats
    with_size_cut: Floats


@dataclass(frozen=True, eq=False)
class Replayed:
    size_cuts: SizeCuts | None
    speedups: Speedups
    keeps_a_share: bool
    work_s: float
    """An estimate of the recursion's time without tasks and without measuring."""
    traced_s: float
    replayed_s: float
    """The run's own wall time, and what a replay with its measured times gives."""
