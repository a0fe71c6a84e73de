"""Option types for numbers as people type them."""

import re
from collections.abc import Mapping

import click

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(\S*)\s*")


class _Quantity(click.ParamType[float]):
    """A number, with a decimal point or comma, and perhaps a unit."""

    def __init__(self, name: str, example: str, per_one: Mapping[str, float]) -> None:
        self.name, self._example, self._per_one = name, example, {"": 1.0, **per_one}

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        match = _QUANTITY.fullmatch(str(value).lower())
        if not match or match[2] not in self._per_one:
            self.fail(f"{value!r} is not like {self._example}.", param, ctx)
        return float(match[1].replace(",", ".")) / self._per_one[match[2]]


FRACTION = _Quantity("fraction", "0.05 or 5%", {"%": 100})
SECONDS = _Quantity(
    "seconds",
    "0.85e-6 or 0.85us",
    {"s": 1, "ms": 1e3, "us": 1e6, "µs": 1e6, "μs": 1e6, "ns": 1e9},
)
