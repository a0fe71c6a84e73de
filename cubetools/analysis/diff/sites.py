"""Pairs the regions of two runs whose names hold a source line or an address that moved."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from operator import attrgetter, itemgetter
from typing import TypeAlias

from cubetools.arrays import grouped

_ADDRESS = re.compile(r"0x[0-9a-fA-F]{4,16}\b")
_LINE = re.compile(r"(?P<what>[^@]*)@(?P<file>[^@]*):(?P<line>\d{1,9})(?:-\d+)?")
_MEMORY = "\0memory"
# Pairing weighs each site of a kind in a file against each other. Real files have dozens.
_MOST_PAIRS = 100_000


@dataclass(eq=False)
class Site:
    """A region that is named after its place, such as `!$omp task @fib.c:12`."""

    what: str
    file: str
    position: int
    callers: set[str] = field(default_factory=set)
    """The functions that it was seen in."""

    def may_be(self, other: "Site") -> bool:
        return not (self.callers and other.callers and self.callers.isdisjoint(other.callers))


Pairs: TypeAlias = list[tuple[Site, Site]]


def site_of(name: str) -> Site | None:
    if line := _LINE.fullmatch(name):
        return Site(line["what"], line["file"].rpartition("/")[2], int(line["line"]))
    if address := _ADDRESS.search(name):
        return Site(without_addresses(name), _MEMORY, int(address[0], 16))
    return None


def without_addresses(name: str) -> str:
    return _ADDRESS.sub("0x…", name)


def pair_sites(first: Iterable[Site], second: Iterable[Site]) -> dict[Site, Site]:
    """From the second run's to the first's. Edits move sites, but keep their order."""
    ours, theirs = (
        grouped(sorted(each, key=_place), attrgetter("file")) for each in (first, second)
    )
    files = [(ours[file], theirs[file]) for file in ours if file in theirs]
    gone, new = _unshared(ours, theirs), _unshared(theirs, ours)
    files += [(gone[kinds], new[kinds]) for kinds in gone if kinds in new]
    same: dict[Site, Site] = {}
    for one, another in files:
        # Swapping the runs must give the same pairs.
        if list(map(_place, one)) <= list(map(_place, another)):
            same |= {their: our for our, their in _pair_in_file(one, another)}
        else:
            same |= _pair_in_file(another, one)
    return same


def _place(site: Site) -> tuple[int, str]:
    return site.position, site.what


def _unshared(
    files: dict[str, list[Site]], others: dict[str, list[Site]]
) -> dict[tuple[str, ...], list[Site]]:
    """The files that the other run lacks, by their directives, which a renamed file keeps."""
    found = defaultdict(list)
    for file in files.keys() - others.keys():
        found[tuple(site.what for site in files[file])].append(files[file])
    return {kinds: alike[0] for kinds, alike in found.items() if len(alike) == 1}


def _pair_in_file(first: list[Site], second: list[Site]) -> Pairs:
    if list(map(_place, first)) == list(map(_place, second)):
        return list(zip(first, second, strict=True))
    ours, theirs = (grouped(each, attrgetter("what")) for each in (first, second))
    pairs, few = Pairs(), []
    for one, other in ((ours[what], theirs[what]) for what in ours if what in theirs):
        if len(one) * len(other) <= _MOST_PAIRS:
            few.append((one, other))
        elif len(one) == len(other):
            pairs += zip(one, other, strict=True)
        else:
            unmoved = {site.position: site for site in other}
            pairs += [(site, unmoved[site.position]) for site in one if site.position in unmoved]
    # Neighbours move together, so a shift is the likelier the more pairs would share it.
    shifts = Counter(b.position - a.position for sides in few for a, b in product(*sides))
    return pairs + [pair for one, other in few for pair in _most_pairs_in_order(one, other, shifts)]


def _most_pairs_in_order(first: list[Site], second: list[Site], shifts: Counter[int]) -> Pairs:
    """A longest common subsequence. Ties go to the common shifts, then to the short ones."""
    best = [((0, 0, 0), Pairs())] * (len(second) + 1)
    for one in first:
        before = best.copy()
        for at, other in enumerate(second):
            choices = [before[at + 1], best[at]]
            if one.may_be(other):
                (count, support, closeness), pairs = before[at]
                shift = other.position - one.position
                score = count + 1, support + shifts[shift], closeness - abs(shift)
                choices.append((score, [*pairs, (one, other)]))
            best[at + 1] = max(choices, key=itemgetter(0))
    return best[-1][1]
