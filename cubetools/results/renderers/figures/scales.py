"""Turns an axis's values into positions, and gives it ticks and a label with their unit."""

import math
import textwrap
from collections.abc import Sequence

import matplotlib.axis
import numpy as np
from matplotlib import ticker

from cubetools.arrays import Floats
from cubetools.results.description import Axis, Values
from cubetools.results.renderers.figures.style import label_texts
from cubetools.units import Unit

_PREFIXED = {
    Unit.SECONDS: ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    Unit.BYTES: ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")),
}
_ROUND_STEPS = (1, 2, 5, 10)
_FEW_TICKS = 9
_FOOT_CHARACTERS = 56
MOST_NAMES = 30


def fit_side_by_side(all_values: Sequence[Values]) -> bool:
    """Whether each name fits below its place, on two lines at most."""
    names = {str(name) for values in all_values for name in values}
    room = _FOOT_CHARACTERS // max(len(names), 1) - 1
    words = (word for name in names for word in name.split())
    return all(len(word) <= room for word in words) and all(len(each) <= 2 * room for each in names)


class Scale:
    def __init__(self, axis: Axis, all_values: Sequence[Values]) -> None:
        self.label, self.unit, self.is_text = axis.label, axis.unit, axis.unit is Unit.TEXT
        names = (str(name) for values in all_values for name in values) if self.is_text else ()
        self.names = {name: at for at, name in enumerate(dict.fromkeys(names))}
        self.about = {"label": axis.label, "unit": axis.unit.value, "names": list(self.names)}
        self.is_log = False
        if axis.log and not self.is_text:
            self.is_log = any((self.positions(values) > 0).any() for values in all_values)

    def positions(self, values: Values) -> Floats:
        """NaN for what cannot be drawn."""
        if self.is_text:
            return np.array([self.names[str(name)] for name in values], float)
        numbers = np.array(values, float)
        numbers[~np.isfinite(numbers) | (self.is_log & (numbers <= 0))] = np.nan
        return numbers

    def finish(self, drawn: matplotlib.axis.Axis, measured: Sequence[Values]) -> None:
        """Sets the ticks and the label, once the data have set the limits."""
        is_x, (label,) = isinstance(drawn, matplotlib.axis.XAxis), label_texts([self.label], 90)
        if self.is_text:
            self._name_places(drawn, is_x)
        else:
            drawn.set_major_locator(self._locator(drawn, np.concatenate([[], *measured])))
            drawn.set_minor_locator(ticker.NullLocator())
            drawn.set_major_formatter(lambda value, _: _tick_text(value, self.unit))
        if self.unit in _PREFIXED and not self.is_log:
            factor, symbol = _prefix(np.abs(drawn.get_view_interval()).max() / 2, self.unit)
            drawn.set_major_formatter(lambda value, _: _tick_text(value / factor))
            label = f"{label} ({symbol})"
        drawn.set_label_text(textwrap.fill(label[:1].upper() + label[1:], 70 if is_x else 36))
        drawn.grid(not self.is_text)

    def _locator(self, drawn: matplotlib.axis.Axis, measured: Floats) -> ticker.Locator:
        is_whole, (low, high) = self.unit in (Unit.INDEX, Unit.COUNT), drawn.get_view_interval()
        if self.is_log and is_whole and high < 1e6:
            # A few numbers of workers, say, are their own ticks unless they crowd.
            seen = np.unique(measured[~np.isnan(measured)])
            gaps = np.diff(np.log(seen)) / math.log(high / low)
            if 1 < len(seen) <= _FEW_TICKS and (gaps > 0.06).all() and (seen % 1 == 0).all():
                return ticker.FixedLocator(seen.tolist())
        if self.is_log and high / low >= 4:
            return ticker.LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,))
        return ticker.MaxNLocator("auto", steps=_ROUND_STEPS, integer=is_whole, min_n_ticks=1)

    def _name_places(self, drawn: matplotlib.axis.Axis, is_x: bool) -> None:
        step = math.ceil(len(self.names) / MOST_NAMES) or 1
        names = list(self.names)[::step]
        is_roomy = is_x or len(names) <= 4
        line = _FOOT_CHARACTERS // max(len(names), 1) if is_x else 20 if is_roomy else 34
        texts = label_texts(names, 3 * line if is_roomy else line)
        drawn.set_ticks(range(0, len(self.names), step), [textwrap.fill(t, line) for t in texts])
        drawn.set_tick_params(length=0)


def _prefix(value: float, unit: Unit) -> tuple[float, str]:
    fitting = (each for each in _PREFIXED[unit] if abs(value) >= 0.9995 * each[0])
    return next(fitting, _PREFIXED[unit][-1])


def _tick_text(value: float, unit: Unit = Unit.NUMBER) -> str:
    factor, symbol = {Unit.FRACTION: (0.01, " %"), Unit.RATIO: (1, "×")}.get(unit, (1, ""))
    if unit in _PREFIXED:
        factor, name = _prefix(value, unit)
        symbol = f" {name}"
    if abs(value / factor) >= 1e4 and unit is not Unit.INDEX:
        return ticker.EngFormatter(sep="")(value / factor) + symbol
    return ticker.Formatter.fix_minus(f"{value / factor + 0.0:,.7g}") + symbol
