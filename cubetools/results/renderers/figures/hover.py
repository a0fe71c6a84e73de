"""Where each of a figure's values was drawn, so that a page can give the one under the pointer."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cubetools.arrays import Floats, Ints
from cubetools.results.description import Figure
from cubetools.results.renderers.figures.bars import BAR_STYLES
from cubetools.results.renderers.figures.panel import scales_of

_STRETCHES = 1000


def drawn_values(axes: Axes, figure: Figure) -> dict[str, Any]:
    """Places are fractions of the picture, from its lower left corner."""
    x, y = scales_of(figure)
    to_picture = axes.transData + axes.figure.transFigure.inverted()

    def places(values: Floats, side: int) -> Floats:
        points = np.ones((len(values), 2))
        points[:, side] = values
        return np.asarray(to_picture.transform(points)[:, side])

    series = []
    for each in figure.series:
        values = [x.positions(each.x), y.positions(each.y)]
        kept = slice(None) if each.shade is not None else _extremes(values[not y.is_text])
        band = (np.array(end, float)[kept] for end in (each.low, each.high) if end is not None)
        drawn: dict[str, Any] = {
            "label": each.label,
            "values": [own[kept] for own in values],
            "places": [places(own[kept], side) for side, own in enumerate(values)],
            "band": list(band),
        }
        if each.shade is not None:
            drawn |= {"shade": np.ravel(each.shade), "shade_unit": each.shade_unit.value}
        series.append(drawn)
    return {
        "axes": [
            {"label": each.axis.label, "unit": each.axis.unit.value, "names": [*each.categories]}
            for each in (x, y)
        ],
        "along": int(y.is_text),
        "has_bars": any(each.style in BAR_STYLES for each in figure.series),
        "series": series,
    }


def _extremes(values: Floats) -> Ints:
    """Of more points than a pointer can tell apart, the least and the largest of each stretch."""
    length = max(len(values) // _STRETCHES, 1)
    order = np.lexsort((values, np.arange(len(values)) // length))
    return np.union1d(order[::length], np.append(order[length - 1 :: length], order[-1:]))
