"""Passes over a metric's rows in bounded memory: sums them, or changes their form."""

from collections.abc import Iterator

import numpy as np

from cubetools.arrays import Floats, Ints, combine_into
from cubetools.profile.calltree import CallTree
from cubetools.profile.metric import BLOCK_VALUES, Metric, Rows, in_blocks
from cubetools.workers import Workers

_VALUES_PER_CORE = 1 << 20
_MOST_CORES = 8


def reduce_rows(rows: Rows, metric: Metric, jobs: int | None) -> Floats:
    if rows.sums:
        return rows.sums()
    totals, combine = np.full(len(rows.is_present), metric.neutral), metric.combine_locations
    start = metric.neutral if combine is metric.combine else np.nan

    def reduce(some: Ints | None) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            for nodes, block in rows.scan(some):
                totals[nodes] = combine.reduce(block, axis=1, initial=start)

    if (shares := len(totals) * rows.width // _VALUES_PER_CORE) < 2:
        reduce(None)
    else:
        cores = min(shares, Workers(jobs).cores, _MOST_CORES)
        list(Workers(cores).map(reduce, np.array_split(rows.in_order(), cores), "Reading values"))
    return totals


def backwards(count: int, width: int) -> list[Ints]:
    """Blocks of nodes, from the last, so that children come before their parents."""
    return [nodes[::-1].copy() for nodes in in_blocks(np.arange(count)[::-1], width)]


def sweep(
    tree: CallTree, rows: Rows, metric: Metric, inclusive: bool
) -> Iterator[tuple[Ints, Floats]]:
    """All rows in the form that is asked for, in blocks from the last."""
    # glibc keeps freed memory up to twice the largest piece that it has seen. Without this one, it
    # would hand the pages of every block back to the system.
    np.empty(8 * BLOCK_VALUES)
    combine = metric.combine
    # For each parent in a block still to come, its children's part so far.
    owed: dict[int, Floats] = {}
    for nodes in backwards(len(tree), rows.width):
        block, first, parent = rows.read(nodes), int(nodes[0]), tree.parent[nodes]
        if _is_stored_as(metric, inclusive):
            yield nodes, block
            continue
        apply, stored = (combine, block) if inclusive else (np.subtract, block.copy())
        for node in [node for node in owed if node >= first]:
            apply(block[node - first], owed.pop(node), out=block[node - first])

        inside = np.flatnonzero(parent >= first)
        # Inclusive values rise level by level, from the deepest.
        for step in _by_falling_level(inside, tree.level[nodes]) if inclusive else [inside]:
            combine_into(block, parent[step] - first, stored[step], apply)

        outside = (parent >= 0) & (parent < first)
        parents, labels = np.unique(parent[outside], return_inverse=True)
        parts = np.full((len(parents), rows.width), metric.neutral)
        combine_into(parts, labels, stored[outside], combine)
        for node, part in zip(parents.tolist(), parts, strict=True):
            owed[node] = combine(owed[node], part) if node in owed else part.copy()
        yield nodes, block


def _by_falling_level(nodes: Ints, level: Ints) -> list[Ints]:
    nodes = nodes[np.argsort(-level[nodes], kind="stable")]
    return np.split(nodes, np.flatnonzero(np.diff(level[nodes])) + 1)


def _is_stored_as(metric: Metric, inclusive: bool) -> bool:
    return metric.per_visit or inclusive == (
        metric.stored_inclusive and metric.combines_by == "sum"
    )


def read_as(tree: CallTree, rows: Rows, metric: Metric, inclusive: bool, nodes: Ints) -> Floats:
    """The inclusive or exclusive rows of a few distinct nodes."""
    block = rows.read(nodes)
    if _is_stored_as(metric, inclusive):
        return block
    row = np.full(len(tree) + 1, -1)
    row[nodes] = np.arange(len(nodes))
    if not inclusive:
        for children, part in rows.scan(np.flatnonzero(row[tree.parent] >= 0)):
            combine_into(block, row[tree.parent[children]], part, np.subtract)
        return block
    above = np.append(row[tree.nearest(row[:-1] >= 0)], -1)[tree.parent]
    for others, part in rows.scan(np.flatnonzero((above >= 0) & (row[:-1] < 0))):
        combine_into(block, above[others], part, metric.combine)
    for node in np.sort(nodes[above[nodes] >= 0])[::-1].tolist():
        metric.combine(block[above[node]], block[row[node]], out=block[above[node]])
    return block
