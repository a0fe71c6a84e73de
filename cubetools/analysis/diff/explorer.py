"""The aligned call trees, for the page."""

import numpy as np

from cubetools.analysis.diff.nodes import Nodes
from cubetools.analysis.tree.explorer import Measure, tree_data
from cubetools.analysis.tree.flat import outermost
from cubetools.arrays import Floats, Mask
from cubetools.profile.metric_unit import unit_of
from cubetools.results.explorer import Explorer

_SIDES = {"delta": "change", "base": "base", "other": "other"}


def diff_explorer(nodes: Nodes, room: int) -> Explorer:
    tree, metric = nodes.tree, nodes.metric
    is_counted = ~np.isnan(nodes.exclusive.delta)
    # A stub's time stands again in its task tree, unless that is unknown.
    is_counted &= ~tree.is_stub | (nodes.exclusive.base != 0) | (nodes.exclusive.other != 0)
    is_outermost = outermost(tree, is_counted)

    def by_function(values: Floats, among: Mask) -> Floats:
        sums = np.bincount(tree.region[among], values[among], len(tree.regions))
        return np.where(metric.adds_up, sums, np.nan)

    measures = []
    for side, name in _SIDES.items():
        inclusive, exclusive = getattr(nodes.inclusive, side), getattr(nodes.exclusive, side)
        about = {
            "name": name,
            "title": f"{metric.name}: {name}",
            "unit": unit_of(metric).value,
            "total": float(getattr(nodes.total, side)[0]),
            "is_change": side == "delta",
        }
        flat = by_function(inclusive, is_outermost), by_function(exclusive, is_counted)
        measures.append(Measure(about, metric.adds_up, inclusive, exclusive, *flat))
    kept, data = tree_data(tree, nodes.category, measures, int(nodes.ranking[0]), room)
    data |= {"metric": "change", "is_noise": nodes.inclusive.is_noise[kept]}
    return Explorer("profile", f"Both call trees, by the change in {metric.name}", data, ("tree",))
