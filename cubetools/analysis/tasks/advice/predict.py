"""The run time of a recursion at each cut-off, in the best and the worst shape that it can have."""

from functools import partial

import numpy as np

from cubetools.analysis.tasks.advice.choice import INSTANT_S, Choice, Setup
from cubetools.analysis.tasks.advice.shape import Shape, by_depth, by_size
from cubetools.analysis.tasks.recursions import Levels, sums_to_end
from cubetools.arrays import Floats, Ints

# Cuts whose tasks differ by less than this factor lie on a straight line.
_LEAST_STEP = 1.1
# With fewer parts, how work grows with size follows from what one operation takes.
_ENOUGH_FOR_A_TREND = 10
_OPERATION_S = 1e-9


def predict_depths(setup: Setup, idle: float = 1.0) -> Choice:
    """`idle` is the share of their time for which such a team was seen to idle, if one was."""
    shape = by_depth(setup.levels)
    cutoffs = setup.levels.cutoffs(len(shape.finer(setup.cost_s)[0]))
    return _predict(setup, shape, cutoffs, setup.levels, idle)


def predict_sizes(setup: Setup, sizes: Levels, idle: float) -> Choice:
    """The cut-offs are thresholds: no smaller size is split. Entry 0 has none."""
    shape, thresholds = by_size(sizes)
    lower = thresholds[-1] / shape.finer(setup.cost_s)[0] ** (1 / _work_exponent(shape, thresholds))
    cutoffs = np.concatenate([[0], thresholds, np.ceil(lower[lower > 1])]).astype(np.int64)
    return _predict(setup, shape, cutoffs, sizes, idle)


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


def _predict(setup: Setup, shape: Shape, cutoffs: Ints, levels: Levels, idle: float) -> Choice:
    recorded, rounds, cost_s, threads = len(shape.tasks), levels.rounds, setup.cost_s, setup.threads
    makespan = partial(_makespan, threads=threads, lateness=levels.lateness(threads))
    splits, more_tasks = (each[: len(cutoffs) - 1 - recorded] for each in shape.finer(cost_s))
    splits = np.append(1, splits)
    below_s = sums_to_end(shape.work_s)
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
    working_s = np.minimum.accumulate([np.minimum(best_s, worst_s), worst_s], axis=1) * rounds
    # A run whose threads hardly idled was well balanced, whatever the odds were.
    observed_s = working_s[0, 0] / max(threads * (1 - idle), 1)
    working_s[:, recorded:] = np.minimum(working_s[:, recorded:], observed_s)
    tasks = np.concatenate([[0], shape.tasks, more_tasks]) * rounds
    time_s = np.maximum(working_s + cost_s * tasks / sharing, INSTANT_S)
    return Choice(setup, cutoffs, time_s, tasks, np.append(np.nan, last_s / parts), recorded)


def _makespan(sizes_s: Floats, counts: Floats, threads: int, lateness: float) -> float:
    """The threads share all but what is left of the last part, which one of them does alone.

    In random order that is half of a random part. At worst it is the largest: Graham's bound.
    """
    work_s, largest_s = max(float(sizes_s @ counts), INSTANT_S), float(sizes_s.max())
    half_random_s = float(sizes_s**2 @ counts) / work_s / 2
    alone_s = lateness * largest_s + (1 - lateness) * half_random_s
    return max(largest_s, (work_s - alone_s) / threads + alone_s)
