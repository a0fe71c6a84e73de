"""Result in, text out. A renderer never computes a figure."""

from collections.abc import Iterator
from importlib import import_module
from os import PathLike
from pathlib import Path

from cubetools.errors import InputError, suggest
from cubetools.results.result import Result

MOST_FIGURES = 24
"""In one picture, or in one section of a page. Each takes a tenth of a second to draw."""
_MODULES = {"table": "terminal"} | {name: name for name in ("json", "csv", "markdown", "html")}


def render_pieces(result: Result, format: str, table: str | None = None) -> Iterator[str]:
    """In pieces, so that large JSON is never held whole. A refusal comes before the first."""
    if format not in _MODULES:
        raise InputError(f"There is no format {format!r}. {suggest(format, _MODULES)}")
    text = import_module(f"{__name__}.{_MODULES[format]}").render(result, table)
    return iter([text] if isinstance(text, str) else text)


def picture_format(file: str | PathLike[str]) -> str:
    ending = Path(file).suffix.lower().removeprefix(".")
    if ending not in ("svg", "png", "pdf"):
        raise InputError(f"{file}: the ending picks a picture's format. Use .svg, .png or .pdf.")
    return ending
