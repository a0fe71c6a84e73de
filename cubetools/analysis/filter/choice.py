"""Which functions to filter: scorep-score's rule, less anything that tags a task."""

import re
from dataclasses import dataclass

import numpy as np

from cubetools.errors import InputError
from cubetools.model.arrays import Floats, Ints, Mask
from cubetools.model.calltree import CallTree
from cubetools.model.metric import BLOCK_VALUES
from cubetools.model.profile import Profile
from cubetools.model.region import UNKNOWN, Region

_USER_CODE = ("compiler", "user", UNKNOWN)
_PLAIN_ROLES = ("function", "loop", "code", UNKNOWN)
_VALUE_IN_NAME = re.compile(r"(?!operator\b)\w[\w ]*=\s*[-+\w.\"]+")
_DEPTH_IN_NAME = re.compile(r"depth|level", re.IGNORECASE)
_SLAB_VALUES = 16 * BLOCK_VALUES


@dataclass(frozen=True)
class Function:
    """All regions that one line of a filter file would match."""

    region: Region
    visits: float
    time_s: float
    process_share: float
    """Its visits on the process that calls it most, over all visits of the busiest process."""
    kept_because: str
    """Why it stays although it is short and frequent, if it does."""


def short_and_frequent(profile: Profile, max_time: float, min_share: float) -> list[Function]:
    """The most visited first."""
    profile.metric("time")
    if not profile.in_seconds or profile.times.is_difference:
        raise InputError(profile.warnings[0])
    tree = profile.tree
    numbers: dict[str, int] = {}
    name_of = [numbers.setdefault(r.mangled_name or r.name, len(numbers)) for r in tree.regions]
    named = np.array(name_of)[tree.region]
    visits = np.bincount(named, profile.totals("visits"), len(numbers))
    # Impossible times are NaN, which is never short.
    time = np.bincount(named, profile.totals("time"), len(numbers))

    def anywhere(nodes: Mask) -> Mask:
        return np.bincount(named[nodes], minlength=len(numbers)) > 0

    busiest = _most_on_a_process(profile, np.zeros(len(tree), np.int64), np.zeros(1, np.int64))[0]
    is_short = (visits > 0) & (time <= max_time * visits) & (visits >= min_share * busiest)
    candidates = np.flatnonzero(is_short & ~anywhere(~tree.where(_is_plain_user_code)))
    share = _most_on_a_process(profile, named, candidates) / busiest

    reasons = {
        "it tags a depth or carries a parameter": anywhere(_tags(tree)),
        "it leads to parallel constructs or library calls": anywhere(_leads_to_libraries(tree)),
        "a filter file cannot spell its name": np.array([not _can_spell(each) for each in numbers]),
    }
    regions = dict(zip(name_of, tree.regions, strict=True))
    functions = [
        Function(
            regions[at],
            float(visits[at]),
            float(time[at]),
            process_share,
            next((reason for reason, applies in reasons.items() if applies[at]), ""),
        )
        for at, process_share in zip(candidates.tolist(), share.tolist(), strict=True)
        if process_share >= min_share
    ]
    return sorted(functions, key=lambda function: -function.visits)


def _most_on_a_process(profile: Profile, label: Ints, wanted: Ints) -> Floats:
    """For each wanted label, its nodes' visits on the process that has the most of them."""
    _, process = np.unique(profile.locations.rank, return_inverse=True)
    step = max(1, _SLAB_VALUES // len(process))
    most = []
    for start in range(0, len(wanted), step):
        some = wanted[start : start + step]
        group = np.full(label.max() + 1, -1)
        group[some] = np.arange(len(some))
        by_location = profile.by_location(group[label], len(some), "visits")
        most += [np.bincount(process, row).max() for row in by_location]
    return np.array(most, np.float64)


def _is_plain_user_code(region: Region) -> bool:
    is_made_up = region.name == "COLLAPSE"
    return region.paradigm in _USER_CODE and region.role in _PLAIN_ROLES and not is_made_up


def _leads_to_libraries(tree: CallTree) -> Mask:
    """What scorep-score calls COM: it gives the parallel operations their context."""
    is_library = tree.where(lambda region: region.paradigm not in (*_USER_CODE, "measurement"))
    return tree.accumulate(is_library.astype(np.float64)) > 0


def _tags(tree: CallTree) -> Mask:
    # Without its region a parameter would land on the task itself, which crashes Score-P.
    is_tag = np.zeros(len(tree) + 1, bool)
    is_tag[list(tree.parameters)] = True
    is_user = tree.where(lambda region: region.paradigm != "compiler")
    is_value = is_user & tree.where(lambda region: bool(_VALUE_IN_NAME.fullmatch(region.name)))
    # Old releases store a parameter as a child of its region, with no role.
    is_tag[tree.parent[is_value & tree.where(lambda region: region.role == UNKNOWN)]] = True
    names_depth = is_user & tree.where(lambda region: bool(_DEPTH_IN_NAME.search(region.name)))
    return np.asarray(is_tag[:-1] | is_value | names_depth)


def _can_spell(name: str) -> bool:
    # A backslash stands for a byte that was not UTF-8.
    return bool(name) and name.isprintable() and "\\" not in name
