"""When tasks of one directive count as of another size than the rest."""

import numpy as np

from cubetools.arrays import Floats, Ints

OTHER_SIZE = 10.0
_LEAST_TASKS = 10
# Schedulers take a core away for one or a few time slices.
TIME_SLICE_S, LONGEST_PREEMPTION_S = 1e-3, 5e-2
LEAST_TASKS_TO_COMPARE = 30


def size_classes(mean_s: Floats, tasks: Floats | Ints) -> list[Ints]:
    """The callers that have tasks, in classes with a wide gap in size between them."""
    callers = np.flatnonzero(tasks)
    callers = callers[np.argsort(mean_s[callers])]
    telling = np.flatnonzero(tasks[callers] >= _LEAST_TASKS)
    sizes_s = mean_s[callers[telling]]
    return np.split(callers, telling[1:][sizes_s[1:] > OTHER_SIZE * sizes_s[:-1]])


def preempted_from_s(usual_s: float) -> float:
    """From this time on, a task among many of the usual time may have been preempted."""
    return max(OTHER_SIZE * usual_s, TIME_SLICE_S)
