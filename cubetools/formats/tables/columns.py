"""The columns that a caller asks of a table, and how headings are matched to them by words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import lru_cache

from cubetools.errors import InputError, suggest
from cubetools.formats.tables import Named
from cubetools.formats.tables.numbers import SECONDS_PER_UNIT, fold


class ValueType(Enum):
    TEXT = auto()
    FOLDER = auto()
    LABEL = auto()
    """A name that groups rows. Spellings that differ in case alone become one."""
    WHOLE = auto()
    NUMBER = auto()
    SIZE = auto()
    """A number, or a size such as 512x512 or 10M."""
    SECONDS = auto()
    """A duration, in the unit that the cell or the heading names."""
    RUN_TIME = auto()
    """The duration of a whole run. A cell may name a folder instead, which reads as None."""

    @property
    def is_time(self) -> bool:
        return self in (ValueType.SECONDS, ValueType.RUN_TIME)

    @property
    def is_text(self) -> bool:
        return self in (ValueType.TEXT, ValueType.FOLDER, ValueType.LABEL)


@dataclass(frozen=True)
class Wanted:
    """A column to read."""

    name: str
    type: ValueType
    aliases: str = ""
    """Other headings, best first, between commas. Case, filler and a unit of time do not matter."""
    required: bool = True
    positive: bool = False
    """Whether 0 is refused, as negative numbers are unless it is `signed`."""
    signed: bool = False
    blanks: bool = False
    """Whether a cell may be empty, n/a or not finite, which reads as None."""


class Match(IntEnum):
    """How well a heading names a column, best first."""

    TYPED = auto()
    """The user named it."""
    NAME = auto()
    ALIAS = auto()
    WORDS = auto()
    """An alias with filler, as in `Num MPI ranks`."""
    LOOSE = auto()
    """With words that we do not know, as in `sort_time` or `matrix_size`."""


@dataclass(frozen=True)
class Heading:
    text: str
    position: int
    match: Match = Match.TYPED


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


TIME_ALIASES = "time, times, timing, seconds, duration, t"
_TIME_WORDS = frozenset(TIME_ALIASES.split(", "))
MEANS = vocabulary("mean avg average")
_COUNT_FILLER = vocabulary("n num number nr no nb of count total tot used")
_CENTRES = MEANS | {"median"}
_TIME_FILLER = vocabulary(
    "total tot overall elapsed wall clock wallclock real run running exec execution taken "
    "measured in of the"
)
_MEANS_TIME_ALONE = vocabulary("elapsed wall wallclock real")
_FUSED = re.compile(
    r"(n|num|nb|tot|total)(?=proc|rank|thread|core|cpu|gpu|node|task|worker|dof|cell|elem|part)"
    r"|(wall|wallclock|run|exec|execution|elapsed|total|real|mean|avg|cpu|comm)(?=time)"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_BRACKETS = re.compile(r"(.*)[(\[]([^()\[\]]*)[)\]]", re.DOTALL)
# Outside brackets, these more often mean a minimum or a mesh width.
_UNITS = frozenset(SECONDS_PER_UNIT) - {"min", "h"}
MEASURES = vocabulary(
    "std stddev stdev sd dev deviation sigma var variance stderr sem err error ci iqr cv spread "
    "speedup speed efficiency eff ratio fraction frac pct percent rate throughput bandwidth bw "
    "flops gflops mflops tflops gflop mlups fps ops gops kb mb gb gib mib bytes"
)
_OTHER_RUNS = vocabulary(
    "serial sequential seq baseline base ref reference ideal expected predicted theoretical limit "
    "start end stamp date"
)
_PARTS_OF_A_RUN = vocabulary(
    "per step steps iter iteration epoch user sys system core node comm comms communication "
    "mpi io read write init setup wait idle sync barrier halo exchange reduce allreduce overhead "
    "transfer copy queue compile build load"
)
_NOT_THE_PROBLEM = vocabulary(
    "per local block chunk tile batch message msg buffer cache step halo team group queue page"
)


@lru_cache(maxsize=4096)
def words(heading: str) -> tuple[str, ...]:
    spaced = fold(_CAMEL_HUMP.sub(" ", heading)).replace("openmp", "omp").replace("open mp", "omp")
    found: list[str] = []
    for word in re.findall(r"[^\W_]+|/", spaced):
        fused = _FUSED.match(word)
        found += [fused[0], word[fused.end() :]] if fused else ["per" if word == "/" else word]
    return tuple(found)


def remark(heading: str, value_type: ValueType) -> str:
    """A heading's unit, or whatever else stands in its brackets."""
    brackets = _BRACKETS.fullmatch(fold(heading))
    inside = brackets[2].strip(" .").removeprefix("in ") if brackets else ""
    if not value_type.is_time or inside in SECONDS_PER_UNIT:
        return inside
    unknown = set(words(inside)) - _UNITS - _TIME_FILLER - _CENTRES - {"max", "best", "sum", "own"}
    units = [word for word in words(heading) if word in _UNITS or word in ("cycles", "ticks")]
    if not units and words(heading)[-1:] in (("h",), ("min",)):
        return "h" if words(heading)[-1] == "h" else "minutes, or is a minimum"
    return inside if unknown else units[-1] if units else ""


def is_timing(heading: str) -> bool:
    return not (_TIME_WORDS | _UNITS | _MEANS_TIME_ALONE).isdisjoint(words(heading))


def timings(headings: Sequence[str]) -> list[str]:
    """The headings of times that were measured in this run, be it of the whole or of a part."""
    others = MEASURES | _OTHER_RUNS
    measured = (each for each in headings if is_timing(each) and others.isdisjoint(words(each)))
    return [each for each in measured if is_timing(" ".join(words(each)).partition(" per ")[0])]


@lru_cache(maxsize=4096)
def _key(heading: str, value_type: ValueType) -> str:
    """What is left of a heading without its brackets, unit and filler."""
    brackets = _BRACKETS.fullmatch(heading)
    own = words(brackets[1] if brackets and words(brackets[1]) else heading)
    if not value_type.is_time:
        return "".join(word for word in own if word not in _COUNT_FILLER) or "".join(own)
    if len(own) > 2 and own[-2] == "per" and own[-1] in _UNITS and is_timing(own[-3]):
        own = own[:-2]  # As in time/s.
    centres = _CENTRES if value_type is ValueType.RUN_TIME else frozenset()
    dropped = _TIME_FILLER | _UNITS | _TIME_WORDS | centres
    rest = ["mean" if word in MEANS else word for word in own if word not in dropped]
    return "".join(rest) or ("time" if is_timing(heading) and own != ("s",) else "".join(own))


def _match(heading: str, column: Wanted, headings: Sequence[str]) -> tuple[Match, int] | None:
    """How well a heading fits, and by which of the column's names."""
    names, own = (column.name, *filter(None, column.aliases.split(", "))), words(heading)
    for at, name in enumerate(names):
        if "".join(own) == "".join(words(name)):
            return Match.ALIAS if at else Match.NAME, at
    is_time = column.type.is_time
    if (is_time or column.type is ValueType.SIZE) and (MEASURES | _OTHER_RUNS).intersection(own):
        return None
    for at, name in enumerate(names):
        # An alias that has filler needs it: `total threads` are not `threads`.
        key = _key(name, column.type) if is_time else "".join(words(name))
        if key == _key(heading, column.type):
            return Match.WORDS, at
    if column.type is ValueType.SIZE:
        is_loose = own[-1:] == ("size",) and _NOT_THE_PROBLEM.isdisjoint(own)
    elif column.type is ValueType.RUN_TIME and _PARTS_OF_A_RUN.isdisjoint(own):
        # Beside other times, it may be a part of the run.
        is_statistic = bool(own) and _CENTRES.union(["total"]).issuperset(own)
        is_loose = timings(headings) == ([] if is_statistic else [heading])
        if "cpu" in own:  # A rank's is about its wall time, but that of threads adds up.
            said = " ".join(headings).lower()
            is_loose &= bool(re.search("rank|mpi", said)) and not re.search("thread|omp", said)
    else:
        is_loose = False
    return (Match.LOOSE, 0) if is_loose else None


def match_headings(
    cells: Sequence[str], wanted: Sequence[Wanted], named: Mapping[str, Sequence[str]]
) -> dict[str, list[Heading]]:
    """For each column, the headings that could be it, best first. None serves two columns."""
    found: dict[str, list[Heading]] = {}
    offers = []
    for position, cell in enumerate(cells):
        role = next((role for role in named if is_among(cell, named[role], cells)), None)
        if role:
            found.setdefault(role, []).append(Heading(cell, position))
        elif cell and not cell[0].isdigit():
            fits = [
                (fit[0], order, fit[1], position)
                for order, column in enumerate(wanted)
                if column.name not in named and (fit := _match(cell, column, cells))
            ]
            offers += [min(fits)] if fits else []
    for match, order, _, position in sorted(offers, key=lambda o: (o[0] is Match.LOOSE, o[2], o)):
        found.setdefault(wanted[order].name, []).append(Heading(cells[position], position, match))
    return found


def is_among(heading: str, typed: Sequence[str], headings: Sequence[str]) -> bool:
    """Whether the user typed this heading, if need be in another case or punctuation."""
    return any(
        each == heading if each in headings else words(each) == words(heading) != ()
        for each in typed
    )


def by_role(named: Named | None, wanted: Sequence[Wanted]) -> dict[str, list[str]]:
    """The user's headings, by the name of the column that each stands for."""
    roles: dict[str, list[str]] = {}
    has_series = any(each.type is ValueType.LABEL for each in wanted)
    extra = ["series", "ignore"] if has_series else ["ignore"]
    for typed, headings in (named or {}).items():
        role = typed if typed in extra else next(iter(match_headings([typed], wanted, {})), None)
        if role is None:
            names = [*(each.name for each in wanted), *extra]
            raise InputError(f"No column is read as {typed!r}. {suggest(typed, names, most=12)}")
        roles.setdefault(role, []).extend([headings] if isinstance(headings, str) else headings)
    return roles
