"""The call tree."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cubetools.arrays import Ints
from cubetools.formats.cube import limits
from cubetools.formats.cube.markup import (
    ATTRIBUTE,
    NUMBER,
    Fragment,
    NothingRecorded,
    are_distinct,
    attributes,
    excerpt,
    numbers,
    remembering,
)
from cubetools.formats.cube.normal_form import normalise
from cubetools.formats.cube.regions import parse_regions
from cubetools.profile.calltree import CallTree, Parameter, parents_of

_CNODE = re.compile(rb"<cnode(?:\s+(?:id%b|calleeId%b|%b)){2,8}" % (NUMBER, NUMBER, ATTRIBUTE))
_NOTE = rb"\s*<(?:parameter|attr)(?:\s+%b){0,8}\s*(?:/>|>\s*</\w+>)" % ATTRIBUTE
_REST_OF_CNODE = re.compile(rb"\s*(/?)>((?:%b){0,10000})" % _NOTE)
_CLOSING = b"</cnode>"


@dataclass(frozen=True, eq=False)
class Program:
    """Profiles with the same definitions share it, so its arrays are read-only."""

    tree: CallTree
    """In normal form, with only the regions that were called."""
    depth_first: Ints
    """The node, or -1, for each row of an exclusive metric."""
    by_family: Ints
    """The same for an inclusive one: a root, then the children of each of its nodes in turn."""
    tasks_under_root: bool
    """Whether the file has `TASKS` as a child of the root."""


@remembering
def parse_program(section: Fragment) -> Program:
    definitions, calls = section.cut_at(b"<cnode")
    ids, callees, level, parameters = call_paths(calls)
    regions, region = parse_regions(definitions, callees)
    kind = np.zeros(len(ids), np.int64)
    stored = CallTree(parents_of(level), level, region, kind, ids, regions, parameters)
    tree, depth_first = normalise(stored)
    by_family = depth_first[np.argsort(np.where(level, stored.parent, stored.root), kind="stable")]
    for array in (tree.parent, tree.level, tree.region, tree.kind, tree.ids):
        array.flags.writeable = False
    return Program(tree, depth_first, by_family, bool(level[depth_first < 0].any()))


def call_paths(calls: Fragment) -> tuple[Ints, Ints, Ints, dict[int, dict[str, Parameter]]]:
    """Each one's id, region id and level, in document order, and the parameters."""
    columns: list[tuple[Ints, Ints, Ints]] = []
    parameters: dict[int, dict[str, Parameter]] = {}
    count = depth = 0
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
        steps = 1 - np.fromiter(map(closes.get, tails), np.int64, len(tails))
        after = depth + steps.cumsum()
        level = after - steps
        limits.check(level.max() + 1, limits.DEPTH, "nested calls", limits.SMALLER_TREE)
        if after.min() < 0:
            raise ValueError("a call path is closed that was not opened")
        columns.append((numbers(ids), numbers(callees), level))
        count, depth = count + len(ids), after[-1]
    if not count:
        raise NothingRecorded("call path")
    all_ids, all_callees, level = np.concatenate(columns, axis=1)
    if depth or not are_distinct(all_ids):
        raise ValueError("the call paths are not each defined once and whole")
    return all_ids, all_callees, level, parameters


@lru_cache(maxsize=256)
def _read_tail(tail: bytes) -> tuple[int, dict[str, Parameter]]:
    """How many nodes end here, and the parameters of the one that just began."""
    found, closes = _REST_OF_CNODE.match(tail), tail.count(_CLOSING)
    if not found or tail[found.end() :].translate(None, b" \t\r\n") != closes * _CLOSING:
        raise ValueError(f"the call tree is broken at {excerpt(tail)}")
    parameters = map(attributes, found[2].split(b"<parameter")[1:])
    return closes + len(found[1]), {each[b"parkey"]: _parameter(each) for each in parameters}


def _parameter(marks: dict[bytes, str]) -> Parameter:
    if marks[b"partype"] != "numeric":
        return marks[b"parvalue"]
    number = float(marks[b"parvalue"])
    return int(number) if number.is_integer() and abs(number) < 2**63 else number
