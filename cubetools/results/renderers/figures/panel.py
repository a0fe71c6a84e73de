"""Draws one figure's series, marks and legend on a pair of axes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import ScaledTranslation

from cubetools.results.description import Figure, Mark, Series
from cubetools.results.renderers.figures import style
from cubetools.results.renderers.figures.bars import BAR_STYLES, draw_bars
from cubetools.results.renderers.figures.scales import MOST_CATEGORIES, Scale, fit_side_by_side
from cubetools.units import Unit

_LONG_SIGNAL = 300
_MOST_MARKERS = 2_000
"""More than these become a bitmap inside the picture, which keeps the file small."""
_MOST_LEGEND_ENTRIES = 14
_LEGEND_CHARACTERS_PER_INCH = 13
_LEGEND_HANDLE_CHARACTERS = 7


def readable(figure: Figure) -> Figure:
    """Turns the figure on its side if the names along its foot would not fit."""
    if figure.x.unit is not Unit.TEXT or figure.y.unit is Unit.TEXT:
        return figure
    if fit_side_by_side({str(name) for series in figure.series for name in series.x}):
        return figure
    return replace(
        figure,
        x=figure.y,
        y=figure.x,
        series=[replace(series, x=series.y, y=series.x) for series in figure.series],
        marks=[replace(mark, axis="x" if mark.axis == "y" else "y") for mark in figure.marks],
    )


def is_wide(figure: Figure) -> bool:
    return any(len(each.x) > _LONG_SIGNAL and each.style == "line" for each in figure.series)


def panel_inches(figure: Figure) -> tuple[float, float]:
    height = 2.6 if is_wide(figure) else 3.1
    if figure.y.unit is Unit.TEXT:
        names = {name for series in figure.series for name in series.y}
        side_by_side = max(1, sum(series.style == "bars" for series in figure.series))
        rows = min(len(names) * (1 + side_by_side) / 2, MOST_CATEGORIES)
        height = 0.8 + max(0.26 * rows, 1.3)
    labels = _legend_labels(figure)
    return _width(figure), height + 0.2 * math.ceil(len(labels) / _legend_columns(figure))


def _width(figure: Figure) -> float:
    return 11.0 if is_wide(figure) else 5.4


def scales_of(figure: Figure) -> tuple[Scale, Scale]:
    measured = [series for series in figure.series if series.style != "reference"]
    x = Scale(figure.x, [each.x for each in figure.series], [each.x for each in measured])
    y = Scale(figure.y, [each.y for each in figure.series], [each.y for each in measured])
    return x, y


def draw_panel(axes: Axes, figure: Figure) -> None:
    measured = [series for series in figure.series if series.style != "reference"]
    x, y = scales_of(figure)
    axes.set(xscale="log" if x.is_log else "linear", yscale="log" if y.is_log else "linear")
    numbers = {label: at for at, label in enumerate(dict.fromkeys(s.label for s in measured))}
    handles: dict[str, Any] = draw_bars(axes, measured, numbers, x, y)
    for series in measured:
        if series.shade is not None:
            _draw_matrix(axes, series)
        elif series.style not in BAR_STYLES:
            handles[series.label] = _draw_curve(axes, series, numbers[series.label], x, y)
    references = [series for series in figure.series if series.style == "reference"]
    dashes = cycle(style.DASHES)
    for series, dash in zip(references, dashes, strict=False):
        # A law that is named after a series takes its colour.
        owners = [at for label, at in numbers.items() if label and label in series.label]
        colour = style.COLOURS[owners[-1] % len(style.COLOURS)] if owners else style.GREY
        line = x.positions(series.x), y.positions(series.y)
        (handles[series.label],) = axes.plot(*line, color=colour, ls=dash, lw=1.2, zorder=1.9)
    handles |= _draw_marks(axes, figure.marks, len(references))
    if x.is_text:
        axes.set_xlim(-0.6, len(x.categories) - 0.4)
    if y.is_text:
        axes.set_ylim(len(y.categories) - 0.4, -0.6)
    if is_wide(figure):
        axes.margins(x=0)
    x.finish(axes.xaxis, is_x=True)
    y.finish(axes.yaxis, is_x=False)
    _add_legend(axes, figure, handles)


def _draw_matrix(axes: Axes, series: Series) -> None:
    cells = np.ma.masked_equal(np.asarray(series.shade), 0)
    mesh = axes.pcolormesh(series.x, series.y, cells, cmap="viridis_r", vmin=0, rasterized=True)
    axes.figure.colorbar(mesh, format=FuncFormatter(lambda value, _: series.shade_unit.show(value)))
    axes.grid(False)


def _draw_curve(axes: Axes, series: Series, number: int, x: Scale, y: Scale) -> Line2D:
    across, up = x.positions(series.x), y.positions(series.y)
    colour = style.COLOURS[number % len(style.COLOURS)]
    is_plain, is_long = series.style == "line", len(across) > _LONG_SIGNAL
    dash = style.LINES[(number if is_plain else number // len(style.COLOURS)) % len(style.LINES)]
    has_markers = not is_plain or len(across) == 1
    (line,) = axes.plot(
        across,
        up,
        color=colour,
        linestyle="none" if series.style == "points" else "-" if is_long else dash,
        marker=style.MARKERS[number % len(style.MARKERS)] if has_markers else "",
        rasterized=has_markers and len(across) > _MOST_MARKERS,
    )
    if is_long:
        line.set(linewidth=0.8, markersize=2)
    elif number:
        # Hollow and larger, so that a series that lies on top of another hides nothing.
        line.set(markerfacecolor="none", markersize=6.5, markeredgewidth=1.2, linewidth=1.3)
    if series.low is not None and series.high is not None:
        along, scale = (up, x) if y.is_text else (across, y)
        spans = along, scale.positions(series.low), scale.positions(series.high)
        is_dense = len(along) > _MOST_MARKERS
        if is_plain and not y.is_text:
            axes.fill_between(*spans, color=colour, alpha=0.2, lw=0, rasterized=is_dense)
        else:
            whiskers = axes.hlines if y.is_text else axes.vlines
            whiskers(*spans, color=colour, lw=1, rasterized=is_dense)
    return line


def _draw_marks(axes: Axes, marks: Sequence[Mark], dashes_used: int) -> dict[str, Any]:
    """Marks of one label look alike, and share an entry in the legend."""
    handles: dict[str, Any] = {}
    known = [mark for mark in marks if np.isfinite([mark.at, mark.until or 0]).all()]
    ranges = list(dict.fromkeys(mark.label for mark in known if mark.until is not None))
    lines = list(dict.fromkeys(mark.label for mark in known if mark.until is None))
    for mark in known:
        if mark.until is None:
            dash = style.DASHES[(dashes_used + lines.index(mark.label)) % len(style.DASHES)]
            line = axes.axvline if mark.axis == "x" else axes.axhline
            handles[mark.label] = line(mark.at, color=style.INK, ls=dash, lw=1, zorder=2.5)
        else:
            number = ranges.index(mark.label)
            shade = style.SHADES[number % len(style.SHADES)]
            handles[mark.label] = (axes.axvspan if mark.axis == "x" else axes.axhspan)(
                mark.at,
                mark.until,
                facecolor=to_rgba(shade, 0.2),
                edgecolor=to_rgba(shade, 0.8),
                hatch=style.HATCHES[number % len(style.HATCHES)][:3],
                lw=0.6,
                zorder=0.8,
            )
    return handles


def _legend_labels(figure: Figure) -> list[str]:
    """A lone series needs no entry: the title and the axes name it."""
    series = [each.label for each in figure.series]
    marks = [mark.label for mark in figure.marks]
    labels = list(dict.fromkeys(filter(None, (series if len(series) > 1 else []) + marks)))
    return labels if len(labels) <= _MOST_LEGEND_ENTRIES else labels[: _MOST_LEGEND_ENTRIES + 1]


def _legend_columns(figure: Figure) -> int:
    lengths = list(map(len, style.label_texts(_legend_labels(figure))))
    widths = np.array(lengths, int) + _LEGEND_HANDLE_CHARACTERS
    room = _width(figure) * _LEGEND_CHARACTERS_PER_INCH - 16 * (figure.y.unit is Unit.TEXT)
    for rows in range(1, len(widths)):
        columns = np.array_split(widths, math.ceil(len(widths) / rows))
        if sum(column.max() for column in columns) <= room:
            return len(columns)
    return 1


def _add_legend(axes: Axes, figure: Figure, handles: dict[str, Any]) -> None:
    labels = [label for label in _legend_labels(figure) if label in handles]
    if not labels:
        return
    entries = list(zip((handles[each] for each in labels), style.label_texts(labels), strict=True))
    if len(labels) > _MOST_LEGEND_ENTRIES:
        entries[-1] = Line2D([], [], ls="none"), f"and {len(handles) - len(labels) + 1} more"
    # The legend goes below the ticks and the axis's label, however tall they are.
    below = axes.xaxis.get_tightbbox()
    picture = axes.figure
    drop = (axes.bbox.y0 - below.y0) / picture.dpi if below else 0
    legend = axes.legend(
        [handle for handle, _ in entries],
        ["label"] * len(entries),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=axes.transAxes + ScaledTranslation(0, -drop, picture.dpi_scale_trans),
        ncols=_legend_columns(figure),
        borderaxespad=0.2,
    )
    # Set afterwards, since a legend skips a label that starts with an underscore.
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)
