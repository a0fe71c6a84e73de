"""When tasks of one directive count as of another size than the rest."""

import numpy as np

from cubetools.analysis.tasks.statistics import Construct
from cubetools.arrays import Floats, Ints, Mask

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


def may_be_preempted(time_s: Floats | float, usual_s: float) -> Mask | bool:
    return (time_s > max(OTHER_SIZE * usual_s, TIME_SLICE_S)) & (time_s < LONGEST_PREEMPTION_S)


def longest_unpreempted_s(construct: Construct) -> float:
    """A trace has found the preempted tasks. A profile shows only the longest."""
    if construct.percentiles:
        return construct.percentiles["p90_s"] if construct.preempted_s < np.inf else construct.max_s
    is_outlier = may_be_preempted(construct.max_s, construct.mean_s)
    has_others = construct.tasks >= LEAST_TASKS_TO_COMPARE
    return construct.mean_s if is_outlier and has_others else construct.max_s
