"""Gives each node of each run a label that is equal where the runs mean the same region."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from cubetools.analysis.diff.sites import Site, pair_sites, site_of, without_addresses
from cubetools.arrays import Ints
from cubetools.profile.profile import Profile

_Meaning: TypeAlias = tuple[Site | str, str]
"""A region's site or else its name, and the text of a node's parameters."""
_PROGRAM = ("", "the program")


class _Run:
    """One run's distinct names, and what each stands for."""

    def __init__(self, profile: Profile) -> None:
        self.tree = tree = profile.tree
        numbers: dict[str, int] = {}
        of_regions = [numbers.setdefault(each.name, len(numbers)) for each in tree.regions]
        self.of_nodes = np.array(of_regions)[tree.region]
        self.meanings: list[_Meaning] = [(site_of(name) or name, "") for name in numbers]
        self._note_callers(list(numbers))
        for node in tree.parameters:
            if (name := tree.names[node]) not in numbers:
                parameters = name.removeprefix(tree.region_of(node).name)
                self.meanings.append((self.meanings[self.of_nodes[node]][0], parameters))
            self.of_nodes[node] = numbers.setdefault(name, len(numbers))
        self.names = list(numbers)
        # Score-P numbers its clusters of iterations afresh in each run.
        for at, name in enumerate(numbers if profile.attributes.get("CLUSTERING") == "ON" else ()):
            if name.startswith("instance="):
                self.names[at], self.meanings[at] = "instance=*", ("instance=*", "")
        self.root = self._largest(tree.main_roots, 0)
        self.entry = self._largest(tree.children(self.root), self.root)
        """What may be `main`, if the root stands for the executable."""

    def _note_callers(self, names: list[str]) -> None:
        tree, of_nodes = self.tree, self.of_nodes
        is_site = np.array([isinstance(each, Site) for each, _ in self.meanings])[of_nodes]
        # Tasks run anywhere, and a root's name is the executable's: neither tells sites apart.
        caller = tree.nearest(~is_site & (tree.parent >= 0))
        placed = is_site & ~tree.where(lambda region: region.is_task) & (caller >= 0)
        for both in np.unique(of_nodes[placed] * len(names) + of_nodes[caller[placed]]).tolist():
            if isinstance(site := self.meanings[both // len(names)][0], Site):
                site.callers.add(names[both % len(names)])

    def _largest(self, nodes: Ints, otherwise: int) -> int:
        return int(nodes[(self.tree.end[nodes] - nodes).argmax()]) if len(nodes) else otherwise

    def replace_sites(self, same: dict[Site, Site]) -> None:
        for at, (region, parameters) in enumerate(self.meanings):
            if isinstance(region, Site) and region in same:
                self.meanings[at] = same[region], parameters

    def meanings_of(self, nodes: Ints | list[int]) -> set[_Meaning]:
        return {self.meanings[at] for at in self.of_nodes[nodes].tolist()}


def label(base: Sequence[Profile], other: Sequence[Profile]) -> tuple[list[str], Ints, list[bool]]:
    """The labels' names, sorted; the labels of all runs' nodes; and which runs lack a root.

    The roots of those belong below the others' node for the whole program.
    """
    sides = list(map(_Run, base)), list(map(_Run, other))
    same, runs = pair_sites(*map(_share_sites, sides)), sides[0] + sides[1]
    for run in sides[1]:
        run.replace_sites(same)
    lacks_program = _join_roots(*sides)
    spellings = defaultdict(set)
    for run in runs:
        for meaning, name in zip(run.meanings, run.names, strict=True):
            spellings[meaning].add(name)
    names = {meaning: _one_name(found) for meaning, found in spellings.items()}
    number = {meaning: at for at, meaning in enumerate(sorted(names, key=names.__getitem__))}
    labels = [np.array([number[each] for each in run.meanings])[run.of_nodes] for run in runs]
    by_run = [lacks for lacks, side in zip(lacks_program, sides, strict=True) for _ in side]
    return sorted(names.values()), np.concatenate(labels), by_run


def _share_sites(repeats: list[_Run]) -> list[Site]:
    """Makes the repeats of one side use the same sites, and returns them."""
    known: list[Site] = []
    for run in repeats:
        sites = [each for each, rest in run.meanings if isinstance(each, Site) and not rest]
        run.replace_sites(same := pair_sites(known, sites))
        known += [site for site in sites if site not in same]
    return known


def _join_roots(base: list[_Run], other: list[_Run]) -> tuple[bool, bool]:
    """Score-P names the root after the executable; before release 5 there was no such root."""
    firsts = base[0], other[0]
    largest = [run.meanings_of([run.root]) for run in firsts]
    roots = [run.meanings_of(run.tree.main_roots) for run in firsts]
    if largest[0] & roots[1] or largest[1] & roots[0]:
        return False, False
    below = [run.meanings_of(run.tree.children(run.root)) for run in firsts]
    lacks_program = largest[0] <= below[1], largest[1] <= below[0]
    if lacks_program[0] != lacks_program[1]:
        return lacks_program
    # Both names differ, so what they call decides which nodes are the same.
    further = [run.meanings_of(run.tree.children(run.entry)) for run in firsts]
    level = len(below[0] & below[1])
    shifted = len(below[0] & further[1]), len(below[1] & further[0])
    lacks_program = shifted[0] > max(level, shifted[1]), shifted[1] > max(level, shifted[0])
    for side, has_one_more in zip((base, other), lacks_program[::-1], strict=True):
        for run in side:
            node = run.entry if has_one_more else run.root
            run.of_nodes[node] = len(run.names)
            run.names.append(run.tree.names[node])
            run.meanings.append(_PROGRAM)
    return lacks_program


def _one_name(spellings: set[str]) -> str:
    """`!$omp task @a.c:12|15` for a line that moved, and `fast|slow` for two executables."""
    if len(spellings) == 1:
        return spellings.pop()
    names = sorted(set(map(without_addresses, spellings)), key=lambda name: (len(name), name))
    stem = names[0][: names[0].rfind(":") + 1]
    shared = len(stem) if all(name.startswith(stem) for name in names) else 0
    return names[0][:shared] + "|".join(name[shared:] for name in names)
