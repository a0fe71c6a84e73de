"""The aligned call trees, for the page."""

import numpy as np

from cubetools.analysis.diff.nodes import Nodes
from cubetools.analysis.tree.explorer import Measure, tree_data
from cubetools.analysis.tree.sums import outermost
from cubetools.arrays import Floats, Mask
from cubetools.results.description import Explorer

_SIDES = {"delta": "change", "base": "base", "other": "other"}


def diff_explorer(nodes: Nodes, room: int) -> Explorer:
    tree, metric = nodes.tree, nodes.metric
    is_counted = ~np.isnan(nodes.exclusive.delta)
    # A stub's time stands again in its task tree, unless that is unknown.
    is_counted &= ~tree.is_stub | (nodes.exclusive.base != 0) | (nodes.exclusive.other != 0)
    is_outermost = outermost(tree, tree.region, is_counted)

    def by_function(values: Floats, among: Mask) -> Floats:
        sums = np.bincount(tree.region[among], values[among], len(tree.regions))
        return np.where(metric.adds_up, sums, np.nan)

    measures = []
    for side, name in _SIDES.items():
        inclusive, exclusive = getattr(nodes.inclusive, side), getattr(nodes.exclusive, side)
        flat = by_function(inclusive, is_outermost), by_function(exclusive, is_counted)
        about = {
            "name": name,
            "title": f"{metric.name}: {name}",
            "total": getattr(nodes.total, side),
        }
        about |= {"unit": nodes.unit.value, "adds_up": metric.adds_up, "is_change": side == "delta"}
        measures.append(Measure(about, inclusive, exclusive, *flat))
    kept, data = tree_data(tree, nodes.category, measures, int(nodes.ranking[0]), room)
    data |= {"metric": "change", "is_noise": nodes.inclusive.is_noise[kept]}
    return Explorer("profile", f"Both call trees, by the change in {metric.name}", data, ("tree",))
