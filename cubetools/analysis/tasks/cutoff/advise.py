"""From a prediction to the cut-off to write, and the range that is just as good."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cubetools.analysis.tasks.cost import Cost
from cubetools.analysis.tasks.cutoff.predict import Prediction
from cubetools.analysis.tasks.recursions import Levels
from cubetools.analysis.tasks.statistics import Flaw
from cubetools.arrays import Floats, Ints
from cubetools.profile.region import Region

# Finer differences are beyond a prediction, so the shallowest cut-off this near the best wins.
_CLOSE_TO_BEST = 0.035
_SPARE_PER_THREAD = 10
# A cut by size needs a size estimate in the code, so it must win by more than a little.
_CLEARLY_BETTER = 0.9


@dataclass(frozen=True)
class Choice:
    cutoff: int
    low: int
    high: int
    current: int
    """The cut-off of the measured run: one more than its greatest depth."""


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


@dataclass(frozen=True, eq=False)
class Advice:
    constructs: Sequence[Region]
    place: str
    threads: int
    levels: Levels
    cost: Cost
    prediction: Prediction
    choice: Choice
    stake_s: float | None = None
    """The measured run's wall time that went to managing its tasks and to idling."""
    cost_between_runs_s: float | None = None
    """All that one more task took, from two runs with different cut-offs."""
    replayed: Replayed | None = None
    """Where the prediction comes from a trace."""

    @property
    def verdict(self) -> Literal["too small", "too few", "ok"]:
        """Of the run's tasks. It is "ok" where no other cut would gain more than the target."""
        if self.choice.cutoff == self.choice.current:
            return "ok"
        return "too small" if self.choice.cutoff < self.choice.current else "too few"

    def relative_time(self, cutoff: int) -> float:
        """Past the deepest task, a cut-off changes nothing."""
        prediction = self.prediction
        return float(prediction.relative_time[(prediction.cutoffs <= cutoff).sum() - 1])


@dataclass(frozen=True, eq=False)
class Recommendation:
    """For one recursion. It has either advice, or a flaw that rules advice out."""

    constructs: Sequence[Region]
    place: str
    threads: int
    advice: Advice | None = None
    flaw: Flaw | None = None
    evidence: str = ""


def near_best(loss: Floats, target: float = _CLOSE_TO_BEST) -> int:
    """The first of ever finer cuts that loses next to nothing against the best."""
    return int((loss <= min(_CLOSE_TO_BEST, target)).argmax())


def choose(prediction: Prediction, target: float) -> Choice:
    cutoffs, loss = prediction.cutoffs, prediction.relative_time - 1
    first_close = near_best(loss, target)
    chosen = prediction.recorded if loss[prediction.recorded] <= target else first_close
    # Too deep costs more than too shallow, and the cost of a task is the less certain part.
    last_close = int(np.flatnonzero(loss <= target / 10)[-1])
    low, high = min(chosen, first_close), max(chosen, last_close)
    return Choice(*(int(cutoffs[at]) for at in (chosen, low, high, prediction.recorded)))


def with_tasks_to_spare(
    choice: Choice, prediction: Prediction, busy_threads: float, target: float
) -> Choice:
    """A few tasks can fit the threads by luck, which the real, larger input will not share.

    `busy_threads` is the threads times the rounds.
    """
    if choice.cutoff in (choice.current, prediction.cutoffs[0]):
        return choice
    enough = prediction.cutoffs[prediction.tasks > _SPARE_PER_THREAD * busy_threads]
    affordable = prediction.cutoffs[prediction.relative_time - 1 <= target / 2]
    deeper = (
        max(choice.cutoff, int(min(enough[0], affordable[-1]))) if len(enough) else choice.cutoff
    )
    return replace(choice, cutoff=deeper, high=max(choice.high, deeper))


def with_observed_balance(prediction: Prediction, idle: float, threads: int) -> Prediction:
    """A run whose threads hardly idled was well balanced, whatever the odds were."""
    time_s = prediction.time_s.copy()
    observed_s = time_s[0] / threads / max(1 - idle, 1 / threads) + prediction.overhead_s
    at = prediction.recorded
    time_s[at] = min(time_s[at], observed_s[at])
    return replace(prediction, time_s=time_s)
