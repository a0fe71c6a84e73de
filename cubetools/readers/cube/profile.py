"""Opens a `.cubex` file: its definitions now, and its values when they are asked for."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cubetools.model.arrays import Ints
from cubetools.model.calltree import CallTree
from cubetools.model.locations import Locations
from cubetools.model.metric import TICKS, Metric, Rows
from cubetools.model.profile import Profile
from cubetools.readers.cube.anchor import Anchor, read_anchor
from cubetools.readers.cube.archive import Archive, open_archive
from cubetools.readers.cube.normal_form import normalise
from cubetools.readers.cube.rows import MetricRows


def read_profile(path: Path) -> Profile:
    archive = open_archive(path)
    anchor = read_anchor(archive)
    tree, renumbered = normalise(anchor.tree)
    values = _Values(archive, anchor, renumbered)
    metrics = {stored.metric.name: stored.metric for stored in anchor.metrics}
    if values.holds_thread_tuples:
        metrics["time"] = _tuple_time(metrics["time"], values(metrics["time"]))
    return Profile(
        path=path,
        tree=tree,
        locations=_with_thread_counts(anchor.locations, values, metrics),
        metrics=metrics,
        rows=values,
        cnodes=len(anchor.tree),
        attributes=anchor.attributes,
    )


class _Values:
    """Opens each metric's rows once."""

    def __init__(self, archive: Archive, anchor: Anchor, renumbered: Ints) -> None:
        self._archive = archive
        self._stored = {stored.metric.name: stored for stored in anchor.metrics}
        self._width = len(anchor.locations)
        self._depth_first = renumbered
        self._by_family = renumbered[_family_order(anchor.tree)]
        self._opened: dict[str, Rows] = {}

    def __call__(self, metric: Metric) -> Rows:
        if metric.name not in self._opened:
            self._opened[metric.name] = self.open(metric.name)
        return self._opened[metric.name]

    def open(self, name: str, field: str = "sum") -> Rows:
        stored = self._stored[name]
        order = self._by_family if stored.rows_by_family else self._depth_first
        return MetricRows(self._archive, stored, order, self._width, field)

    @property
    def holds_thread_tuples(self) -> bool:
        """Whether Score-P kept only statistics over each process's threads."""
        return all(
            name in self._stored and self._stored[name].is_tuple for name in ("time", "visits")
        )


def _family_order(tree: CallTree) -> Ints:
    """Root by root: the root, then the children of each of its nodes in depth-first order."""
    return np.lexsort((tree.parent, tree.root))


def _tuple_time(time: Metric, rows: Rows) -> Metric:
    # Score-P declares these exclusive seconds, but writes inclusive times, and so far in ticks.
    is_whole = all((block == np.rint(block)).all() for _, block in rows.scan())
    unit = TICKS if is_whole else time.unit
    return replace(time, unit=unit, stored_inclusive=True, omits_workers=True)


def _with_thread_counts(
    locations: Locations, values: _Values, metrics: dict[str, Metric]
) -> Locations:
    if values.holds_thread_tuples:
        rows = values.open("visits", field="n")
    elif "num_threads" in metrics and not metrics["num_threads"].unreadable:
        rows = values(metrics["num_threads"])
    else:
        return locations
    most = np.zeros(len(locations))
    for _, block in rows.scan():
        np.maximum(most, block.max(axis=0), out=most)
    return replace(locations, threads=np.where(locations.is_cpu, most, 0).astype(np.int64))
