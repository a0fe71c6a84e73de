"""The call tree, and the regions that it calls."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Ints
from cubetools.formats.cube import limits, markup
from cubetools.formats.cube.markup import ATTRIBUTE, NUMBER, Fragment, excerpt, numbers, plain
from cubetools.formats.cube.normal_form import normalise
from cubetools.profile.calltree import CallTree, Parameter, parents_of
from cubetools.profile.region import UNKNOWN, Region

_CNODE = re.compile(rb"<cnode(?:\s+(?:id%b|calleeId%b|%b)){2,8}" % (NUMBER, NUMBER, ATTRIBUTE))
_NOTE = rb"\s*<(?:parameter|attr)(?:\s+%b){0,8}\s*(?:/>|>\s*</\w+>)" % ATTRIBUTE
_REST_OF_CNODE = re.compile(rb"\s*(/?)>((?:%b){0,10000})" % _NOTE)
_CLOSING = b"</cnode>"
_REGION = re.compile(rb"<region(?=(?:\s+%b){0,8}?\s+id%b)" % (ATTRIBUTE, NUMBER))
# The files that we write number their regions anew, and note the former size of the number.
_ID = re.compile(rb"""(?:\sid|::id" value)%b""" % NUMBER)
_TEXT = rb"[^<]*(?:<(?!/)[^<]*){0,10000}"
_DEFINITION = re.compile(
    rb"""(?>(?:\s+(?:
        mod\s*=\s*("[^"]*"|'[^']*')
        | begin\s*=\s*["'](\d{1,9})["']
        | end\s*=\s*["'](\d{1,9})["']
        | %(attribute)b
    )){1,8}\s*>)
    (?:\s*<(?:
        name>(%(text)b)</name>
        | mangled_name>(%(text)b)</mangled_name>
        | paradigm>([^<]*)</paradigm>
        | role>([^<]*)</role>
        | descr>(%(text)b)</descr>
        | (?!(?:name|mangled_name|paradigm|role|descr)>)
          (\w+)(?:\s+%(attribute)b){0,8}\s*(?:/>|>%(text)b</\9>)
    )){0,10000}\s*</region>"""
    % {b"attribute": ATTRIBUTE, b"text": _TEXT},
    re.VERBOSE,
)
# Score-P 1.x has no paradigm element, and names the adapter in the description.
_OLD_PARADIGMS = {"mpi": "mpi", "pomp": "openmp", "compiler": "compiler", "user": "user"}
_shared = lru_cache(maxsize=1024)(plain)
"""For text that many regions have in common."""


class Program(NamedTuple):
    """Profiles with the same definitions share it, so its arrays are read-only."""

    tree: CallTree
    """In normal form, with only the regions that were called."""
    stored: CallTree
    """As the file has it, with the file's ids as `region`."""
    depth_first: Ints
    """The node, or -1, for each row of an exclusive metric."""
    by_family: Ints
    """The same for an inclusive one."""


@markup.remembering
def parse_program(section: Fragment) -> Program:
    definitions, calls = section.cut_at(b"<cnode")
    stored = _call_paths(calls)
    regions, region = _called_regions(definitions, stored.region)
    tree, node = normalise(replace(stored, region=region, regions=regions))
    for array in (tree.parent, tree.level, tree.region, tree.kind, tree.ids):
        array.flags.writeable = False
    return Program(tree, stored, node, node[stored.by_family()])


def _call_paths(calls: Fragment) -> CallTree:
    columns: list[tuple[Ints, Ints, Ints]] = []
    parameters: dict[int, dict[str, Parameter]] = {}
    count = 0
    for chunk in calls.chunks(b"<cnode"):
        parts = _CNODE.split(chunk)
        ids, callees, tails = parts[1::3], parts[2::3], parts[3::3]
        if parts[0] or not (all(ids) and all(callees)):
            raise ValueError("a call path lacks its id or its region")
        # What follows a node's tag repeats, so each form of it is read once.
        closes: dict[bytes, int] = {}
        noted: dict[bytes, dict[str, Parameter]] = {}
        for tail in dict.fromkeys(tails):
            closes[tail], noted[tail] = _read_tail(tail)
        if any(noted.values()):
            parameters |= {at: noted[tail] for at, tail in enumerate(tails, count) if noted[tail]}
        columns.append((numbers(ids), numbers(callees), np.fromiter(map(closes.get, tails), int)))
        count += len(ids)
    if not count:
        raise markup.nothing_recorded("call path")
    all_ids, region, closed = map(np.concatenate, zip(*columns, strict=True))
    level = markup.levels(closed, "call paths")
    limits.check(level.max() + 1, limits.DEPTH, "nested calls", limits.SMALLER_TREE)
    if not markup.are_distinct(all_ids):
        raise ValueError("a call path is defined twice")
    return CallTree(parents_of(level), level, region, np.zeros(count, int), all_ids, (), parameters)


@lru_cache(maxsize=256)
def _read_tail(tail: bytes) -> tuple[int, dict[str, Parameter]]:
    """How many nodes end here, and the parameters of the one that just began."""
    found, closes = _REST_OF_CNODE.match(tail), tail.count(_CLOSING)
    if not found or tail[found.end() :].translate(None, b" \t\r\n") != closes * _CLOSING:
        raise ValueError(f"the call tree is broken at {excerpt(tail)}")
    parameters = map(markup.attributes, found[2].split(b"<parameter")[1:])
    return closes + len(found[1]), {each[b"parkey"]: _parameter(each) for each in parameters}


def _parameter(marks: dict[bytes, str]) -> Parameter:
    if marks[b"partype"] != "numeric":
        return marks[b"parvalue"]
    number = float(marks[b"parvalue"])
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _called_regions(definitions: Fragment, callees: Ints) -> tuple[tuple[Region, ...], Ints]:
    """The distinct regions behind these ids, and which of them each id stands for.

    Most files define hundreds more, which are not read.
    """
    ordered = np.sort(callees)
    called = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    # Equal definitions become one region, so that a stub and its task tree share it.
    distinct: dict[Region, int] = {}
    region_of, defined = np.full(len(called), -1), 0
    for chunk in definitions.chunks(b"<region"):
        parts = _REGION.split(chunk)
        ids, elements = numbers(parts[1::2]), parts[2::2]
        place = called.searchsorted(ids)
        wanted = (called.take(place, mode="clip") == ids).nonzero()[0]
        region_of[place[wanted]] = [
            distinct.setdefault(_region(elements[at]), len(distinct)) for at in wanted.tolist()
        ]
        defined += len(wanted)
    if region_of.min() < 0:
        raise ValueError(f"region {called[region_of.argmin()]} is called but not defined")
    if defined > len(called):
        raise ValueError("a region is defined twice")
    return tuple(distinct), region_of[called.searchsorted(callees)]


def regions_as_written(section: Fragment) -> dict[int, tuple[Any, ...]]:
    """By id, the fields of every region. A file's formulas see these."""
    parts = _REGION.split(section.cut_at(b"<cnode")[0].copy())
    return dict(zip(map(int, parts[1::2]), map(_fields, parts[2::2]), strict=True))


def _fields(element: bytes) -> tuple[str, int, int, str, str, str, str, str]:
    """A region's file, first and last line, name, mangled name, paradigm, role and description."""
    if not (found := _DEFINITION.match(element)):
        raise ValueError(f"a region is broken at {excerpt(element)}")
    file, begin, end, raw_name, mangled, paradigm, role, description, _ = found.groups(b"")
    place, name = (_shared(file[1:-1]), int(begin or -1), int(end or -1)), plain(raw_name)
    kind = _shared(paradigm) or UNKNOWN, _shared(role) or UNKNOWN, _shared(description)
    return *place, name, name if mangled == raw_name else plain(mangled), *kind


@lru_cache(maxsize=4096)
def _region(element: bytes) -> Region:
    file, begin, end, name, mangled, paradigm, role, description = _fields(element)
    if paradigm == UNKNOWN:
        paradigm = _OLD_PARADIGMS.get(description, UNKNOWN)
    lines = begin if begin > 0 else None, end if end > 0 else None
    has_long_id = int(_ID.findall(element)[-1]) > 255
    return Region(name, paradigm, role, file, *lines, mangled, has_long_id=has_long_id)
