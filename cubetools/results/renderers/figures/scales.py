"""Turns an axis's values into positions, and gives it ticks and a label with their unit."""

import math
import textwrap
from collections.abc import Callable, Collection, Sequence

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
_LARGE = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
_FEW_TICKS = 9
_FOOT_CHARACTERS = 56
MOST_CATEGORIES = 30


def fit_side_by_side(names: Collection[str]) -> bool:
    """Whether each name fits below its place, on two lines at most."""
    room = _FOOT_CHARACTERS // max(len(names), 1) - 1
    return all(
        len(name) <= 2 * room and all(len(word) <= room for word in name.split()) for name in names
    )


class Scale:
    def __init__(
        self, axis: Axis, all_values: Sequence[Values], measured: Sequence[Values]
    ) -> None:
        self.axis = axis
        self.is_text = axis.unit is Unit.TEXT
        names = (str(name) for values in all_values for name in values) if self.is_text else ()
        self.categories = {name: at for at, name in enumerate(dict.fromkeys(names))}
        self.is_log = False
        known = np.concatenate([[], *map(self.positions, all_values)])
        self.is_log = axis.log and not self.is_text and bool((known > 0).any())
        seen = np.concatenate([[], *map(self.positions, measured)])
        self._seen = np.unique(seen[~np.isnan(seen)])

    def positions(self, values: Values) -> Floats:
        """NaN for what cannot be drawn."""
        if self.is_text:
            return np.array([self.categories[str(name)] for name in values], float)
        numbers = np.array(values, float)
        numbers[~np.isfinite(numbers) | (self.is_log & (numbers <= 0))] = np.nan
        return numbers

    def finish(self, drawn: matplotlib.axis.Axis, is_x: bool) -> None:
        (label,) = label_texts([self.axis.label], 90)
        label = label[:1].upper() + label[1:]
        if self.is_text:
            self._name_categories(drawn, is_x)
        elif self.axis.unit in _PREFIXED and not self.is_log:
            largest = float(np.abs(drawn.get_view_interval()).max())
            factor, symbol = _prefix(largest / 2, self.axis.unit)
            drawn.set_major_formatter(lambda value, _: _plain(value / factor))
            if is_x and largest / factor >= 1e4:
                drawn.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
            label = f"{label} ({symbol})"
        else:
            show = _tick_text(self.axis.unit, self.is_log)
            drawn.set_major_formatter(lambda value, _: show(value))
            self._place_ticks(drawn)
        drawn.set_label_text(textwrap.fill(label, 70 if is_x else 36))
        drawn.grid(not self.is_text)

    def _place_ticks(self, drawn: matplotlib.axis.Axis) -> None:
        is_whole = self.axis.unit in (Unit.INDEX, Unit.COUNT)
        if not self.is_log:
            steps = [1, 2, 5, 10]
            drawn.set_major_locator(
                ticker.MaxNLocator("auto", steps=steps, integer=is_whole, min_n_ticks=1)
            )
            return
        drawn.set_minor_locator(ticker.NullLocator())
        low, high = drawn.get_view_interval()
        gaps = np.diff(np.log(self._seen)) / math.log(high / low)
        is_few = 1 < len(self._seen) <= _FEW_TICKS and (gaps > 0.06).all() and high < 1e6
        if is_whole and is_few and (self._seen % 1 == 0).all():
            drawn.set_major_locator(ticker.FixedLocator(self._seen.tolist()))
            drawn.set_major_formatter(lambda value, _: _plain(value))
        elif high / low < 4:
            drawn.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
        elif high / low < 300:
            drawn.set_major_locator(ticker.LogLocator(subs=(1, 2, 5), numticks=12))

    def _name_categories(self, drawn: matplotlib.axis.Axis, is_x: bool) -> None:
        step = math.ceil(len(self.categories) / MOST_CATEGORIES) or 1
        names = list(self.categories)[::step]
        places = range(0, len(self.categories), step)
        is_roomy = is_x or len(names) <= 4
        line = _FOOT_CHARACTERS // max(len(names), 1) if is_x else 20 if is_roomy else 34
        texts = label_texts(names, 3 * line if is_roomy else line)
        drawn.set_ticks(places, [textwrap.fill(text, max(line, 1)) for text in texts])
        drawn.set_tick_params(length=0)


def _prefix(value: float, unit: Unit) -> tuple[float, str]:
    fitting = (each for each in _PREFIXED[unit] if abs(value) >= 0.9995 * each[0])
    return next(fitting, _PREFIXED[unit][-1])


def _plain(value: float) -> str:
    return f"{round(value, 12) + 0.0:,.7g}".replace("-", "−")


def _tick_text(unit: Unit, is_log: bool) -> Callable[[float], str]:
    def prefixed(value: float) -> str:
        factor, symbol = _prefix(value, unit)
        return f"{_plain(value / factor)} {symbol}"

    def short(value: float) -> str:
        if is_log and 0 < value < 1e-4:
            return f"{value:.3g}"
        large = (each for each in _LARGE if abs(value) >= max(0.9995 * each[0], 9_995))
        factor, symbol = next(large, (1.0, ""))
        return _plain(value / factor) + symbol

    special: dict[Unit, Callable[[float], str]] = {
        Unit.FRACTION: lambda value: f"{short(100 * value)} %",
        Unit.RATIO: lambda value: f"{short(value)}×",
        Unit.INDEX: _plain,
    }
    return prefixed if unit in _PREFIXED else special.get(unit, short)
