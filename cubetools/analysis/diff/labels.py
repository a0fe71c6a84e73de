"""Gives each node of each run a label that is equal where the runs mean the same region."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from cubetools.analysis.diff.sites import Site, pair_sites, site_of, without_addresses
from cubetools.arrays import Ints
from cubetools.profile.calltree import CallTree
from cubetools.profile.profile import Profile

_PROGRAM = ("program",)


@dataclass(frozen=True, eq=False)
class Labels:
    names: list[str]
    """In alphabetical order, and the same whichever side is the base."""
    of_nodes: list[Ints]
    """For each run, the base's first."""
    lacks_program: list[bool]
    """For each run, whether its roots belong below the others' node for the whole program."""


@dataclass(eq=False)
class _Run:
    """One run's distinct names, and what each stands for."""

    tree: CallTree
    names: list[str]
    of_nodes: Ints
    meanings: list[Hashable]

    @property
    def root(self) -> int:
        return self._largest(self.tree.main_roots, 0)

    @property
    def entry(self) -> int:
        """What may be `main`, if the root stands for the executable."""
        return self._largest(self.tree.children(self.root), self.root)

    def _largest(self, nodes: Ints, otherwise: int) -> int:
        return int(nodes[(self.tree.end[nodes] - nodes).argmax()]) if len(nodes) else otherwise

    def rename(self, node: int, meaning: Hashable) -> None:
        self.names.append(self.tree.names[node])
        self.meanings.append(meaning)
        self.of_nodes[node] = len(self.names) - 1

    def meanings_of(self, nodes: Ints) -> set[Hashable]:
        return {self.meanings[at] for at in self.of_nodes[nodes].tolist()}


def label(base: Sequence[Profile], other: Sequence[Profile]) -> Labels:
    sides = [[_name_nodes(profile) for profile in side] for side in (base, other)]
    same = {theirs: ours for ours, theirs in pair_sites(*map(_share_sites, sides))}
    for run in sides[1]:
        _replace(run, same)
    lacks_program = _join_roots(sides[0], sides[1])

    runs = sides[0] + sides[1]
    spellings = defaultdict(set)
    for run in runs:
        for meaning, name in zip(run.meanings, run.names, strict=True):
            spellings[meaning].add(name)
    names = {meaning: _one_name(found) for meaning, found in spellings.items()}
    ordered = sorted(names, key=names.__getitem__)
    number = {meaning: at for at, meaning in enumerate(ordered)}
    return Labels(
        [names[meaning] for meaning in ordered],
        [np.array([number[meaning] for meaning in run.meanings])[run.of_nodes] for run in runs],
        [lacks for lacks, side in zip(lacks_program, sides, strict=True) for _ in side],
    )


def _name_nodes(profile: Profile) -> _Run:
    tree = profile.tree
    numbers: dict[str, int] = {}
    of_regions = np.array([numbers.setdefault(each.name, len(numbers)) for each in tree.regions])
    of_nodes = of_regions[tree.region]
    sites = [site_of(name) for name in numbers]
    _note_callers(tree, of_nodes, list(numbers), sites)
    meanings: list[Hashable] = [site or name for site, name in zip(sites, numbers, strict=True)]
    for node in tree.parameters:
        name = tree.names[node]
        if name not in numbers:
            meanings.append((meanings[of_nodes[node]], name[len(tree.region_of(node).name) :]))
        of_nodes[node] = numbers.setdefault(name, len(numbers))
    names = list(numbers)
    if profile.attributes.get("CLUSTERING") == "ON":
        # Score-P numbers its clusters of iterations afresh in each run.
        for at, name in enumerate(names):
            if name.startswith("instance="):
                meanings[at] = names[at] = "instance=*"
    return _Run(tree, names, of_nodes, meanings)


def _note_callers(
    tree: CallTree, of_nodes: Ints, names: list[str], sites: list[Site | None]
) -> None:
    is_site = np.array([site is not None for site in sites])[of_nodes]
    # Tasks run anywhere, and a root's name is the executable's: neither tells sites apart.
    placed = is_site & ~tree.where(lambda region: region.is_task)
    caller = tree.nearest(~is_site & (tree.parent >= 0))
    placed &= caller >= 0
    for both in np.unique(of_nodes[placed] * len(names) + of_nodes[caller[placed]]).tolist():
        if site := sites[both // len(names)]:
            site.callers.add(names[both % len(names)])


def _share_sites(repeats: list[_Run]) -> list[Site]:
    """Makes the repeats of one side use the same sites, and returns them."""
    known: list[Site] = []
    for run in repeats:
        sites = [meaning for meaning in run.meanings if isinstance(meaning, Site)]
        same = {theirs: ours for ours, theirs in pair_sites(known, sites)}
        _replace(run, same)
        known += [site for site in sites if site not in same]
    return known


def _replace(run: _Run, same: dict[Site, Site]) -> None:
    def replaced(meaning: Hashable) -> Hashable:
        if isinstance(meaning, tuple):
            return tuple(map(replaced, meaning))
        return same.get(meaning, meaning) if isinstance(meaning, Site) else meaning

    if same:
        run.meanings = list(map(replaced, run.meanings))


def _join_roots(base: list[_Run], other: list[_Run]) -> tuple[bool, bool]:
    """Score-P names the root after the executable; before release 5 there was no such root."""
    one, another = base[0], other[0]
    roots = [run.meanings_of(run.tree.main_roots) for run in (one, another)]
    largest = [run.meanings[run.of_nodes[run.root]] for run in (one, another)]
    if largest[0] in roots[1] or largest[1] in roots[0]:
        return False, False
    below = [run.meanings_of(run.tree.children(run.root)) for run in (one, another)]
    lacks_program = largest[0] in below[1], largest[1] in below[0]
    if lacks_program[0] != lacks_program[1]:
        return lacks_program
    # Both names differ, so what they call decides which nodes are the same.
    further = [run.meanings_of(run.tree.children(run.entry)) for run in (one, another)]
    level = len(below[0] & below[1])
    shifted = len(below[0] & further[1]), len(below[1] & further[0])
    lacks_program = shifted[0] > max(level, shifted[1]), shifted[1] > max(level, shifted[0])
    for side, has_one_more in zip((base, other), lacks_program[::-1], strict=True):
        for run in side:
            run.rename(run.entry if has_one_more else run.root, _PROGRAM)
    return lacks_program


def _one_name(spellings: set[str]) -> str:
    """`!$omp task @a.c:12|15` for a line that moved, and `fast|slow` for two executables."""
    if len(spellings) == 1:
        return spellings.pop()
    names = sorted(set(map(without_addresses, spellings)), key=lambda name: (len(name), name))
    stem = names[0][: names[0].rfind(":") + 1]
    shared = len(stem) if all(name.startswith(stem) for name in names) else 0
    return names[0][:shared] + "|".join(name[shared:] for name in names)
