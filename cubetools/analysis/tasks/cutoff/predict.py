"""The run time of a recursion at each cut-off, in the best and the worst shape that it can have."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cubetools.analysis.tasks.cutoff.shape import Shape, by_depth, by_size
from cubetools.analysis.tasks.recursions import Levels
from cubetools.arrays import Floats, Ints

# Cuts whose tasks differ by less than this factor lie on a straight line.
_LEAST_STEP = 1.1
# With fewer parts, how work grows with size follows from what one operation takes.
_ENOUGH_FOR_A_TREND = 10
_OPERATION_S = 1e-9
# Under a coarse timer, a whole recursion can take no time.
INSTANT_S = 1e-12


@dataclass(frozen=True, eq=False)
class Prediction:
    """Entry 0 is the recursion without any task, and each further one is cut finer."""

    cutoffs: Ints
    working_s: Floats
    """A row for each shape that fits. Good for comparing cut-offs, but no forecast."""
    overhead_s: Floats
    """What managing the tasks adds to that."""
    tasks: Floats
    merged_s: Floats
    """The mean size of the last tasks, with the descendants that they absorb."""
    recorded: int
    """The entry of the run that was measured."""
    is_replayed: bool = False
    """If so, the first row is the run's own shape and order."""

    @property
    def time_s(self) -> Floats:
        return np.maximum(self.working_s + self.overhead_s, INSTANT_S)

    @cached_property
    def loss(self) -> Floats:
        """Against the best cut-off, in the shape where that is most."""
        loss: Floats = (self.time_s / self.time_s.min(axis=1, keepdims=True)).max(axis=0) - 1
        return loss

    @property
    def relative_time(self) -> Floats:
        times: Floats = self.time_s[0] if self.is_replayed else 1 + self.loss
        return times / float(times.min())


def predict_depths(levels: Levels, task_cost_s: float, threads: int) -> Prediction:
    """`task_cost_s` is all that one more task costs: creating, queueing and dispatching it."""
    shape = by_depth(levels)
    cutoffs = levels.cutoffs(len(shape.finer(task_cost_s)[0]))
    return _predict(shape, cutoffs, levels, task_cost_s, threads)


def predict_sizes(levels: Levels, task_cost_s: float, threads: int) -> Prediction:
    """The cut-offs are thresholds: no smaller size is split. Entry 0 has none."""
    shape, thresholds = by_size(levels)
    lower = thresholds[-1] / shape.finer(task_cost_s)[0] ** (1 / _work_exponent(shape, thresholds))
    cutoffs = np.concatenate([[0], thresholds, np.ceil(lower[lower > 1])]).astype(np.int64)
    return _predict(shape, cutoffs, levels, task_cost_s, threads)


def distinct_cuts(tasks: Floats) -> Ints:
    """Of ever finer cuts with so many tasks, those that are worth timing: the last one too."""
    steps = np.floor(np.log1p(tasks) / np.log(_LEAST_STEP))
    return np.union1d(np.unique(steps, return_index=True)[1], [len(tasks) - 1])


def _work_exponent(shape: Shape, thresholds: Ints) -> float:
    """Work grows with this power of the size: 1 for a sum, 3 for a matrix product."""
    log_size, log_width = np.log(np.maximum(thresholds, 2)), np.log(shape.width)
    middle = int(np.searchsorted(log_width, log_width[-1] / 2))
    if shape.width[-1] >= _ENOUGH_FOR_A_TREND and log_size[middle] > log_size[-1]:
        exponent = (log_width[-1] - log_width[middle]) / (log_size[middle] - log_size[-1])
    else:
        leaf_s = max(shape.work_s[-1] / shape.width[-1], _OPERATION_S)
        exponent = np.log(leaf_s / _OPERATION_S) / log_size[-1]
    return max(float(exponent), 1)


def _predict(
    shape: Shape, cutoffs: Ints, levels: Levels, cost_s: float, threads: int
) -> Prediction:
    recorded, rounds = len(shape.tasks), levels.rounds
    makespan = partial(_makespan, threads=threads, lateness=levels.lateness(threads))
    splits, more_tasks = (each[: len(cutoffs) - 1 - recorded] for each in shape.finer(cost_s))
    splits = np.append(1, splits)
    below_s = np.cumsum(shape.work_s[::-1])[::-1]
    # While a recursion is still fanning out, a level has work for only so many threads.
    is_fanning_out = np.append(np.diff(shape.width) > 0, False)
    level_s = shape.work_s / np.where(is_fanning_out, np.minimum(shape.width, threads), threads)
    above_s = np.cumsum(level_s) - level_s
    timed = distinct_cuts(shape.tasks)
    gathered_s = [makespan(*shape.gathered(level)) for level in timed]
    worst_s = above_s + np.interp(shape.tasks, shape.tasks[timed], gathered_s)

    # From the recorded cut on, it is the leaves of all levels that get split.
    leaves, inner_s = shape.busiest * shape.leaf_share, level_s @ (1 - shape.leaf_share)
    leaf_s = np.where(leaves > 0, shape.work_s / shape.busiest, 0)
    split_s = [makespan(leaf_s / each, leaves * each) for each in splits**shape.evening]
    if shape.chain > 1:
        # The rest of a list starts only when the part before it is under way.
        split_s = list(leaf_s @ leaves / threads + leaf_s[-1] / splits * (1 - 1 / threads))
    worst_s = np.concatenate([below_s[:1], worst_s[:-1], inner_s + np.array(split_s)])

    parts = np.append(shape.width[:-1], shape.width[-1] * splits)
    sharing = np.minimum(np.maximum.accumulate(np.append(1, parts)), threads)
    last_s = np.append(below_s, np.full(len(more_tasks), below_s[-1]))
    best_s = np.append(0, np.pad(above_s, (0, len(more_tasks)), "edge"))
    best_s += np.append(below_s[0], last_s) / sharing
    # Splitting further can only even the load out.
    working_s = np.minimum.accumulate([np.minimum(best_s, worst_s), worst_s], axis=1)
    tasks = np.concatenate([[0], shape.tasks, more_tasks]) * rounds
    merged_s = np.append(np.nan, last_s / parts)
    return Prediction(
        cutoffs, working_s * rounds, cost_s * tasks / sharing, tasks, merged_s, recorded
    )


def _makespan(sizes_s: Floats, counts: Floats, threads: int, lateness: float) -> float:
    """The threads share all but what is left of the last part, which one of them does alone.

    In random order that is half of a random part. At worst it is the largest: Graham's bound.
    """
    work_s, largest_s = max(float(sizes_s @ counts), INSTANT_S), float(sizes_s.max())
    half_random_s = float(sizes_s**2 @ counts) / work_s / 2
    alone_s = lateness * largest_s + (1 - lateness) * half_random_s
    return max(largest_s, (work_s - alone_s) / threads + alone_s)
