"""Keeps apart the callers of a directive, as in a helper, if their tasks differ in size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cubetools.analysis.tasks.directives import place_of
from cubetools.analysis.tasks.graph.fold import ThreadTasks
from cubetools.analysis.tasks.graph.link import Linked
from cubetools.analysis.tasks.graph.model import IMPLICIT, Indexes, Records
from cubetools.analysis.tasks.sizing import size_classes
from cubetools.arrays import Floats, Ints
from cubetools.profile.region import Region
from cubetools.runtime.kernels import kernel
from cubetools.signatures import function_name

_MOST_PATHS = 127


@dataclass(frozen=True)
class Variant:
    """The tasks of one directive that are judged together."""

    directive: int
    share: float = 1.0
    """Of the directive's tasks."""
    origin: str = ""


def number_variants(
    linked: Linked, threads: Sequence[ThreadTasks], regions: Sequence[Region], ran: Ints
) -> list[Variant]:
    """Makes each task's construct an index into the result. `ran` counts tasks by directive."""
    graph = linked.graph
    rows = np.concatenate([each.paths[each.origins["path"]] for each in threads])
    # Rows repeat for each barrier interval, and bytes are quicker to compare.
    as_bytes = rows.view(f"V{rows.strides[0]}").ravel()
    _, first, path_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    paths = [[regions[at] for at in row[row >= 0].tolist()] for row in rows[first]]
    if not 1 < len(paths) <= _MOST_PATHS:
        if not ran.all():
            numbers = np.append(np.cumsum(ran > 0) - 1, IMPLICIT).astype(np.int16)
            graph.tasks["construct"] = numbers[graph.tasks["construct"]]
        return [Variant(at) for at in np.flatnonzero(ran).tolist()]

    path = np.full(len(graph.tasks), -1, np.int8)
    path[linked.origins] = path_of
    counts, roots = np.zeros((2, len(ran), len(paths)))
    _inherit(graph.order, graph.tasks, path, counts, roots)
    variants: list[Variant] = []
    renumbered = np.full((len(ran) + 1, len(paths)), IMPLICIT, np.int16)
    for directive in np.flatnonzero(ran).tolist():
        # The mean of square roots is little moved by a preempted task.
        classes = size_classes(
            (roots[directive] / np.maximum(counts[directive], 1)) ** 2, counts[directive]
        )
        for members in classes:
            renumbered[directive, members] = len(variants)
            others = [paths[at] for other in classes if other is not members for at in other]
            most = members[counts[directive, members].argmax()]
            share = float(counts[directive, members].sum() / ran[directive])
            variants.append(Variant(directive, share, _name(paths[most], others)))
    graph.tasks["construct"] = renumbered[graph.tasks["construct"], path]
    return variants


def _name(path: Sequence[Region], others: Sequence[Sequence[Region]]) -> str:
    """The outermost function that is on this path alone, or else such a directive."""
    own = [each for each in path[::-1] if not any(each in other for other in others)]
    if not others or not (own := own or list(path)):
        return ""
    function = next((each for each in own if each.paradigm != "openmp"), None)
    return function_name(function.name) if function else place_of(own[0])


@kernel
def _inherit(order: Indexes, tasks: Records, path: Any, counts: Floats, roots: Floats) -> None:
    """Gives each task the last path before it in the order, which is its outermost ancestor's."""
    current = 0
    for task in order:
        construct = tasks[task].construct
        current = path[task] = path[task] if path[task] >= 0 else current
        if construct != IMPLICIT:
            counts[construct, current] += 1
            roots[construct, current] += np.sqrt(tasks[task].own_s)
