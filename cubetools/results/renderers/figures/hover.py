"""Where each of a figure's values was drawn, so that a page can give the one under the pointer."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cubetools.arrays import Floats, Ints
from cubetools.results.renderers.figures.panel import Panel

_STRETCHES = 1000


def drawn_values(axes: Axes, panel: Panel) -> dict[str, Any]:
    """Places are fractions of the picture, from its lower left corner."""
    to_picture = axes.transData + axes.figure.transFigure.inverted()
    series = []
    for each in panel.series:
        # A matrix has as many edges across as down.
        points = np.column_stack([each.x, each.y])
        measured = points[:, 0 if panel.y.is_text else 1]
        kept = _extremes(measured) if each.shade is None else slice(None)
        band = [np.array(end, float)[kept] for end in (each.low, each.high) if end is not None]
        drawn: dict[str, Any] = {"label": each.label, "band": band, "values": list(points[kept].T)}
        drawn["places"] = list(to_picture.transform(points[kept]).T)
        if each.shade is not None:
            drawn |= {"shade": np.ravel(each.shade), "shade_unit": each.shade_unit.value}
        series.append(drawn)
    return {
        "axes": [panel.x.about, panel.y.about],
        "along": int(panel.y.is_text),
        "has_bars": bool(panel.bars),
        "is_wide": panel.is_wide,
        "series": series,
    }


def _extremes(values: Floats) -> Ints:
    """Of more points than a pointer can tell apart, the least and the largest of each stretch."""
    length = max(len(values) // _STRETCHES, 1)
    order = np.lexsort((values, np.arange(len(values)) // length))
    return np.union1d(order[::length], np.append(order[length - 1 :: length], order[-1:]))
