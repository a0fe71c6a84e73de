"""Where each of a figure's values was drawn, so that a page can give the one under the pointer."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cubetools.arrays import Floats
from cubetools.results.description import Figure, Values
from cubetools.results.renderers.figures.bars import BAR_STYLES
from cubetools.results.renderers.figures.panel import scales_of


def drawn_values(axes: Axes, figure: Figure) -> dict[str, Any]:
    """Places are fractions of the picture, from its lower left corner."""
    x, y = scales_of(figure)
    to_picture = axes.transData + axes.figure.transFigure.inverted()

    def places(values: Floats, side: int) -> Floats:
        points = np.ones((len(values), 2))
        points[:, side] = values
        return np.asarray(to_picture.transform(points)[:, side])

    def numbers(values: "Values | None") -> Floats | None:
        return None if values is None else np.array(values, float).ravel()

    series = []
    for each in figure.series:
        across, up = x.positions(each.x), y.positions(each.y)
        drawn = {"values": [across, up], "places": [places(across, 0), places(up, 1)]}
        spread = {"low": numbers(each.low), "high": numbers(each.high)}
        shade = {"shade": numbers(each.shade), "shade_unit": each.shade_unit.value}
        series.append({"label": each.label, **drawn, **spread, **shade})
    return {
        "axes": [
            {"label": each.axis.label, "unit": each.axis.unit.value, "names": [*each.categories]}
            for each in (x, y)
        ],
        "along": int(y.is_text),
        "has_bars": any(each.style in BAR_STYLES for each in figure.series),
        "series": series,
    }
