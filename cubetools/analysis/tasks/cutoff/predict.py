"""The run time of a recursion at each cut-off, from its shape."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cubetools.analysis.tasks.balance import SAMPLES, makespan
from cubetools.analysis.tasks.cutoff.shape import Shape, infer_shape
from cubetools.analysis.tasks.recursions import Levels
from cubetools.arrays import Floats, Ints

# No split is quite even. The logarithms of the sizes gain at least this variance for each
# e-fold rise in the number of pieces, up to a limit.
_LEAST_VARIANCE_RATE = 0.05
_LEAST_VARIANCE_LIMIT = 0.25
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class Prediction:
    """Entry 0 is the recursion without any task; each further one adds a level of tasks."""

    cutoffs: Ints
    time_s: Floats
    """Good for comparing cut-offs, but no forecast."""
    overhead_s: Floats
    """The part of that time that goes to managing tasks."""
    tasks: Floats
    merged_s: Floats
    """The mean size of the last level's tasks, with the descendants that they absorb."""
    recorded: int
    """The entry of the run that was measured."""

    @property
    def relative_time(self) -> Floats:
        return self.time_s / float(self.time_s.min())


def predict(levels: Levels, task_cost_s: float, threads: int) -> Prediction:
    """`task_cost_s` is all that one more task costs: creating, queueing and dispatching it."""
    shape = infer_shape(levels, task_cost_s)
    tasks = np.cumsum(shape.tasks)
    below_s = np.cumsum(shape.work_s[::-1])[::-1]
    # While a recursion is still fanning out, a level has work for only so many threads.
    is_fanning_out = np.append(shape.fan_out[1:] > 1, False)
    usable = np.where(is_fanning_out, np.clip(shape.pieces, 1, threads), threads)
    above_s = np.cumsum(shape.work_s / usable) - shape.work_s / usable
    in_any_order = np.fromiter(_makespans(shape, threads), float, len(tasks))
    last_level_s = below_s * np.maximum(in_any_order, _heaviest_last(shape, threads))
    # Splitting further can only even the load out.
    working_s = np.minimum.accumulate(above_s + last_level_s)
    sharing = np.clip(np.maximum.accumulate(shape.pieces), 1, threads)
    overhead_s = np.append(0, task_cost_s * tasks / sharing) * levels.rounds
    added = np.arange(1, len(tasks) - shape.recorded + 1)
    return Prediction(
        cutoffs=np.concatenate(
            [levels.depths[:1], levels.depths + 1, levels.depths[-1] + 1 + added]
        ),
        time_s=np.append(below_s[0], working_s) * levels.rounds + overhead_s,
        overhead_s=overhead_s,
        tasks=np.append(0, tasks) * levels.rounds,
        merged_s=np.append(np.nan, below_s / shape.pieces),
        recorded=shape.recorded,
    )


def _heaviest_last(shape: Shape, threads: int) -> Floats:
    """The more lopsided the splits, the more of the work hangs off the path to the heaviest task,
    and the later that task is reached. Started last, it would run all alone.
    """
    even = 1 / np.maximum(shape.fan_out, 2.0)
    lopsided = np.clip((shape.heavy_share - even) / (1 - even), 0, 1)
    lateness = np.cumsum(lopsided) / np.arange(1, len(even) + 1)
    alone: Floats = lateness * np.cumprod(shape.heavy_share)
    return (1 - alone) / threads + alone


def _makespans(shape: Shape, threads: int) -> Iterator[float]:
    """For each level as the last, its time as a share of its work.

    Samples of work go down the tree, each to the heavy child as often as that child's share says.
    """
    random = np.random.default_rng(0)
    quantiles = (np.arange(SAMPLES) + 0.5) / SAMPLES
    normal = np.array(
        [NormalDist().inv_cdf(quantile) for quantile in random.permutation(quantiles)]
    )
    log_size = np.zeros(SAMPLES)
    for fan_out, heavy, pieces in zip(shape.fan_out, shape.heavy_share, shape.pieces, strict=True):
        if fan_out > 1:
            heavy = max(heavy, 1 / fan_out)
            light = min(heavy, (1 - heavy) / (fan_out - 1))
            # Every sample in turn by size, so that each size gets its due share of heavy children.
            takes_heavy = np.diff(np.floor(np.arange(SAMPLES + 1) * heavy + random.random())) > 0
            log_size = np.sort(log_size) + np.log(np.where(takes_heavy, heavy, max(light, 1e-300)))
        else:
            log_size = log_size + np.log(heavy)
        least = min(_LEAST_VARIANCE_LIMIT, _LEAST_VARIANCE_RATE * float(np.log(pieces)))
        missing = max(0.0, least - float(log_size.var()))
        sizes = np.exp(log_size + np.sqrt(missing) * np.clip(normal, -2, 2) + missing / 2)
        sizes = np.clip(sizes, 1e-12, 1.0)
        if sizes.mean() * pieces < 1:
            sizes = np.minimum(sizes / (sizes.mean() * pieces), 1.0)
        is_even = sizes.max() * threads < _NEGLIGIBLE
        yield 1 / threads if is_even else makespan(sizes, threads)
