"""Keeps apart the callers of a directive, as in a helper, if their tasks differ in size."""

from collections.abc import Sequence

import numpy as np

from cubetools.analysis.tasks.directives import place_of
from cubetools.analysis.tasks.sizing import size_classes
from cubetools.analysis.tasks.task_graph import IMPLICIT, Records, TaskGraph
from cubetools.arrays import Floats, Int32s, Ints
from cubetools.profile.region import Region
from cubetools.runtime.kernels import kernel
from cubetools.signatures import function_name

_MOST_PATHS = 1024


def split_by_caller(
    graph: TaskGraph, regions: Sequence[Region], ran: Ints
) -> list[tuple[int, float, str]]:
    """Each construct's directive, its share of that directive's tasks, and its caller's name.

    `ran` counts tasks by directive. Afterwards, a task's construct is an index into the result.
    """
    rows = np.ascontiguousarray(graph.origins["path"])
    # Rows repeat for each barrier interval, and bytes are quicker to compare.
    as_bytes = rows.view(f"V{rows[0].nbytes}").ravel()
    _, first, path_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    if not 1 < len(first) <= _MOST_PATHS:
        if not ran.all():
            numbers = np.append(np.cumsum(ran > 0) - 1, IMPLICIT).astype(np.int16)
            graph.tasks["construct"] = numbers[graph.tasks["construct"]]
        return [(at, 1.0, "") for at in np.flatnonzero(ran).tolist()]

    paths = [[regions[at] for at in row[row >= 0].tolist()] for row in rows[first]]
    path = np.full(len(graph.tasks), -1, np.int16)
    path[graph.origins["task"]] = path_of
    counts, roots = np.zeros((2, len(ran), len(paths)))
    _inherit(graph.order, graph.tasks, path, counts, roots)
    # The mean of square roots is little moved by a preempted task.
    mean_s = (roots / np.maximum(counts, 1)) ** 2
    found: list[tuple[int, float, str]] = []
    renumbered = np.full((len(ran) + 1, len(paths)), IMPLICIT, np.int16)
    for directive in np.flatnonzero(ran).tolist():
        classes = size_classes(mean_s[directive], counts[directive])
        for members in classes:
            renumbered[directive, members] = len(found)
            others = [paths[at] for other in classes if other is not members for at in other]
            tasks = counts[directive, members]
            name = _name(paths[members[tasks.argmax()]], others)
            found.append((directive, float(tasks.sum() / ran[directive]), name))
    graph.tasks["construct"] = renumbered[graph.tasks["construct"], path]
    return found


def _name(path: Sequence[Region], others: Sequence[Sequence[Region]]) -> str:
    """The outermost function that is on this path alone, or else such a directive."""
    if not others or not path:
        return ""
    own = [each for each in path[::-1] if not any(each in other for other in others)] or path
    function = next((each for each in own if each.paradigm != "openmp"), None)
    return function_name(function.name) if function else place_of(own[0])


@kernel
def _inherit(order: Int32s, tasks: Records, path: Records, counts: Floats, roots: Floats) -> None:
    """Gives each task the last path before it in the order, which is its outermost ancestor's."""
    current = 0
    for task in order:
        construct = tasks[task].construct
        current = path[task] = path[task] if path[task] >= 0 else current
        if construct != IMPLICIT:
            counts[construct, current] += 1
            roots[construct, current] += np.sqrt(tasks[task].own_s)
