"""Tells which runs are of one program."""

from collections.abc import Sequence

import numpy as np

from cubetools.analysis.diff.sites import site_of
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category

_SHARED_REGIONS = 0.5


def by_program(runs: Sequence[Profile]) -> list[list[Profile]]:
    """In the order of their first runs."""
    groups: list[tuple[str, set[str], list[Profile]]] = []
    for run in runs:
        name, regions = _executable(run), _own_regions(run)
        for known_name, known_regions, members in groups:
            if _are_related(name, known_name) or _overlap(regions, known_regions):
                members.append(run)
                break
        else:
            groups.append((name, regions, [run]))
    return [members for _, _, members in groups]


def _executable(run: Profile) -> str:
    """Empty for an old profile, whose root is merely `main`, and for a trace that names none."""
    root = run.tree.region_of(0)
    return (
        root.name if root.role == "artificial" and root.name not in ("PARALLEL", "program") else ""
    )


def _are_related(name: str, other: str) -> bool:
    """`solver` and `solver_opt` are, but `a.out` says nothing."""
    short, long = sorted((name, other), key=len)
    is_stem = long.startswith(short) and not long[len(short) : len(short) + 1].isalpha()
    return short not in ("", "a.out") and is_stem


def _own_regions(run: Profile) -> set[str]:
    """The program's functions and constructs, without their lines and without what all have."""
    tree = run.tree
    names = set()
    for at in np.unique(tree.region[tree.parent >= 0]).tolist():
        region = tree.regions[at]
        if site := site_of(region.name):
            names.add(f"{site.what}@{site.file}")
        elif region.category is Category.WORK and not region.name.startswith("depth="):
            names.add(region.name)
    return names - {"main"}


def _overlap(ours: set[str], theirs: set[str]) -> bool:
    return len(ours & theirs) >= _SHARED_REGIONS * max(min(len(ours), len(theirs)), 1)
