"""Draws a result's figures, and writes them for a paper."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from cubetools.errors import InputError
from cubetools.file_names import output_path
from cubetools.formats.output import output_file
from cubetools.results.renderers import MOST_FIGURES
from cubetools.results.result import Result

if TYPE_CHECKING:
    from cubetools.results.renderers.figures import Picture

_FORMATS = ("svg", "png", "pdf")


def picture_format(file: str | PathLike[str]) -> str:
    ending = Path(file).suffix.lower().removeprefix(".")
    if ending not in _FORMATS:
        raise InputError(f"{file}: the ending picks a picture's format. Use .svg, .png or .pdf.")
    return ending


def plot(
    result: Result,
    file: str | PathLike[str] | None = None,
    figure: str | None = None,
    inputs: Iterable[Path] = (),
) -> Picture:
    from cubetools.results.renderers.figures import draw, encode

    chosen = [result.figure(figure)] if figure else result.description.figures
    if not chosen:
        raise InputError("This result has no figure, so there is nothing to plot.")
    if len(chosen) > MOST_FIGURES:
        raise InputError(
            f"This result has {len(chosen):,} figures, and a picture holds {MOST_FIGURES}. "
            f"Pick one, as in --figure {chosen[0].key}."
        )
    picture = draw(chosen)
    if file is not None:
        content = encode(picture, picture_format(file))
        with output_file(output_path(file), inputs) as output:
            output.write(content)
    return picture
