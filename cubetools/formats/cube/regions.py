"""Region definitions. Only those that were called are read: most files define hundreds more."""

import re
from functools import lru_cache

import numpy as np

from cubetools.arrays import Ints
from cubetools.formats.cube.markup import ATTRIBUTE, NUMBER, Fragment, excerpt, numbers, plain
from cubetools.profile.region import UNKNOWN, Region

_START = re.compile(rb"<region(?=(?:\s+%b){0,8}?\s+id%b)" % (ATTRIBUTE, NUMBER))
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
_OLD_PARADIGMS = {b"mpi": "mpi", b"pomp": "openmp", b"compiler": "compiler", b"user": "user"}


def parse_regions(definitions: Fragment, callees: Ints) -> tuple[tuple[Region, ...], Ints]:
    """The distinct regions behind these ids, and which of them each id stands for."""
    ordered = np.sort(callees)
    called = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    # Equal definitions become one region, so that a stub and its task tree share it.
    distinct: dict[Region, int] = {}
    region_of, defined = np.full(len(called), -1), 0
    for chunk in definitions.chunks(b"<region"):
        parts = _START.split(chunk)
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


def as_written(definitions: Fragment) -> dict[int, tuple[str, ...]]:
    """By id: each region's file, lines, names, paradigm, role and description."""
    parts = _START.split(definitions.copy())
    found = zip(parts[1::2], map(_DEFINITION.match, parts[2::2]), strict=True)
    return {int(at): tuple(map(plain, each.groups(b"")[:8])) for at, each in found if each}


@lru_cache(maxsize=4096)
def _region(element: bytes) -> Region:
    if not (found := _DEFINITION.match(element)):
        raise ValueError(f"a region is broken at {excerpt(element)}")
    file, begin, end, raw_name, mangled, paradigm, role, description, _ = found.groups(b"")
    name = plain(raw_name)
    return Region(
        name,
        _shared(paradigm) or _OLD_PARADIGMS.get(description, UNKNOWN),
        _shared(role) or UNKNOWN,
        _shared(file[1:-1]),
        int(begin or 0) or None,
        int(end or 0) or None,
        name if mangled == raw_name else plain(mangled),
        has_long_id=int(_ID.findall(element)[-1]) > 255,
    )


_shared = lru_cache(maxsize=1024)(plain)
"""For text that many regions have in common."""
