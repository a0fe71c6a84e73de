"""Infers from counts and times by depth how evenly a recursion splits its work.

At each level, one child gets a larger share and its siblings divide the rest. The largest share
follows from the depth of the tree: the heaviest path needs all levels to shrink to a single leaf.
"""

import math
from dataclasses import dataclass

import numpy as np

from cubetools.analysis.tasks.recursions import Levels
from cubetools.arrays import Floats

# With this much of the work in its last tasks, a recursion was stopped while there was more.
_STOPPED_EARLY = 0.6
# The longest task tells of the split only where an interruption could not have made it so.
_RESOLVED_SHARE = 0.5
_MOST_PIECES = 1e8
_MOST_EXTRA_LEVELS = 200


@dataclass(frozen=True, eq=False)
class Shape:
    """One round of a recursion. Entry k describes the tasks at its kth depth."""

    tasks: Floats
    pieces: Floats
    """Into how many parts the work falls if this is the last level with tasks."""
    work_s: Floats
    heavy_share: Floats
    """The share of its parent's work that the largest child gets."""
    recorded: int
    """How many of the levels were measured. The others continue their trend."""

    @property
    def fan_out(self) -> Floats:
        return _growth(self.pieces)


def infer_shape(levels: Levels, cost_s: float) -> Shape:
    tasks, work_s = levels.tasks / levels.rounds, levels.work_s / levels.rounds
    pieces = 1 + tasks if len(tasks) == 1 and tasks[0] == 1 else tasks
    if levels.keeps_a_share:
        pieces = 1 + np.cumsum(tasks)
    # A level that adds few tasks has lost them as leaves; those that go on split as before.
    splits = np.maximum(np.maximum.accumulate(_growth(pieces)[::-1])[::-1], 2.0)
    splits[0] = max(pieces[0], 1.0)
    leaves = pieces[-1] if levels.keeps_a_share else _leaves(pieces, splits)
    shrinkage = math.log(max(leaves, 1.0))

    is_stopped = was_stopped_early(levels)
    if is_stopped and levels.work_s[-1] > _RESOLVED_SHARE * levels.time_s[-1]:
        longest = float(
            levels.max_s[-1] * levels.rounds / levels.time_s[-1] * tasks[-1] / pieces[-1]
        )
        shrinkage = float(np.fmin(shrinkage, -np.log(np.minimum(longest, 0.99))))
    heavy_share = _heavy_shares(splits, shrinkage)

    recorded = len(tasks)
    if is_stopped and (extra := _levels_worth_adding(tasks[-1], splits[-1], work_s[-1], cost_s)):
        growth = max(splits[-1], 2.0) ** np.arange(1, extra + 1)
        tasks, pieces = (np.append(counts, counts[-1] * growth) for counts in (tasks, pieces))
        heavy_share = np.pad(heavy_share, (0, extra), mode="edge")
        work_s = np.concatenate([work_s[:-1], np.zeros(extra), work_s[-1:]])
    return Shape(tasks, pieces, work_s, heavy_share, recorded)


def was_stopped_early(levels: Levels) -> bool:
    return bool(
        levels.work_s[-1] >= _STOPPED_EARLY * levels.work_s.sum() / (1 + levels.keeps_a_share)
    )


def _heavy_shares(splits: Floats, shrinkage: float) -> Floats:
    """Shares whose logarithms add up to `-shrinkage`.

    Counts cannot tell whether a wide level shrinks the heaviest path more than a narrow one
    does, so this is halfway between both.
    """
    widths = np.log(splits)
    if not widths.any():
        return np.ones(len(splits))
    weights = widths / widths.sum() + (widths > 0) / np.count_nonzero(widths)
    shares: Floats = np.exp(-shrinkage * weights / 2)
    return np.maximum(shares, 1 / splits)


def _growth(counts: Floats) -> Floats:
    above: Floats = np.append(1.0, counts[:-1])
    return counts / above


def _leaves(tasks: Floats, splits: Floats) -> float:
    return float(tasks.sum() - (tasks[1:] / splits[1:]).sum())


def _levels_worth_adding(tasks: float, split: float, work_s: float, cost_s: float) -> int:
    """As many as it takes for creating the tasks to cost as much as their work."""
    room = min(work_s / cost_s, _MOST_PIECES) / tasks
    levels = math.ceil(math.log(room) / math.log(max(split, 2.0))) if room > 1 else 0
    return min(levels, _MOST_EXTRA_LEVELS)
