"""Bars, side by side or stacked. They lie flat where the vertical axis holds the names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from cubetools.arrays import Floats
from cubetools.results.description import Series
from cubetools.results.renderers.figures import style
from cubetools.results.renderers.figures.scales import Scale

BAR_STYLES = ("bars", "stacked bars")
_FILL = 0.76
_MOST_BARS = 100
"""More than these are drawn as one area."""


def draw_bars(
    axes: Axes, all_series: Sequence[Series], numbers: Mapping[str, int], x: Scale, y: Scale
) -> dict[str, Any]:
    """Returns each label's entry for the legend."""
    bars = [series for series in all_series if series.style in BAR_STYLES and len(series.x)]
    if not bars:
        return {}
    lies = y.is_text
    along, extent = (y, x) if lies else (x, y)
    places = [along.positions(series.y if lies else series.x) for series in bars]
    slots = np.unique(np.concatenate(places))
    lanes = list(dict.fromkeys(map(_lane, bars)))
    # On a logarithmic axis, widths are ratios.
    forth, back = (np.log, np.exp) if along.is_log else (np.positive, np.positive)
    gap = np.fmin.reduce(np.diff(forth(slots)), initial=np.nan)
    width = _FILL * np.nan_to_num(gap, nan=1.0) / len(lanes)
    stacks = np.zeros((2, len(slots)))
    handles = {}
    for series, place in zip(bars, places, strict=True):
        size = extent.positions(series.x if lies else series.y)
        start = np.zeros(len(size))
        if series.style == "stacked bars":
            stack = (size < 0).astype(int), np.searchsorted(slots, place)
            start = stacks[stack]
            stacks[stack] += np.nan_to_num(size)
        left = forth(place) + width * (lanes.index(_lane(series)) - len(lanes) / 2)
        look = _look(numbers[series.label], has_hatch=len(slots) <= _MOST_BARS)
        edges = back(left), back(left + width)
        if len(slots) > _MOST_BARS:
            _draw_area(axes, lies, place, start, start + size, look)
        else:
            (axes.barh if lies else axes.bar)(
                edges[0], size, edges[1] - edges[0], start, align="edge", **look
            )
        if series.low is not None and series.high is not None:
            spans = extent.positions(series.low), extent.positions(series.high)
            whiskers = axes.hlines if lies else axes.vlines
            whiskers(back(left + width / 2), *spans, color=style.INK, lw=1.2)
        handles[series.label] = Patch(**look)
    return handles


def _lane(series: Series) -> str | None:
    return None if series.style == "stacked bars" else series.label


def _look(number: int, has_hatch: bool) -> dict[str, Any]:
    return {
        "facecolor": style.COLOURS[number % len(style.COLOURS)],
        "hatch": style.HATCHES[number % len(style.HATCHES)] if has_hatch else "",
        "edgecolor": "white",
        "linewidth": 0,
    }


def _draw_area(
    axes: Axes, lies: bool, place: Floats, start: Floats, end: Floats, look: dict[str, Any]
) -> None:
    order = np.argsort(place)
    fill = axes.fill_betweenx if lies else axes.fill_between
    area = fill(place[order], start[order], end[order], step="mid", rasterized=True, **look)
    (area.sticky_edges.x if lies else area.sticky_edges.y).append(0)
