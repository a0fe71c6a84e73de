"""Result in, text out. A reporter never computes a figure."""

from collections.abc import Iterator
from importlib import import_module

from cubetools.errors import InputError, suggest
from cubetools.results.result import Result

MOST_FIGURES = 24
"""In one picture, or in one section of a page. Each takes a tenth of a second to draw."""
_MODULES = {"table": "terminal"} | {name: name for name in ("json", "csv", "markdown", "html")}


def render(result: Result, format: str, table: str | None = None) -> str:
    if format not in _MODULES:
        raise InputError(f"There is no format {format!r}. {suggest(format, _MODULES)}")
    text: str = import_module(f"{__name__}.{_MODULES[format]}").render(result, table)
    return text


def render_pieces(result: Result, format: str, table: str | None = None) -> Iterator[str]:
    """The same text, but large JSON is never held whole. A refusal comes before the first piece."""
    if format == "json":
        from cubetools.results.renderers.json import pieces

        return pieces(result, table)
    return iter([render(result, format, table)])
