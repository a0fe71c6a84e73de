"""The options that `tasks` and `cutoff` share."""

import re
from collections.abc import Callable, Mapping

import click

_QUANTITY = re.compile(r"\s*((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(\S*)\s*")


class _Quantity(click.ParamType[float]):
    """A number, with a decimal point or comma, and perhaps a unit."""

    def __init__(self, name: str, example: str, scales: Mapping[str, float]) -> None:
        self.name, self._example, self._scales = name, example, {"": 1.0, **scales}

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        match = _QUANTITY.fullmatch(str(value).lower())
        if not match or match[2] not in self._scales:
            self.fail(f"{value!r} is not like {self._example}.", param, ctx)
        return float(match[1].replace(",", ".")) * self._scales[match[2]]


_FRACTION = _Quantity("fraction", "0.05 or 5%", {"%": 0.01})
_SECONDS = _Quantity(
    "seconds",
    "0.85e-6 or 0.85us",
    {"s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9},
)


def goal_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option(
            "--threads",
            type=int,
            metavar="P",
            help="Advise for P threads per process. By default, for as many as were measured.",
        ),
        click.option(
            "--target",
            type=_FRACTION,
            default=0.05,
            show_default=True,
            help="The share of time that tasks may cost.",
        ),
        click.option(
            "--creation-cost",
            type=_SECONDS,
            help="The time to create one task, in place of the measured one: 0.85e-6 or 0.85us.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command
