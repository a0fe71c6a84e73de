"""Draws one figure's series, marks and legend."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from cubetools.results.description import Figure, Mark, Series
from cubetools.results.renderers.figures import style
from cubetools.results.renderers.figures.scales import MOST_NAMES, Scale, fit_side_by_side
from cubetools.results.renderers.figures.style import nth
from cubetools.units import Unit

_LONG_SIGNAL = 300
_MOST_MARKERS = 2_000
"""More than these become a bitmap inside the picture, which keeps the file small."""
_BAR_FILL = 0.76
_MOST_LEGEND_ENTRIES = 14
_LEGEND_CHARACTERS_PER_INCH = 14
_LEGEND_HANDLE_CHARACTERS = 7


class Panel:
    """A figure whose values have become positions, and its size in inches."""

    def __init__(self, figure: Figure) -> None:
        figure = _readable(figure)
        self.title = figure.title
        self.x = x = Scale(figure.x, [each.x for each in figure.series])
        self.y = y = Scale(figure.y, [each.y for each in figure.series])
        self.series = [replace(s, x=x.positions(s.x), y=y.positions(s.y)) for s in figure.series]
        self.marks = [each for each in figure.marks if np.isfinite(each.at + (each.until or 0))]
        self.measured = [each for each in self.series if each.style != "reference"]
        self.bars = [each for each in self.series if each.style.endswith("bars")]
        self.lanes = [each.label for each in self.bars if each.style == "bars"] or [""]
        self.is_wide = any(len(s.x) > _LONG_SIGNAL and s.style == "line" for s in self.series)
        self.width, self.height = (11.0, 2.6) if self.is_wide else (5.4, 3.1)
        if y.is_text:
            rows = min(len(y.names) * (1 + len(self.lanes)) / 2, MOST_NAMES)
            self.height = 0.8 + max(0.26 * rows, 1.3)

        # A lone series needs no entry in the legend: the title and the axes name it.
        named: list[Series | Mark] = [*(self.series if len(self.series) > 1 else ()), *self.marks]
        self.labels = list(dict.fromkeys(each.label for each in named if each.label))
        self.legend = style.label_texts(self.labels[: _MOST_LEGEND_ENTRIES + 1])
        entry = max(map(len, self.legend), default=0) + _LEGEND_HANDLE_CHARACTERS
        self.legend_columns = max(int(self.width * _LEGEND_CHARACTERS_PER_INCH / entry), 1)
        self.height += 0.2 * math.ceil(len(self.legend) / self.legend_columns)

    def draw(self, area: SubFigure) -> Axes:
        x, y = self.x, self.y
        axes = area.add_subplot()
        axes.set(xscale="log" if x.is_log else "linear", yscale="log" if y.is_log else "linear")
        handles: dict[str, Any] = {}
        for number, series in enumerate(self.measured):
            if series.shade is not None:
                _draw_matrix(axes, series)
            elif series.style.endswith("bars"):
                handles[series.label] = self._draw_bars(axes, series, number)
            else:
                handles[series.label] = _draw_curve(axes, series, number)
        handles |= self._draw_guides(axes)
        if x.is_text:
            axes.set_xlim(-0.6, len(x.names) - 0.4)
        if y.is_text:
            axes.set_ylim(len(y.names) - 0.4, -0.6)
        if self.is_wide:
            axes.margins(x=0)
        x.finish(axes.xaxis, [each.x for each in self.measured])
        y.finish(axes.yaxis, [each.y for each in self.measured])
        shown, texts = [handles[each] for each in self.labels], self.legend
        if len(texts) > _MOST_LEGEND_ENTRIES:
            texts = [*texts[:-1], f"and {len(shown) - _MOST_LEGEND_ENTRIES} more"]
            shown[_MOST_LEGEND_ENTRIES:] = [Line2D([], [], ls="none")]
        if shown:
            area.legend(shown, texts, loc="outside lower center", ncols=self.legend_columns)
        return axes

    def _draw_bars(self, axes: Axes, series: Series, number: int) -> Any:
        """Side by side or stacked. They lie flat where the vertical axis holds the names."""
        lies = self.y.is_text
        places, sizes = np.array((series.y, series.x) if lies else (series.x, series.y))
        width, starts = _BAR_FILL / len(self.lanes), np.zeros(len(sizes))
        if series.style == "bars":
            places += width * (self.lanes.index(series.label) + 0.5) - _BAR_FILL / 2
        else:
            for below in (np.array(each.x if lies else each.y) for each in self.bars[:number]):
                starts += np.where(below * sizes > 0, below, 0)
        if series.low is not None and series.high is not None:
            whiskers = axes.hlines if lies else axes.vlines
            whiskers(places, series.low, series.high, color=style.INK, lw=1.2)
        colour, hatch = nth(style.COLOURS, number), nth(style.HATCHES, number)
        draw = axes.barh if lies else axes.bar
        return draw(places, sizes, width, starts, color=colour, hatch=hatch, ec="white", lw=0)

    def _draw_guides(self, axes: Axes) -> dict[str, Any]:
        """The references and the marks. Those of one label look alike."""
        handles: dict[str, Any] = {}
        references = [each for each in self.series if each.style == "reference"]
        lines = [each for each in self.marks if each.until is None]
        dashed = list(dict.fromkeys([*(s.label for s in references), *(m.label for m in lines)]))
        shaded = list(dict.fromkeys(mark.label for mark in self.marks if mark.until is not None))
        for series in references:
            dash = nth(style.DASHES, dashed.index(series.label))
            (curve,) = axes.plot(series.x, series.y, color=style.GREY, ls=dash, lw=1.2, zorder=1.9)
            handles[series.label] = curve
        for mark in self.marks:
            if mark.until is None:
                dash = nth(style.DASHES, dashed.index(mark.label))
                line = axes.axvline if mark.axis == "x" else axes.axhline
                handles[mark.label] = line(mark.at, color=style.INK, ls=dash, lw=1, zorder=2.5)
            else:
                number = shaded.index(mark.label)
                shade, hatch = nth(style.SHADES, number), nth(style.HATCHES, number)[:3]
                span = axes.axvspan if mark.axis == "x" else axes.axhspan
                handles[mark.label] = area = span(mark.at, mark.until, lw=0.6, zorder=0.8)
                area.set(facecolor=(shade, 0.2), edgecolor=(shade, 0.8), hatch=hatch)
        return handles


def _readable(figure: Figure) -> Figure:
    """Turns the figure on its side if the names along its foot would not fit."""
    if figure.x.unit is not Unit.TEXT or fit_side_by_side([each.x for each in figure.series]):
        return figure
    series = [replace(each, x=each.y, y=each.x) for each in figure.series]
    marks = [replace(each, axis="x" if each.axis == "y" else "y") for each in figure.marks]
    return replace(figure, x=figure.y, y=figure.x, series=series, marks=marks)


def _draw_matrix(axes: Axes, series: Series) -> None:
    cells = np.ma.masked_equal(np.asarray(series.shade), 0)
    mesh = axes.pcolormesh(series.x, series.y, cells, cmap="viridis_r", vmin=0, rasterized=True)
    axes.figure.colorbar(mesh, format=FuncFormatter(lambda value, _: series.shade_unit.show(value)))


def _draw_curve(axes: Axes, series: Series, number: int) -> Line2D:
    colour, is_plain = nth(style.COLOURS, number), series.style == "line"
    is_dense = len(series.x) > _MOST_MARKERS
    # Where markers tell series apart, the dashes change only when the colours run out.
    dash = nth(style.LINES, number if is_plain else number // len(style.COLOURS))
    (line,) = axes.plot(series.x, series.y, color=colour)
    line.set(linestyle="none" if series.style == "points" else dash)
    if not is_plain or len(series.x) == 1:
        line.set(marker=nth(style.MARKERS, number), rasterized=is_dense)
    if len(series.x) > _LONG_SIGNAL:
        line.set(linewidth=0.8, markersize=2)
    elif number:
        # Hollow and larger, so that a series that lies on top of another hides nothing.
        line.set(markerfacecolor="none", markersize=6.5, markeredgewidth=1.2, linewidth=1.3)
    if series.low is not None and series.high is not None:
        band = series.x, series.low, series.high
        axes.fill_between(*band, color=colour, alpha=0.2, lw=0, rasterized=is_dense)
    return line
