"""Result in, text out. A reporter never computes a figure."""

from importlib import import_module

from cubetools.analysis.result import Result
from cubetools.errors import InputError, suggest

_MODULES = {"table": "terminal", "json": "json", "csv": "csv", "markdown": "markdown"}


def render(result: Result, format: str, table: str | None = None) -> str:
    if format not in _MODULES:
        raise InputError(f"There is no format {format!r}. {suggest(format, _MODULES)}")
    text: str = import_module(f"{__name__}.{_MODULES[format]}").render(result, table)
    return text
