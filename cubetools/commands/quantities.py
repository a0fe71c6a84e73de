"""Option types for numbers as people type them."""

import click

from cubetools.errors import InputError
from cubetools.quantities import Quantity, as_bytes, as_fraction, as_seconds


class _Option(click.ParamType[float]):
    def __init__(self, read: Quantity) -> None:
        self.name, self._read = read.name, read

    def convert(
        self, value: float | str, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return self._read(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


BYTES = _Option(as_bytes)
FRACTION = _Option(as_fraction)
SECONDS = _Option(as_seconds)
