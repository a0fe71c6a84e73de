"""Times, fractions and sizes as people type them, for options and Python functions alike."""

import re
from collections.abc import Mapping
from typing import overload

from cubetools.errors import InputError

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(\S*)\s*")


class Quantity:
    """Reads a number, or text with a decimal point or comma and perhaps a unit. None stays None."""

    def __init__(self, name: str, example: str, per_one: Mapping[str, float]) -> None:
        self.name, self._example, self._per_one = name, example, {"": 1.0, **per_one}

    @overload
    def __call__(self, value: float | str) -> float: ...
    @overload
    def __call__(self, value: None) -> None: ...
    def __call__(self, value: float | str | None) -> float | None:
        if value is None or isinstance(value, float):
            return value
        match = _QUANTITY.fullmatch(str(value).lower())
        if not match or match[2] not in self._per_one:
            raise InputError(f"{value!r} is not like {self._example}.")
        return float(match[1].replace(",", ".")) / self._per_one[match[2]]


as_fraction = Quantity("fraction", "0.05 or 5%", {"%": 100})
# A bare letter is a power of 1,024, as for Score-P.
as_bytes = Quantity(
    "size",
    "500MB, 2GiB or 2G",
    {"b": 1}
    | {
        letter + ending: base**-power
        for power, letter in enumerate("kmgt", 1)
        for ending, base in (("b", 1000), ("ib", 1024), ("", 1024))
    },
)
as_seconds = Quantity(
    "seconds",
    "0.85e-6 or 0.85us",
    {"s": 1, "ms": 1e3, "us": 1e6, "µs": 1e6, "μs": 1e6, "ns": 1e9},
)
