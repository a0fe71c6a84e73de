"""Folds a trace into a profile, whose values are held in memory."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cubetools import units
from cubetools.arrays import Floats, Ints, Mask, Range
from cubetools.errors import InputError
from cubetools.model.trace import Location, Trace
from cubetools.profile.calltree import CallTree, NodeKind, Parameter
from cubetools.profile.locations import Locations, name_workers
from cubetools.profile.metric import sparse_rows
from cubetools.profile.profile import Profile
from cubetools.profile.region import Region
from cubetools.trace.metrics import TIME_METRICS, MetricFold, Sums, metrics_of
from cubetools.trace.paths import PARAMETER, ROOT, TASKS, Records
from cubetools.trace.roles import RESUMED
from cubetools.trace.teams import CallPaths
from cubetools.workers import Workers

MOST_VALUES = 200_000_000
"""Over all metrics, call paths and locations. Each takes 12 bytes, and only visited ones count."""
_NAMED_STRETCHES = 3
_UNTIED = (
    "What untied tasks did after they were suspended stands under (resumed untied task). "
    "To see it by construct, measure again without the untied clause."
)
_NEVER = np.iinfo(np.int64).max


def to_profile(trace: Trace, workers: Workers) -> Profile:
    paths = CallPaths(trace)
    return profile_of(trace, paths, paths.fold(metric_fold(trace), workers))[0]


def metric_fold(trace: Trace) -> Callable[[Location], MetricFold]:
    return partial(MetricFold, metrics_of(trace)[1], trace.ticks_per_second)


def profile_of(
    trace: Trace, paths: CallPaths, folds: Iterable[tuple[int, NDArray[np.int32], Sums]]
) -> tuple[Profile, Ints]:
    """With each path's node, or -1 if it has no value."""
    metrics = metrics_of(trace)[0]
    pieces: dict[int, list[tuple[int, NDArray[np.int32], Floats]]] = defaultdict(list)
    # In a window, a metric without events is 0.
    for metric in range(len(metrics if trace.narrowing else TIME_METRICS)):
        pieces[metric] = []
    off, count = {}, 0
    for location, numbers, sums in folds:
        steps = pairwise([*sums.switches, (_NEVER, False)])
        off[location] = [(start, end) for (start, is_off), (end, _) in steps if is_off]
        for metric, (own, values) in sums.values.items():
            pieces[metric].append((location, numbers[own], values))
            count += len(own)
        if count > MOST_VALUES:
            raise InputError(
                f"{trace.path} has over {MOST_VALUES:,} values for its call paths and locations, "
                "the most that is held. Measure again with a filter, or with a profile."
            )
    if not pieces[0]:
        raise InputError(f"{trace.path} holds no calls. Check the filter, and measure again.")

    # Calls are listed as the first location made them, however the trace was cut into parts.
    first = np.full(paths.table.size[0], _NEVER)
    for location, nodes, _ in (piece for each in pieces.values() for piece in each):
        np.minimum.at(first, nodes, (location << 32) + np.arange(len(nodes)))
    tree, node_of = _call_tree(trace, paths.regions, paths.table.used, first)
    shape = len(tree), len(trace.locations)
    is_worker = np.array([each.type == "cpu" for each in trace.locations])
    ranks = np.array([each.rank for each in trace.locations])
    if trace.format == "paraver":
        # Extrae adds processes that only read a socket's counters.
        is_worker &= np.isin(ranks, ranks[[at for at, _, _ in pieces[0]]])
    rows = {}
    for metric in sorted(pieces):
        cells = [(at, node_of[nodes], values) for at, nodes, values in pieces.pop(metric)]
        rows[metrics[metric].name] = sparse_rows(metrics[metric], shape, cells)
    untied = [_UNTIED] if paths.regions[RESUMED] in tree.regions else []
    profile = Profile(
        path=trace.path,
        tree=tree,
        locations=Locations(
            rank=ranks,
            # A profile counts a process's devices on from its threads.
            thread=np.arange(len(ranks)) - ranks.searchsorted(ranks),
            threads=is_worker.astype(np.int64),
            names=[each.name for each in trace.locations],
        ),
        metrics={each.name: each for each in metrics if each.name in rows},
        rows=lambda metric: rows[metric.name],
        cnodes=len(tree),
        flaws=(*trace.warnings, *_switched_off(trace, off), *untied),
        is_from_trace=True,
        switched_off=_time_off(trace, off),
        narrowing=trace.narrowing,
    )
    return profile, node_of


def _call_tree(
    trace: Trace, regions: Sequence[Region], paths: Records, first: Ints
) -> tuple[CallTree, Ints]:
    """The normal form of the paths that lead to a value, and each path's node in it."""
    parent, region = paths["parent"].astype(np.int64), paths["label"].astype(np.int64)
    # A call with parameters takes the place of the call without them.
    parameters: dict[int, dict[str, Parameter]] = {}
    for path in np.flatnonzero(region <= PARAMETER).tolist():
        call, label, value = paths[path].tolist()
        name, is_text = divmod(PARAMETER - label, 2)
        given = {trace.parameters[name]: trace.strings[value] if is_text else value}
        parameters[path] = parameters.get(call, {}) | given
        parent[path], region[path] = parent[call], region[call]

    node, level = _depth_first(parent.tolist(), first.tolist())
    order = np.argsort(node)[np.count_nonzero(node < 0) :]
    called, region = np.unique(region[order], return_inverse=True)
    is_task: Mask = np.array([regions[each].is_task for each in called])[region]
    is_root = parent[order] == TASKS
    tree = CallTree(
        parent=np.append(node, -1)[parent[order]],
        level=level[order],
        region=region,
        kind=np.select([is_root, is_task], [NodeKind.TASK, NodeKind.STUB], NodeKind.REGION),
        ids=np.arange(len(order)),
        regions=[regions[each] for each in called],
        parameters={int(node[path]): each for path, each in parameters.items() if node[path] >= 0},
    )
    return tree, node.astype(np.int32)


def _depth_first(parent: list[int], first: list[int]) -> tuple[Ints, Ints]:
    """Each path's place or -1, and its level. Siblings go by the `first` in their subtrees."""
    size, below = [1] * len(parent), range(TASKS + 1, len(parent))
    for path in reversed(below):
        if first[path] != _NEVER:
            size[parent[path]] += size[path]
            first[parent[path]] = min(first[parent[path]], first[path])
    node, level, free = [-1] * len(parent), [0] * len(parent), [0] * len(parent)
    node[ROOT], free[ROOT], free[TASKS], level[TASKS] = 0, 1, size[ROOT], -1
    for path in sorted((each for each in below if first[each] != _NEVER), key=first.__getitem__):
        above = parent[path]
        node[path], level[path] = free[above], level[above] + 1
        free[path], free[above] = node[path] + 1, node[path] + size[path]
    return np.array(node), np.array(level)


def _time_off(trace: Trace, off: dict[int, list[Range]]) -> Floats:
    ticks = np.zeros(len(trace.locations))
    for at, own in off.items():
        ticks[at] = sum(min(end, trace.end) - start for start, end in own)
    return ticks / trace.ticks_per_second


def _switched_off(trace: Trace, off: dict[int, list[Range]]) -> Iterator[str]:
    stretches: list[list[int]] = []
    for start, end in sorted(each for own in off.values() for each in own):
        if stretches and start <= stretches[-1][1]:
            stretches[-1][1] = max(stretches[-1][1], end)
        else:
            stretches.append([start, end])
    named = [
        f"from {units.seconds(trace.seconds(start))} to "
        + ("the end" if end == _NEVER else units.seconds(trace.seconds(end)))
        for start, end in stretches
        if end > start
    ]
    if named:
        more = len(named) - _NAMED_STRETCHES
        rest = f", and {units.counted(more, 'more time')}" if more > 0 else ""
        ranks = {trace.locations[at].rank for at, own in off.items() if own}
        who = f"on {name_workers(ranks)} " if trace.locations[-1].rank else ""
        yield (
            f"In {trace.path}, measurement was switched off {who}"
            f"{', '.join(named[:_NAMED_STRETCHES])}{rest}. That time is left out."
        )
