"""Passes over a metric's rows in bounded memory: sums them, or changes their form."""

from collections.abc import Iterator

import numpy as np

from cubetools.arrays import Floats, Ints, combine_into
from cubetools.profile.calltree import CallTree
from cubetools.profile.metric import Metric, Rows, in_blocks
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
    stored_inclusive = metric.stored_inclusive and metric.combines_by == "sum"
    owed: dict[int, Floats] = {}
    for nodes in backwards(len(tree), rows.width):
        block = rows.read(nodes)
        if inclusive != stored_inclusive and not metric.per_visit:
            _convert(tree, nodes, block, metric, inclusive, owed)
        yield nodes, block


def read_as(tree: CallTree, rows: Rows, metric: Metric, inclusive: bool, nodes: Ints) -> Floats:
    """The inclusive or exclusive rows of a few distinct nodes."""
    block = np.array(rows.read(nodes))
    if metric.per_visit or inclusive == (metric.stored_inclusive and metric.combines_by == "sum"):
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


def _convert(
    tree: CallTree,
    nodes: Ints,
    block: Floats,
    metric: Metric,
    to_inclusive: bool,
    owed: dict[int, Floats],
) -> None:
    """`owed` holds, for each parent in a block still to come, its children's part so far."""
    first, combine = int(nodes[0]), metric.combine
    parent = tree.parent[nodes]
    apply = combine if to_inclusive else np.subtract
    stored = block if to_inclusive else block.copy()
    for node in [node for node in owed if node >= first]:
        apply(block[node - first], owed.pop(node), out=block[node - first])

    inside = np.flatnonzero(parent >= first)
    if to_inclusive:
        inside = inside[np.argsort(-tree.level[nodes[inside]], kind="stable")]
        steps = np.split(inside, np.flatnonzero(np.diff(tree.level[nodes[inside]])) + 1)
    else:
        steps = [inside]
    for step in steps:
        combine_into(block, parent[step] - first, stored[step], apply)

    outside = (parent >= 0) & (parent < first)
    parents, labels = np.unique(parent[outside], return_inverse=True)
    parts = np.full((len(parents), block.shape[1]), metric.neutral)
    combine_into(parts, labels, stored[outside], combine)
    for node, part in zip(parents.tolist(), parts, strict=True):
        owed[node] = combine(owed[node], part) if node in owed else part.copy()
