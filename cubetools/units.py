"""Numbers as people read them: three significant digits and a fitting unit."""

import math
from enum import Enum
from typing import Any

UNKNOWN = "-"


def number(value: float) -> str:
    if value and not 1e-3 <= abs(value) < 1e12:
        return f"{value:.2e}"
    rounded = abs(float(f"{value:.3g}"))
    decimals = max(0, 2 - math.floor(math.log10(rounded))) if rounded else 0
    return f"{value + 0.0:,.{decimals}f}"


def seconds(value: float) -> str:
    for scale, unit in ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs")):
        if abs(value) >= 0.9995 * scale:
            return f"{number(value / scale)} {unit}"
    return f"{number(value / 1e-9)} ns" if abs(value) >= 1e-12 else "0 s"


def count(value: float) -> str:
    return f"{round(value):,}"


def percent(fraction: float) -> str:
    if 0 < fraction < 0.0005:
        return "<0.1 %"
    decimals = 1 if 0 < abs(fraction) < 0.0995 else 0
    return f"{round(100 * fraction, decimals) + 0.0:,.{decimals}f} %"


def ratio(value: float) -> str:
    return f"{number(value)}×"


def size(byte_count: float) -> str:
    for scale, unit in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if abs(byte_count) >= 0.9995 * scale:
            return f"{number(byte_count / scale)} {unit}"
    return f"{count(byte_count)} B"


def bandwidth(bytes_per_s: float) -> str:
    return f"{size(bytes_per_s)}/s"


def frequency(hertz: float) -> str:
    return f"{number(hertz / 1e9)} GHz"


def counted(how_many: float, noun: str, plural: str = "") -> str:
    """`1 thread`, `2,048 threads`."""
    return f"{count(how_many)} {noun if round(how_many) == 1 else plural or noun + 's'}"


class Unit(Enum):
    """What a column or an axis holds. Values are stored in seconds, bytes and fractions."""

    TEXT = "text"
    INDEX = "index"
    COUNT = "count"
    NUMBER = "number"
    SECONDS = "seconds"
    FRACTION = "fraction"
    RATIO = "ratio"
    BYTES = "bytes"
    BANDWIDTH = "bytes per second"
    HERTZ = "hertz"

    def show(self, value: Any) -> str:
        if value is None or (isinstance(value, float) and not math.isfinite(value)):
            return UNKNOWN
        if self is Unit.TEXT or isinstance(value, str):
            return str(value)
        return _FORMATS[self](value)


def _index(value: float) -> str:
    return str(round(value))


_FORMATS = {
    Unit.INDEX: _index,
    Unit.COUNT: count,
    Unit.NUMBER: number,
    Unit.SECONDS: seconds,
    Unit.FRACTION: percent,
    Unit.RATIO: ratio,
    Unit.BYTES: size,
    Unit.BANDWIDTH: bandwidth,
    Unit.HERTZ: frequency,
}
