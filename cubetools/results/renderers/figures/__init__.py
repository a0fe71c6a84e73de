"""A result's figures, drawn with matplotlib. No screen is needed, and pyplot is left alone."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style

from cubetools.errors import InputError
from cubetools.escapes import printable
from cubetools.file_names import output_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.output import output_file
from cubetools.results.description import Figure
from cubetools.results.renderers import MOST_FIGURES, picture_format
from cubetools.results.renderers.figures.hover import drawn_values
from cubetools.results.renderers.figures.panel import Panel
from cubetools.results.renderers.figures.style import SETTINGS

# Without a date, the same result gives the same file.
_METADATA: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
_GROUP_ID = re.compile(r'<g id="[^"]*"')
_NAMESPACES = re.compile(r' xmlns(:\w+)?="[^"]*"')
_TITLE_CHARACTERS_PER_INCH = 10


class Picture(matplotlib.figure.Figure):
    """A matplotlib figure that shows itself in a notebook."""

    def _repr_svg_(self) -> str:
        return encode(self, "svg").decode()


@contextmanager
def _house_style(**changes: str) -> Iterator[None]:
    with matplotlib.style.context(["default", SETTINGS | changes]), warnings.catch_warnings():
        # SVG leaves the letters to its viewer, and a box for a rare one is no reason to shout.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def plot(figures: Sequence[Figure], file: StrPath | None, inputs: Iterable[Path]) -> Picture:
    if not figures:
        raise InputError("This result has no figure, so there is nothing to plot.")
    if len(figures) > MOST_FIGURES:
        raise InputError(
            f"This result has {len(figures):,} figures, and a picture holds {MOST_FIGURES}. "
            f"Pick one, as in --figure {figures[0].key}."
        )
    picture = draw(list(map(Panel, figures)))
    if file is not None:
        content = encode(picture, picture_format(file))
        with output_file(output_path(file), inputs) as output:
            output.write(content)
    return picture


def draw(panels: Sequence[Panel], titled: bool = True) -> Picture:
    """Wide panels stand alone, and below them the others in pairs or as one row of three."""
    narrow = [each for each in panels if not each.is_wide]
    across = 3 if len(narrow) == len(panels) == 3 else 2
    rows = [[each] for each in panels if each.is_wide]
    rows += [narrow[at : at + across] for at in range(0, len(narrow), across)]
    width = max(sum(each.width for each in row) for row in rows)
    heights = [max(each.height for each in row) + (0.3 if titled else 0) for row in rows]
    with _house_style():
        picture = Picture((width, sum(heights)), layout="constrained")
        grid = picture.add_gridspec(len(rows), max(map(len, rows)), height_ratios=heights)
        for level, row in enumerate(rows):
            for at, panel in enumerate(row):
                area = picture.add_subfigure(grid[level, :] if panel.is_wide else grid[level, at])
                title = textwrap.fill(
                    printable(panel.title), int(panel.width * _TITLE_CHARACTERS_PER_INCH)
                )
                panel.draw(area).set_title(title if titled else "", loc="left")
    return picture


def encode(picture: matplotlib.figure.Figure, format: str, salt: str = "cubetools") -> bytes:
    content = io.BytesIO()
    with _house_style(**{"svg.hashsalt": salt}):
        picture.savefig(content, format=format, metadata=_METADATA[format])
    return content.getvalue()


def inline_svg(figure: Figure, anchor: str) -> tuple[str, dict[str, Any]]:
    """An `svg` element whose ids clash with no other figure's on the page, and its values."""
    panel = Panel(figure)
    picture = draw([panel], titled=False)
    document = encode(picture, "svg", anchor).decode()
    tag, end, rest = document[document.index("<svg") :].partition(">")
    svg = _NAMESPACES.sub("", tag) + end + _GROUP_ID.sub("<g", rest)
    return svg, drawn_values(picture.axes[0], panel)
