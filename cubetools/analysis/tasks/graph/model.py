"""Who created and who awaited each task of a traced run.

A task is a list of steps: some own time, and then a creation, a wait or its end. A barrier
interval is what a team runs between two barriers, and each thread has one implicit task in it.
A rank's barrier intervals follow one another.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Floats, Ints

Records: TypeAlias = NDArray[Any]
Indexes: TypeAlias = NDArray[np.int32]
Singles: TypeAlias = NDArray[np.float32]

PERCENTILES = (10, 50, 90, 99)
PERCENTILE_KEYS = ("p10_s", "median_s", "p90_s", "p99_s")
SIZE_EDGES_S = np.append(0, np.outer(10.0 ** np.arange(-8, 3), (1, 3)))
"""Where each class of task size begins: 0, 10 ns, 30 ns, 100 ns and so on."""

# What a step ends in, unless that is the number of the task that it creates.
TASKWAIT, GROUP_BEGIN, GROUP_END, END = -1, -2, -3, -4
IMPLICIT = -1
"""The construct of an implicit task."""


class Stretch(IntEnum):
    """Where a step's own time lies among its task's creations and waits."""

    BESIDE_OTHERS = 0
    """No task of its own has to wait for it, nor it for one."""
    BETWEEN_CREATIONS = 1
    BEFORE_CREATING = 2
    AFTER_WAITING = 3


STRETCHES = np.zeros((5, 5), np.int8)
"""By how the step before and the step itself end. A creation is 0, and a task's start `END`."""
STRETCHES[[TASKWAIT, GROUP_END]] = Stretch.AFTER_WAITING
STRETCHES[:, [0, GROUP_BEGIN]] = Stretch.BEFORE_CREATING
STRETCHES[0, 0] = Stretch.BETWEEN_CREATIONS

STEP = np.dtype([("own_s", "f4"), ("then", "i4")])
TASK = np.dtype(
    [
        ("first_step", "i4"),
        ("construct", "i2"),
        ("depth", "i4"),
        ("own_s", "f4"),
        ("segments", "f4"),
    ]
)
"""Depth counts the tasks that a task is nested in. Events cut its own time into `segments`."""


@dataclass(frozen=True, eq=False)
class BarrierIntervals:
    """Those with tasks, by rank. Number k has `implicits[bounds[k] : bounds[k + 1]]`."""

    implicits: Indexes
    bounds: Ints
    rank: Ints
    wall_s: Floats
    are_nested: bool = False
    """Whether some ran inside others, so that they do not follow one another after all."""


@dataclass(frozen=True, eq=False)
class TaskGraph:
    tasks: Records
    steps: Records
    intervals: BarrierIntervals
    order: Indexes
    """All tasks, each followed by its descendants, in the order of `intervals.implicits`."""
    waits_take_any_task: bool = True
    """False where a thread in a taskwait runs only the waiter's children, as in GCC's libgomp."""
