"""From predicted times to the cut-off to write, and the range that is just as good."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cubetools.analysis.tasks.cost import Cost
from cubetools.analysis.tasks.recursions import Levels
from cubetools.analysis.tasks.statistics import Construct, Flaw, Verdict, places
from cubetools.arrays import Floats, Ints, Mask

# Under a coarse timer, a whole recursion can take no time.
INSTANT_S = 1e-12
# Of the target: a loss that is not worth more tasks, and a cost of tasks that is sure to be small.
_NEGLIGIBLE_LOSS = 0.2
_NEGLIGIBLE_COST = 0.05
# Fewer tasks can fit the threads by luck, which another input will not share.
_SPARE_PER_THREAD = 10
# A cut by size needs a size estimate in the code, so it must win by more than a little.
_CLEARLY_BETTER = 0.9


@dataclass(frozen=True, eq=False)
class Setup:
    """A recursion, and what its cuts are predicted for."""

    levels: Levels
    cost_s: float
    """All that one more task costs: creating, queueing and dispatching it."""
    threads: int
    target: float


@dataclass(frozen=True, eq=False)
class Choice:
    """Among predicted cuts. Entry 0 is without any task, and each further one is finer."""

    setup: Setup
    cutoffs: Ints
    time_s: Floats
    """A row for each shape that fits. Good for comparing cut-offs, but no forecast."""
    tasks: Floats
    merged_s: Floats
    """The mean size of the last tasks, with the descendants that they absorb."""
    recorded: int
    """The entry of the run that was measured."""
    is_replayed: bool = False
    """If so, the first row is the run's own shape and order."""

    @cached_property
    def loss(self) -> Floats:
        """Against the best cut-off, in the shape where that is most."""
        return np.asarray((self.time_s / self.time_s.min(axis=1, keepdims=True)).max(axis=0) - 1)

    @property
    def relative_time(self) -> Floats:
        times: Floats = self.time_s[0] if self.is_replayed else 1 + self.loss
        return times / float(times.min())

    @property
    def _is_cheap(self) -> Mask:
        work_s = float(self.setup.levels.resolved_s.sum())
        return self.setup.cost_s * self.tasks <= _NEGLIGIBLE_COST * self.setup.target * work_s

    @cached_property
    def chosen(self) -> int:
        """The coarsest cut within the target, made finer while that gains and is surely cheap."""
        loss, tasks, setup, target = self.loss, self.tasks, self.setup, self.setup.target
        if loss[self.recorded] <= loss.min() + target:
            return self.recorded
        is_safe, is_near_best = loss <= target, loss <= loss.min() + _NEGLIGIBLE_LOSS * target
        is_few = (tasks > 0) & (tasks <= _SPARE_PER_THREAD * setup.threads * setup.levels.rounds)
        may_go_on = is_few[:-1] & (loss[1:] <= target / 2) | ~is_near_best[:-1] & self._is_cheap[1:]
        coarsest = int((is_safe | is_near_best).argmax())
        return coarsest + _leading((may_go_on & is_safe[1:])[coarsest:])

    @property
    def ends(self) -> list[int]:
        """The first and the last entry of the safe range."""
        at, is_safe = self.chosen, (self.loss <= self.setup.target) & self.is_safe
        finer = _leading((is_safe & self._is_cheap)[at + 1 :])
        return [at - _leading(is_safe[:at][::-1]), at + finer]

    @property
    def safe_range(self) -> list[int]:
        return sorted(self.cutoffs[self.ends].tolist())

    @property
    def worst_loss(self) -> float:
        return float(self.loss[self.chosen])

    @property
    def is_safe(self) -> bool:
        """Whether it is within the target in every shape that fits. If not, it loses least."""
        return self.worst_loss <= self.setup.target

    @property
    def cutoff(self) -> int:
        return int(self.cutoffs[self.chosen])

    @property
    def verdict(self) -> Verdict:
        if self.chosen == self.recorded:
            return "ok"
        return "too small" if self.chosen < self.recorded else "too few"

    @property
    def coarsening(self) -> float:
        """How many of the measured run's tasks there are for each advised one."""
        return float(self.tasks[self.recorded] / max(self.tasks[self.chosen], 1))


def _leading(holds: Mask) -> int:
    return int(np.append(holds, False).argmin())


@dataclass(eq=False)
class Recommendation:
    """For one recursion. It is an `Advice`, unless a flaw rules that out."""

    constructs: Sequence[Construct]
    threads: int
    flaw: Flaw | None = None
    evidence: str = ""
    stake_s: float | None = None
    """The measured run's wall time that went to managing its tasks and to idling."""

    @property
    def place(self) -> str:
        return places(self.constructs)


@dataclass(eq=False, kw_only=True)
class Advice(Recommendation):
    levels: Levels
    """By depth, or by size if there are no depths."""
    cost: Cost
    cost_between_runs_s: float | None = None
    """All that one more task took, from two runs with different cut-offs."""
    by_depth: Choice | None = None
    by_size: Choice | None = None

    # Only a trace gives these.
    by_bulk: Choice | None = None
    """Splits no call with less than one in `cutoff` of a round's tasks below it.

    That is what a higher size threshold does, since a call's tasks grow in step with its input.
    """
    work_s: float = np.nan
    round_s: float = np.nan
    """Estimates of the time without tasks and without measuring: in all, and of one round."""
    traced_s: float = np.nan
    replayed_s: float = np.nan
    speedups: Mapping[str, Floats] = field(default_factory=dict)
    """By column of their table."""

    @property
    def bulk_cut_time(self) -> Floats:
        """The time of each cut by bulk, over that of the best depth."""
        assert self.by_bulk and self.by_depth
        return np.asarray(self.by_bulk.time_s.mean(0) / self.by_depth.time_s.mean(0).min())

    @property
    def prefers_bulk_cut(self) -> bool:
        if not (self.by_bulk and self.by_bulk.chosen and self.by_depth):
            return False
        if self.by_depth.verdict == "ok":
            return self.by_bulk.verdict != "ok"
        return bool(self.bulk_cut_time[self.by_bulk.chosen] <= _CLEARLY_BETTER)

    @property
    def choice(self) -> Choice:
        """The one to act on. Whoever tags sizes has them at hand, and they fit any shape."""
        choice = self.by_size or (self.by_bulk if self.prefers_bulk_cut else self.by_depth)
        assert choice
        return choice

    @property
    def verdict(self) -> Verdict:
        """Of the run's tasks. It is "ok" where no other cut would gain more than the target."""
        return self.choice.verdict
