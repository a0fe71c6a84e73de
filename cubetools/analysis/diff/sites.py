"""Pairs the regions of two runs whose names hold a source line or an address that moved."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TypeAlias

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


Pair: TypeAlias = tuple[Site, Site]


def site_of(name: str) -> Site | None:
    if line := _LINE.fullmatch(name):
        return Site(line["what"], line["file"].rpartition("/")[2], int(line["line"]))
    if address := _ADDRESS.search(name):
        return Site(without_addresses(name), _MEMORY, int(address[0], 16))
    return None


def without_addresses(name: str) -> str:
    return _ADDRESS.sub("0x…", name)


def pair_sites(first: Iterable[Site], second: Iterable[Site]) -> list[Pair]:
    """The same pairs whichever run comes first. Edits move sites, but keep their order."""
    ours, theirs = _by_file(first), _by_file(second)
    files = [(ours[file], theirs[file]) for file in ours if file in theirs]
    gone, new = _unshared(ours, theirs), _unshared(theirs, ours)
    files += [(gone[kinds], new[kinds]) for kinds in gone if kinds in new]
    pairs = []
    for one, another in files:
        if _places(one) <= _places(another):
            pairs += _pair_in_file(one, another)
        else:
            pairs += [(left, right) for right, left in _pair_in_file(another, one)]
    return pairs


def _by_file(sites: Iterable[Site]) -> dict[str, list[Site]]:
    files = defaultdict(list)
    for site in sorted(sites, key=lambda site: (site.position, site.what)):
        files[site.file].append(site)
    return files


def _unshared(
    files: dict[str, list[Site]], others: dict[str, list[Site]]
) -> dict[tuple[str, ...], list[Site]]:
    """The files that the other run lacks, by their directives, which a renamed file keeps."""
    found = defaultdict(list)
    for file in files.keys() - others.keys():
        found[tuple(site.what for site in files[file])].append(files[file])
    return {kinds: alike[0] for kinds, alike in found.items() if len(alike) == 1}


def _places(sites: Sequence[Site]) -> list[tuple[int, str]]:
    return [(site.position, site.what) for site in sites]


def _pair_in_file(first: Sequence[Site], second: Sequence[Site]) -> list[Pair]:
    if _places(first) == _places(second):
        return list(zip(first, second, strict=True))
    kinds: dict[str, tuple[list[Site], list[Site]]] = defaultdict(lambda: ([], []))
    for side, sites in enumerate((first, second)):
        for site in sites:
            kinds[site.what][side].append(site)
    few = [(one, other) for one, other in kinds.values() if len(one) * len(other) <= _MOST_PAIRS]
    many = [(one, other) for one, other in kinds.values() if len(one) * len(other) > _MOST_PAIRS]
    # Neighbours move together, so a shift is the likelier the more pairs would share it.
    shifts = Counter(b.position - a.position for sides in few for a, b in product(*sides))
    pairs = [pair for one, other in few for pair in _most_pairs_in_order(one, other, shifts)]
    return pairs + [pair for one, other in many for pair in _plain_pairs(one, other)]


def _most_pairs_in_order(first: list[Site], second: list[Site], shifts: Counter[int]) -> list[Pair]:
    """A longest common subsequence. Ties go to the common shifts, then to the short ones."""
    best = [[(0, 0, 0)] * (len(second) + 1) for _ in range(len(first) + 1)]
    for (i, one), (j, other) in product(enumerate(first), enumerate(second)):
        best[i + 1][j + 1] = max(best[i][j + 1], best[i + 1][j])
        if one.may_be(other):
            count, support, closeness = best[i][j]
            shift = other.position - one.position
            paired = (count + 1, support + shifts[shift], closeness - abs(shift))
            best[i + 1][j + 1] = max(best[i + 1][j + 1], paired)
    pairs = []
    i, j = len(first), len(second)
    while i and j:
        if best[i][j] == best[i - 1][j]:
            i -= 1
        elif best[i][j] == best[i][j - 1]:
            j -= 1
        else:
            i, j = i - 1, j - 1
            pairs.append((first[i], second[j]))
    return pairs


def _plain_pairs(first: list[Site], second: list[Site]) -> list[Pair]:
    if len(first) == len(second):
        return list(zip(first, second, strict=True))
    unmoved = {site.position: site for site in second}
    return [(site, unmoved[site.position]) for site in first if site.position in unmoved]
