"""The columns that a caller asks of a table, and how headings are matched to them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from cubetools.readers.table_numbers import SECONDS_PER_UNIT, fold


class Kind(Enum):
    TEXT = auto()
    """Kept as typed, such as a path."""
    LABEL = auto()
    """A name that groups rows. Spellings that differ in case alone become one."""
    WHOLE = auto()
    NUMBER = auto()
    SECONDS = auto()
    """A duration, in the unit that the cell or the heading names."""
    SECONDS_OR_TEXT = auto()
    """A float where the cell is a duration, else its text."""

    @property
    def is_time(self) -> bool:
        return self in (Kind.SECONDS, Kind.SECONDS_OR_TEXT)

    @property
    def is_text(self) -> bool:
        return self in (Kind.TEXT, Kind.LABEL)


@dataclass(frozen=True)
class Wanted:
    """A column to read."""

    name: str
    kind: Kind
    aliases: tuple[str, ...] = ()
    """Other headings, best first. Case, punctuation and a unit of time do not matter."""
    required: bool = True
    positive: bool = False
    """Whether 0 is refused, as negative numbers are unless it is `signed`."""
    signed: bool = False
    blanks: bool = False
    """Whether a cell may be empty, n/a or not finite, which reads as None."""


TIME_ALIASES = (
    *("seconds", "time", "wall time", "wall clock", "wall clock time", "run time", "elapsed"),
    *("elapsed time", "execution time", "duration", "total time", "wall", "real", "t"),
)

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]$")
_COUNTING = re.compile(r"(?:number of|no of|num of|num|nr|n) (?=\w)")
# As the last word of a heading, these more often mean a minimum or a mesh width.
_UNITS_ONLY_IN_BRACKETS = ("min", "h")


@dataclass(frozen=True)
class Heading:
    text: str
    position: int
    remark: str
    """Its unit, or whatever else stands in brackets."""


def match_headings(cells: Sequence[str], wanted: Sequence[Wanted]) -> dict[str, list[Heading]]:
    """For each column that is there, the headings that carry its best name."""
    found: dict[str, list[Heading]] = {}
    taken: set[int] = set()
    for column in wanted:
        by_key: dict[str, list[Heading]] = {}
        for position, cell in enumerate(cells):
            if cell and position not in taken:
                key, remark = _split(cell, column.kind)
                by_key.setdefault(key, []).append(Heading(cell, position, remark))
        keys = (_split(name, column.kind)[0] for name in (column.name, *column.aliases))
        if best := next((by_key[key] for key in keys if key in by_key), None):
            found[column.name] = best
            taken.update(heading.position for heading in best)
    return found


def _split(heading: str, kind: Kind) -> tuple[str, str]:
    text, remark = fold(heading), ""
    if brackets := _BRACKETS.search(text):
        text, remark = text[: brackets.start()], brackets[1].strip(" .").removeprefix("in ")
    words = re.findall(r"[^\W_]+", text)
    is_unit = bool(words) and words[-1] in SECONDS_PER_UNIT and words != ["s"]
    if kind.is_time and is_unit and words[-1] not in _UNITS_ONLY_IN_BRACKETS:
        unit = words.pop()
        remark = remark if remark in SECONDS_PER_UNIT else unit
        words = [word for word in words if word != "in"] or ["seconds"]
    spaced = " ".join(words)
    if counting := _COUNTING.match(spaced):
        spaced = spaced[counting.end() :]
    return spaced.replace(" ", ""), remark
