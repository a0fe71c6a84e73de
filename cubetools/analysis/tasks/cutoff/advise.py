"""From a prediction to the cut-off to write, and the range that is just as good."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from cubetools.analysis.tasks.cost import Cost
from cubetools.analysis.tasks.cutoff.predict import Prediction
from cubetools.analysis.tasks.recursions import Levels
from cubetools.analysis.tasks.statistics import Flaw
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.region import Region

# Of the target: a loss that is not worth more tasks, and a cost of tasks that is sure to be small.
_NEGLIGIBLE_LOSS = 0.2
_NEGLIGIBLE_COST = 0.05
# Fewer tasks can fit the threads by luck, which another input will not share.
_SPARE_PER_THREAD = 10
# A cut by size needs a size estimate in the code, so it must win by more than a little.
_CLEARLY_BETTER = 0.9

Verdict: TypeAlias = Literal["too small", "too few", "ok"]


@dataclass(frozen=True, eq=False)
class Choice:
    """Entries of a prediction: the advised one, and the ends of the safe range."""

    prediction: Prediction
    chosen: int
    first: int
    last: int
    target: float

    @property
    def is_safe(self) -> bool:
        """Whether it is within the target in every shape that fits. If not, it loses least."""
        return self.worst_loss <= self.target

    @property
    def verdict(self) -> Verdict:
        recorded = self.prediction.recorded
        return (
            "ok"
            if self.chosen == recorded
            else "too small"
            if self.chosen < recorded
            else "too few"
        )

    @property
    def cutoff(self) -> int:
        return int(self.prediction.cutoffs[self.chosen])

    @property
    def current(self) -> int:
        return int(self.prediction.cutoffs[self.prediction.recorded])

    @property
    def safe_range(self) -> list[int]:
        return sorted(self.prediction.cutoffs[[self.first, self.last]].tolist())

    @property
    def tasks(self) -> float:
        return float(self.prediction.tasks[self.chosen])

    @property
    def worst_loss(self) -> float:
        return float(self.prediction.loss[self.chosen])

    @property
    def coarsening(self) -> float:
        """How many of the measured run's tasks there are for each advised one."""
        return float(self.prediction.tasks[self.prediction.recorded]) / max(self.tasks, 1)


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
    by_bulk: Choice
    """Splits no call with less than one in `cutoff` of a round's tasks below it.

    That is what a higher size threshold does, since a call's tasks grow in step with its input.
    """
    keeps_a_share: bool
    work_s: float
    """An estimate of the recursion's time without tasks and without measuring."""
    round_s: float
    traced_s: float
    replayed_s: float
    """The run's own wall time, and what a replay with its measured times gives."""
    speedups: Speedups | None = None


@dataclass(frozen=True, eq=False)
class Advice:
    """It has a choice of depth, of size threshold, or of both."""

    constructs: Sequence[Region]
    place: str
    threads: int
    levels: Levels
    """By depth, or by size if there are no depths."""
    cost: Cost
    by_depth: Choice | None
    by_size: Choice | None = None
    replayed: Replayed | None = None
    """Where the prediction comes from a trace."""
    stake_s: float | None = None
    """The measured run's wall time that went to managing its tasks and to idling."""
    cost_between_runs_s: float | None = None
    """All that one more task took, from two runs with different cut-offs."""

    @property
    def bulk_cut_time(self) -> Floats:
        """The time of each cut by bulk, over that of the best depth."""
        assert self.replayed and self.by_depth
        best_s = float(self.by_depth.prediction.time_s.mean(axis=0).min())
        time_s: Floats = self.replayed.by_bulk.prediction.time_s.mean(axis=0)
        return time_s / best_s

    @property
    def prefers_bulk_cut(self) -> bool:
        if not (self.replayed and self.by_depth and self.replayed.by_bulk.chosen):
            return False
        by_bulk = self.replayed.by_bulk
        if self.by_depth.verdict == "ok":
            return by_bulk.verdict != "ok"
        return bool(self.bulk_cut_time[by_bulk.chosen] <= _CLEARLY_BETTER)

    @property
    def choice(self) -> Choice:
        """The one to act on. Whoever tags sizes has them at hand, and they fit any shape."""
        by_bulk = self.replayed.by_bulk if self.replayed and self.prefers_bulk_cut else None
        choice = self.by_size or by_bulk or self.by_depth
        assert choice
        return choice

    @property
    def verdict(self) -> Verdict:
        """Of the run's tasks. It is "ok" where no other cut would gain more than the target."""
        return self.choice.verdict


@dataclass(frozen=True, eq=False)
class Recommendation:
    """For one recursion. It has either advice, or a flaw that rules advice out."""

    constructs: Sequence[Region]
    place: str
    threads: int
    advice: Advice | None = None
    flaw: Flaw | None = None
    evidence: str = ""


def choose(
    prediction: Prediction, levels: Levels, cost_s: float, threads: int, target: float
) -> Choice:
    """The coarsest cut within the target, made finer while that gains and surely costs little."""
    loss, tasks, recorded = prediction.loss, prediction.tasks, prediction.recorded
    is_near_best = loss <= loss.min() + _NEGLIGIBLE_LOSS * target
    is_safe = loss <= target
    is_cheap = cost_s * tasks <= _NEGLIGIBLE_COST * target * levels.resolved_s.sum()
    is_few = (tasks > 0) & (tasks <= _SPARE_PER_THREAD * threads * levels.rounds)
    may_go_on = is_few[:-1] & (loss[1:] <= target / 2) | ~is_near_best[:-1] & is_cheap[1:]
    chosen = int((is_safe | is_near_best).argmax())
    chosen += _leading((may_go_on & is_safe[1:])[chosen:])
    if loss[recorded] <= loss.min() + target:
        chosen = recorded
    if not is_safe[chosen]:
        return Choice(prediction, chosen, chosen, chosen, target)
    first = chosen - _leading(is_safe[:chosen][::-1])
    last = chosen + _leading((is_safe & is_cheap)[chosen + 1 :])
    return Choice(prediction, chosen, first, last, target)


def _leading(holds: Mask) -> int:
    return int(np.append(holds, False).argmin())
