"""What counts and times by level say about how a recursion splits its work.

They leave open which tasks lie below which. At best the work is spread evenly; `Shape.gathered`
gives the worst, where it lies below as few tasks as the counts allow.
"""

from dataclasses import dataclass, replace

import numpy as np

from cubetools.analysis.tasks.recursions import Levels, sums_to_end
from cubetools.arrays import Floats, Ints

# The longest of many tiny tasks was interrupted, so it bounds nothing. Their work is then taken
# to fill at least this share of them.
_TINY_S = 1e-5
_NARROWEST_STRETCH = 0.01
# The heaviest path is not quite the deepest one, and so shrinks more slowly than the depth says.
_DEPTH_MARGIN = 1.2
_MOST_TASKS, _MOST_CHAIN_STEPS = 1e9, 5000


@dataclass(frozen=True, eq=False)
class Shape:
    """One round of a recursion. Entry k is the kth level of tasks."""

    tasks: Floats
    """All tasks down to this level."""
    width: Floats
    """Into how many parts the work falls here."""
    fan_out: Floats
    """Into how many of this level's parts one of the level above splits, if it does."""
    busiest: Floats
    """The fewest parts that can hold the level's resolved work, given the longest."""
    work_s: Floats
    resolved_s: Floats
    leaf_share: Floats
    evening: float
    """Splitting the leaves n-fold shrinks the largest by n to this power."""
    chain: int = 0
    """Where the tree no longer widens, as a list does, how many levels its last tasks absorbed."""

    def gathered(self, level: int) -> tuple[Floats, Floats]:
        """The sizes of a level's parts with all below them, falling, and how many have each."""
        width, log_width = self.width[level:], np.log(np.append(1, self.width))
        room = np.cumsum(np.log(self.fan_out[level:])) - np.log(self.fan_out[level])
        # The heaviest part is a copy of the whole, smaller by the share of the depth that is left.
        depth = _natural_depth(log_width)
        scale = 1 - (level + 1) / (_DEPTH_MARGIN * depth)
        whole = np.append(np.arange(len(log_width)), depth), np.append(log_width, 0)
        below_heaviest = np.minimum(scale * np.interp(np.arange(len(width)) / scale, *whole), room)
        holders = np.minimum.accumulate(np.maximum(width * np.exp(-below_heaviest), 1))
        hot_holders = np.clip(width[0] * self.busiest[level:] / width, 1, holders)

        counts = np.append(hot_holders, holders)
        work_s = np.append(self.resolved_s[level:], (self.work_s - self.resolved_s)[level:])
        order = np.argsort(counts)
        sizes_s = sums_to_end((work_s / counts)[order])
        return sizes_s, np.diff(counts[order], prepend=0)

    def finer(self, cost_s: float) -> tuple[Floats, Floats]:
        """For levels past the recorded ones, into how many parts each leaf falls, and all tasks.

        They end where the tasks cost as much as the leaves' work.
        """
        if self.chain > 1:
            steps = np.arange(1, min(self.chain, _MOST_CHAIN_STEPS))
            splits, added = self.chain / (self.chain - steps), steps * self.width[-1]
        else:
            fan_out = self.fan_out[-1]
            splits = fan_out ** np.arange(1, np.log(_MOST_TASKS) / np.log(fan_out))
            added = np.cumsum(splits) * (self.width @ self.leaf_share)
        pays = added <= min(self.work_s @ self.leaf_share / cost_s, _MOST_TASKS)
        return splits[pays], self.tasks[-1] + added[pays]


def by_depth(levels: Levels) -> Shape:
    tasks = levels.tasks / levels.rounds
    # The part that a creator keeps is no task, but splits like one.
    width = tasks * (1 + 1 / tasks[0]) if levels.keeps_a_share or tasks.sum() == 1 else tasks
    width = np.maximum(width, 1)
    growth = width / np.append(1, width[:-1])
    # A level that grows less than a later one, or than three equal ones above, has lost leaves.
    is_steady = np.convolve(np.append(False, np.diff(growth) == 0), [1, 1])[:-1] == 2
    later, earlier = np.maximum.accumulate(growth[::-1])[::-1], np.where(is_steady, growth, 0)
    fan_out = np.maximum(np.maximum(later, np.maximum.accumulate(earlier)), 2)
    busiest = _busiest(levels, width)
    is_chain = levels.ends_at_a_depth and len(width) > 2 and growth[-2:].max() <= 1
    is_known = levels.ends_at_a_depth and growth[-1] > 1
    return Shape(
        tasks=np.cumsum(tasks),
        width=width,
        fan_out=fan_out,
        busiest=busiest,
        work_s=levels.work_s / levels.rounds,
        resolved_s=levels.resolved_s / levels.rounds,
        leaf_share=1 - np.append(growth[1:] / fan_out[1:], 0),
        evening=float(np.log(busiest[-1]) / np.log(width[-1])) if is_known else 1.0,
        chain=round(levels.time_s[-1] / max(levels.time_s[-2], _TINY_S)) if is_chain else 0,
    )


def by_size(levels: Levels) -> tuple[Shape, Ints]:
    """Level k splits the tasks of the k largest sizes. Also gives each level's threshold."""
    count = int(np.flatnonzero(np.append(1, levels.created[:-1]))[-1]) + 1
    first = np.arange(count)
    levels = replace(
        levels,
        tasks=np.add.reduceat(levels.tasks, first),
        time_s=np.add.reduceat(levels.time_s, first),
        max_s=np.fmax.reduceat(levels.max_s, first),
    )
    # Each split adds one part at least. Its tasks may be more, if it keeps a part to split again.
    width = 2 + np.append(0, np.cumsum(levels.tasks[:-1])) / levels.rounds
    tasks = levels.tasks.sum() - sums_to_end(levels.created)[:count]
    shape = Shape(
        tasks=np.maximum(tasks / levels.rounds, 1),
        width=width,
        fan_out=np.append(width[:-1] / np.append(1, width[:-2]), 2.0)[-count:],
        busiest=_busiest(levels, width),
        work_s=np.add.reduceat(levels.work_s, first) / levels.rounds,
        resolved_s=np.add.reduceat(levels.resolved_s, first) / levels.rounds,
        leaf_share=(first == count - 1).astype(np.float64),
        evening=1.0,
    )
    # A size is rounded down by up to a fifth.
    largest = levels.values[0] + levels.values[0] // 4
    return shape, np.append(largest + 1, levels.values[: count - 1])


def _busiest(levels: Levels, width: Floats) -> Floats:
    least_share = np.where(levels.mean_s < _TINY_S, _NARROWEST_STRETCH, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.maximum(levels.mean_s / levels.max_s, least_share)
    return np.asarray(np.fmin(np.maximum(share * width, 1), width))


def _natural_depth(log_width: Floats) -> float:
    """Where the tree would end, if it went on narrowing as it has since its widest level."""
    last, widest = len(log_width) - 1, int(log_width.argmax())
    narrowing = (log_width[widest] - log_width[last]) / max(last - widest, 1)
    return float(last + (log_width[last] + 1e-9) / max(narrowing, 1e-12))
