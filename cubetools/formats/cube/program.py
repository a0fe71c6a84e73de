"""The call tree, and the regions that it calls."""

import re
import sys
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Ints
from cubetools.formats.cube import limits, markup
from cubetools.formats.cube.markup import ATTRIBUTE, NUMBER, Fragment, excerpt, field, numbers
from cubetools.formats.cube.normal_form import normalise
from cubetools.profile.calltree import CallTree, Parameter, parents_of
from cubetools.profile.region import UNKNOWN, Region

_CNODE = re.compile(rb"<cnode(?:\s+(?:id%b|calleeId%b|%b)){2,8}" % (NUMBER, NUMBER, ATTRIBUTE))
_NOTE = rb"\s*<(?:parameter|attr)(?:\s+%b){0,8}\s*(?:/>|>\s*</\w+>)" % ATTRIBUTE
_REST_OF_CNODE = re.compile(rb"\s*(/?)>((?:%b){0,10000})" % _NOTE)
_CLOSING = b"</cnode>"
_REGION = re.compile(rb"<region(?=(?:\s+%b){0,8}?\s+id%b)" % (ATTRIBUTE, NUMBER))
# The files that we write number their regions anew, and note the former size of the number.
_FORMER_ID = re.compile(rb'"cubetools::id" value%b' % NUMBER)
_FIELDS = (b"name", b"mangled_name", b"paradigm", b"role", b"descr")
# Score-P 1.x has no paradigm element, and names the adapter in the description.
_OLD_PARADIGMS = {"mpi": "mpi", "pomp": "openmp", "compiler": "compiler", "user": "user"}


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
    stored = _call_paths(section.cut_at(b"<cnode")[1])
    regions, region = _called_regions(_definitions(section), stored.region)
    tree, node = normalise(replace(stored, region=region, regions=regions))
    for array in (tree.parent, tree.level, tree.region, tree.kind, tree.ids):
        array.flags.writeable = False
    return Program(tree, stored, node, node[stored.by_family()])


def _call_paths(calls: Fragment) -> CallTree:
    # What follows a node's tag repeats, so each form of it is read once.
    forms: dict[bytes, int] = {}

    def scan(chunk: bytes) -> Ints:
        parts = _CNODE.split(chunk)
        ids, callees, tails = parts[1::3], parts[2::3], parts[3::3]
        if parts[0] or not (all(ids) and all(callees)):
            raise ValueError("a call path lacks its id or its region")
        numbered = [forms.setdefault(tail, len(forms)) for tail in tails]
        return np.array([numbers(ids), numbers(callees), numbered], np.int64)

    if calls.start == calls.stop:
        raise markup.nothing_recorded("call path")
    ids, region, form = np.concatenate(list(map(scan, calls.chunks(b"<cnode"))), axis=1)
    closed, noted = zip(*map(_read_tail, forms), strict=True)
    by_node = enumerate(form.tolist()) if any(noted) else ()
    parameters = {node: noted[at] for node, at in by_node if noted[at]}
    level = markup.levels(np.array(closed)[form], "call paths")
    limits.check(level.max() + 1, limits.DEPTH, "nested calls", limits.SMALLER_TREE)
    if not markup.are_distinct(ids):
        raise ValueError("a call path is defined twice")
    return CallTree(parents_of(level), level, region, np.zeros_like(ids), ids, (), parameters)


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


def _definitions(section: Fragment) -> dict[int, bytes]:
    """By id, the text of each region."""
    found: dict[int, bytes] = {}
    for chunk in section.cut_at(b"<cnode")[0].chunks(b"<region"):
        parts, before = _REGION.split(chunk), len(found)
        found.update(zip(map(int, parts[1::2]), parts[2::2], strict=True))
        if len(found) - before < len(parts) // 2:
            raise ValueError("a region is defined twice")
    return found


def _called_regions(texts: dict[int, bytes], callees: Ints) -> tuple[tuple[Region, ...], Ints]:
    """The distinct regions behind these ids, and which of them each id stands for.

    Most files define hundreds more, which are not read.
    """
    ordered = np.sort(callees)
    called = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if missing := set(called.tolist()) - texts.keys():
        raise ValueError(f"region {min(missing)} is called but not defined")
    # Equal definitions become one region, so that a stub and its task tree share it.
    distinct: dict[Region, int] = {}
    region = [distinct.setdefault(_region(at, texts[at]), len(distinct)) for at in called.tolist()]
    return tuple(distinct), np.array(region)[called.searchsorted(callees)]


def regions_as_written(section: Fragment) -> dict[int, tuple[Any, ...]]:
    """By id, the fields of every region. A file's formulas see these."""
    return {number: _fields(text) for number, text in _definitions(section).items()}


def _fields(element: bytes) -> tuple[str, int, int, str, str, str, str, str]:
    """A region's file, first and last line, name, mangled name, paradigm, role and description."""
    if not element.rstrip().endswith(b"</region>"):
        raise ValueError(f"a region is broken at {excerpt(element)}")
    marks = markup.attributes(element)
    begin, end = (int(marks.get(key) or -1) for key in (b"begin", b"end"))
    texts = marks.get(b"mod", ""), *(field(element, tag) for tag in _FIELDS)
    file, name, mangled, paradigm, role, description = map(sys.intern, texts)
    return file, begin, end, name, mangled, paradigm or UNKNOWN, role or UNKNOWN, description


@lru_cache(maxsize=4096)
def _region(number: int, element: bytes) -> Region:
    file, begin, end, name, mangled, paradigm, role, description = _fields(element)
    if paradigm == UNKNOWN:
        paradigm = _OLD_PARADIGMS.get(description, UNKNOWN)
    lines = begin if begin > 0 else None, end if end > 0 else None
    has_long_id = (int(former[1]) if (former := _FORMER_ID.search(element)) else number) > 255
    return Region(name, paradigm, role, file, *lines, mangled, has_long_id=has_long_id)
