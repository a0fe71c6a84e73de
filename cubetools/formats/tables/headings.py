"""Matches a table's headings to the wanted columns, by their words."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from cubetools.errors import InputError, suggest
from cubetools.formats.tables import Named
from cubetools.formats.tables.columns import TIMES, Column, Match, ValueType, Wanted
from cubetools.formats.tables.numbers import SECONDS_PER_UNIT, fold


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


def unit_in(heading: str, value_type: ValueType) -> str:
    """Its unit, or whatever else stands in its brackets."""
    brackets = _BRACKETS.fullmatch(fold(heading))
    inside = brackets[2].strip(" .").removeprefix("in ") if brackets else ""
    if value_type not in TIMES or inside in SECONDS_PER_UNIT:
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
    if value_type not in TIMES:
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
    is_time = column.type in TIMES
    if (is_time or column.type is ValueType.SIZE) and (MEASURES | _OTHER_RUNS).intersection(own):
        return None
    for at, name in enumerate(names):
        # An alias that has filler needs it: `total threads` are not `threads`.
        key = _key(name, column.type) if is_time else "".join(words(name))
        if key == _key(heading, column.type):
            return Match.WORDS, at
    if column.type is ValueType.SIZE:
        is_loose = own[-1:] == ("size",) and _NOT_THE_PROBLEM.isdisjoint(own)
    else:
        is_loose = column.type is ValueType.RUN_TIME and _is_the_only_time(heading, headings)
    return (Match.LOOSE, 0) if is_loose else None


def _is_the_only_time(heading: str, headings: Sequence[str]) -> bool:
    """Beside other times, a `sort_time` or a bare `mean` may be a part of the run."""
    own, header = set(words(heading)), " ".join(headings).lower()
    # A rank's CPU time is about its wall time, but that of threads adds up.
    if "cpu" in own and (re.search("thread|omp", header) or not re.search("rank|mpi", header)):
        return False
    is_statistic = own and own <= _CENTRES | {"total"}
    return not own & _PARTS_OF_A_RUN and timings(headings) == ([] if is_statistic else [heading])


def column_for(
    heading: str, headings: Sequence[str], wanted: Sequence[Wanted], named: Mapping[str, list[str]]
) -> Column:
    """With the role that the user gave it, or else that of the wanted column it fits best."""
    for role, typed in named.items():
        if any(is_typed(heading, each, headings) for each in typed):
            return Column(heading, role)
    if not heading or heading[0].isdigit():
        return Column(heading)
    fits = [
        Column(heading, each.name, *fit)
        for each in wanted
        if each.name not in named and (fit := _match(heading, each, headings))
    ]
    return min(fits, key=lambda column: column.match, default=Column(heading))


def is_typed(heading: str, typed: str, headings: Sequence[str]) -> bool:
    """Whether the user means this heading, if need be in another case or punctuation."""
    return typed == heading if typed in headings else words(typed) == words(heading) != ()


def by_role(named: Named | None, wanted: Sequence[Wanted]) -> dict[str, list[str]]:
    """The user's headings, by the name of the column that each stands for."""
    roles: dict[str, list[str]] = {}
    has_series = any(each.type is ValueType.LABEL for each in wanted)
    extra = ["series", "ignore"] if has_series else ["ignore"]
    for typed, headings in (named or {}).items():
        role = typed if typed in extra else column_for(typed, [typed], wanted, {}).role
        if not role:
            names = [*(each.name for each in wanted), *extra]
            raise InputError(f"No column is read as {typed!r}. {suggest(typed, names, most=12)}")
        roles.setdefault(role, []).extend([headings] if isinstance(headings, str) else headings)
    return roles
