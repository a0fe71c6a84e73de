"""Who created and who awaited each task of a traced run.

A task is a list of steps: some own time, and then a creation, a wait or its end. A barrier
interval is what a team runs between two barriers, and each thread has one implicit task in it.
A rank's barrier intervals follow one another, unless teams are nested.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Bytes, Int32s, Ints

Records: TypeAlias = NDArray[Any]

TASKWAIT, GROUP_BEGIN, GROUP_END, END = -1, -2, -3, -4
STEP = np.dtype([("own_s", "f4"), ("then", "i4")])
"""`then` is one of the above, or the number of the task that is created.

To save memory, a task's last step has `END` less its segments: the number of pieces into which
events cut its own time.
"""
IMPLICIT = -1
"""The construct of an implicit task."""
_TYPES_AND_OFFSETS: Any = {
    "first_step": ("i4", 0),
    "construct": ("i2", 4),
    # Its name in the trace, until the graph is linked.
    "generation": ("u4", 6),
    "creator": ("i4", 10),
    # Then these take the same bytes. Depth counts the tasks that it is nested in.
    "depth": ("i4", 6),
    "own_s": ("f4", 10),
    # After `remove_overhead`: its own time with that of all its descendants.
    "size_s": ("f4", 10),
}
TASK = np.dtype(_TYPES_AND_OFFSETS)


@dataclass(frozen=True, eq=False)
class TaskGraph:
    """Of the barrier intervals with tasks. Number k has `implicits[bounds[k] : bounds[k + 1]]`."""

    tasks: Records
    steps: Records
    order: Int32s
    """All tasks, each followed by its descendants, in the order of `implicits`."""
    implicits: Records
    """Of `fold_kernel.IMPLICIT_TASK`."""
    origins: Records
    """Of `fold_kernel.ORIGIN`."""
    bounds: Ints
    rank: Ints
    begin: Ints
    end: Ints
    """These three are by barrier interval, and the times are ticks."""
    bulks: Bytes
    """By task, the binary logarithm of its descendants and itself, after `remove_overhead`."""
    waits_take_any_task: bool
    """False where a thread in a taskwait runs only the waiter's children, as in GCC's libgomp."""

    @property
    def has_nested_teams(self) -> bool:
        return bool(self.implicits["is_nested"].any())
