"""Colours that colour-blind readers can tell apart, each with a shape that survives grey print."""

from collections.abc import Sequence
from typing import Any, TypeVar

from cubetools.escapes import printable
from cubetools.results.renderers.names import fitting_names

Look = TypeVar("Look")

INK = "#1f2933"
GREY = "#66727f"
# Okabe and Ito's palette, ordered so that neighbours differ in lightness too.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#333333", "#c9b800")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
HATCHES = ("", "////", "||||", "\\\\\\\\", "xxxx", "----", "++++")
LINES = ("-", (0, (6, 1.5)), (0, (1.5, 1.2)), (0, (6, 1.5, 1.5, 1.5)))
DASHES = ((0, (5, 3)), (0, (1, 2)), (0, (6, 2, 1, 2)), (0, (9, 3)), (0, (3, 2, 1, 2, 1, 2)))
SHADES = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#66727f", "#d55e00")

SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e7eb",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.columnspacing": 1.4,
}


def nth(looks: Sequence[Look], number: int) -> Look:
    return looks[number % len(looks)]


def label_texts(texts: Sequence[str], room: int = 60) -> list[str]:
    """For labels that are seen together."""
    labels = list(map(printable, texts))
    short = fitting_names(dict.fromkeys(labels, room))
    return [short[label] for label in labels]
