"""Counts who creates whom in a task graph.

A batch is what one task creates between two of its waits.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cubetools.analysis.tasks.statistics import Construct, creators_first
from cubetools.analysis.tasks.task_graph import END, IMPLICIT, TASKWAIT, Records, TaskGraph
from cubetools.arrays import Floats, Mask, int_record
from cubetools.runtime.kernels import kernel

# A recursion that keeps a part waits once more for nearly every other task that it creates.
_LEAST_REPEATED_WAITS = 0.1

_COUNTS = int_record("waits repeated_waits rounds last_batch own_rounds most_rounds")
"""By construct. `repeated_waits` are its creator's, with nothing created in between.

`rounds` sums, over barrier intervals, the most batches in which one implicit task created it.
"""
_PAIR = int_record("created batches opened")
"""By two constructs: the tasks and batches of the second that the first created, and the batches
with the second that a task of the first opened.
"""


def count_creations(graph: TaskGraph, constructs: Sequence[Construct], is_cpu: Mask) -> Floats:
    """Fills in how the constructs hang together, and gives each barrier interval's own time."""
    count = len(constructs)
    # The last rows are for implicit tasks.
    counts, pairs = np.zeros(count + 1, _COUNTS), np.zeros((count + 1, count), _PAIR)
    ran, own_s = np.zeros((count, len(graph.rank)), np.bool_), np.zeros(len(graph.rank))
    by_thread = np.zeros((count, len(is_cpu)))
    arrays = (graph.order, graph.tasks, graph.steps, graph.implicits, graph.bounds)
    _count(arrays, counts, pairs, ran, by_thread, own_s)

    cost_s = np.nan_to_num([each.creation_s / each.tasks for each in constructs])
    for at, each in enumerate(constructs):
        created = pairs["created"][at]
        each.total_s = each.time_s + each.waiting_s + float(created @ cost_s)
        each.creates = {constructs[to]: int(created[to]) for to in np.flatnonzero(created).tolist()}
        if each.taskloop:
            each.creates.pop(each, None)
        each.sites = np.flatnonzero(pairs["opened"][:, at]).tolist()
        each.taskwaits, each.rounds = float(counts["waits"][at]), float(counts["rounds"][at])
        each.keeps_a_share = counts["repeated_waits"][at] > _LEAST_REPEATED_WAITS * each.tasks
        each.intervals, each.created_by_thread = ran[at], by_thread[at, is_cpu]
    for creator in creators_first(constructs):
        for child in creator.creates:
            if creator not in child.descendants:
                batches = int(pairs["batches"][creator.number, child.number])
                child.rounds += max(creator.rounds, 1) * max(batches / creator.tasks, 1)
    return own_s


@kernel
def _count(
    arrays: Any, counts: Records, pairs: Records, ran: Mask, by_thread: Floats, own_s: Floats
) -> None:
    order, tasks, steps, implicits, bounds = arrays
    implicit, interval, batch = -1, -1, 0
    for number in order:
        creator = tasks[number].construct
        if creator == IMPLICIT:
            implicit += 1
            counts["own_rounds"][:] = 0
            if implicit == bounds[interval + 1]:
                interval += 1
                counts["most_rounds"][:] = 0
        own_s[interval] += tasks[number].own_s
        at, opener, child = tasks[number].first_step, -1, -1
        while steps[at].then > END:
            then = steps[at].then
            at += 1
            if then < 0:
                counts[creator].waits += then == TASKWAIT
                if opener < 0 <= child and then == steps[at - 2].then == TASKWAIT:
                    counts[child].repeated_waits += 1
                opener = -1
                continue
            child = tasks[then].construct
            pairs[creator, child].created += 1
            if creator == IMPLICIT:
                by_thread[child, implicits[implicit].location] += 1
            if opener < 0:
                opener, batch = child, batch + 1
            of_child = counts[child]
            if of_child.last_batch == batch:
                continue
            of_child.last_batch, ran[child, interval] = batch, True
            pairs[creator, child].batches += 1
            pairs[opener, child].opened += 1
            if creator == IMPLICIT:
                of_child.own_rounds += 1
                if of_child.own_rounds > of_child.most_rounds:
                    of_child.most_rounds += 1
                    of_child.rounds += 1
