"""Which functions to filter: those that distort the profile or flood a trace, and may go."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cubetools.analysis.filter.cost import TRACE_BUFFER_BYTES, Cost, Costs
from cubetools.analysis.filter.records import BYTES_PER_VISIT
from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError
from cubetools.profile.calltree import CallTree
from cubetools.profile.metric import BLOCK_VALUES
from cubetools.profile.profile import Profile
from cubetools.profile.region import UNKNOWN, Region

_USER_CODE = ("compiler", "user", UNKNOWN)
_PLAIN_ROLES = ("function", "loop", "code", UNKNOWN)
_VALUE_IN_NAME = re.compile(r"(?!operator\b)\w[\w ]*=\s*[-+\w.\"]+")
_DEPTH_IN_NAME = re.compile(r"depth|level", re.IGNORECASE)
_GIVES_CONTEXT = "it leads to parallel constructs or library calls"
_SLAB_VALUES = 16 * BLOCK_VALUES
_NOTICEABLE, DISTORTING = 0.01, 0.05
"""Shares of the run's time."""
_SHORT = 10
"""In costs of a visit."""
_FLOODING_BYTES_PER_S = 1e6
_NEGLIGIBLE = 0.1
"""The part of what is noticeable, and of the trace buffer, that rare functions may keep."""


@dataclass(frozen=True)
class Function:
    """All regions that one line of a filter file would match."""

    region: Region
    visits: float
    time_s: float
    kept_because: str
    """Why it stays although it is short and frequent, if it does."""


class Limits(NamedTuple):
    """The rule of `scorep-score -g`, for a user who sets it."""

    max_time: float
    min_share: float


class Budget(NamedTuple):
    """The most bytes for the whole trace, and for `SCOREP_TOTAL_MEMORY`."""

    size: float = math.inf
    memory: float = math.inf

    def holds(self, cost: Cost) -> bool:
        return cost.total_trace_bytes <= self.size and cost.memory_bytes <= self.memory


@dataclass(frozen=True)
class Choice:
    functions: list[Function]
    """The most visited first."""
    visit_cost_s: float
    before: Cost
    after: Cost


def choose(profile: Profile, limits: Limits | None, budget: Budget) -> Choice:
    profile.metric("time")
    if not profile.in_seconds or profile.times.is_difference:
        raise InputError(profile.warnings[0])
    tree, costs = profile.tree, Costs(profile)
    numbers: dict[str, int] = {}
    name_of = [numbers.setdefault(r.mangled_name or r.name, len(numbers)) for r in tree.regions]
    named = np.array(name_of)[tree.region]
    visits = np.bincount(named, profile.totals("visits"), len(numbers))
    time = np.bincount(named, profile.totals("time"), len(numbers))
    # Impossible times are NaN, which is never short.
    per_visit = time / np.where(visits > 0, visits, np.nan)

    def anywhere(nodes: Mask) -> Mask:
        return np.bincount(named[nodes], minlength=len(numbers)) > 0

    reasons = {
        "it tags a depth or carries a parameter": anywhere(_tags(tree)),
        _GIVES_CONTEXT: anywhere(_leads_to_libraries(tree)),
        "a filter file cannot spell its name": np.array([not _can_spell(each) for each in numbers]),
    }
    is_plain = ~anywhere(~tree.where(_is_plain_user_code))
    may_go = is_plain & ~np.any(list(reasons.values()), axis=0)
    is_short = per_visit <= (limits.max_time if limits else _SHORT * costs.visit_s)
    floods = per_visit <= BYTES_PER_VISIT / _FLOODING_BYTES_PER_S
    group = np.select([~may_go, is_short, floods], [0, 1, 2], 3)
    fixed, short, flooding, _ = by_group = costs.loads(*(group[named] == at for at in range(4)))
    before = costs.of(by_group.sum(axis=0))

    # Longer functions are worth measuring, unless the run or its trace suffers from them.
    longer = costs.of(flooding)
    needs_longer = longer.trace_bytes > TRACE_BUFFER_BYTES or (
        longer.time_share >= _NOTICEABLE and before.time_share >= DISTORTING
    )
    if needs_longer and not limits:
        is_short |= floods
    candidates = np.flatnonzero(is_short & is_plain)
    most = np.zeros(len(numbers))
    most[candidates] = _most_on_a_process(costs, named, candidates)
    if limits:
        chosen = (most > 0) & (most >= limits.min_share * before.visits)
    else:
        is_needed = (
            needs_longer
            or costs.of(short).time_share >= _NOTICEABLE
            or costs.of(short + flooding).trace_bytes > TRACE_BUFFER_BYTES
        )
        chosen = is_needed & _frequent(costs, most * may_go)
        if costs.of(fixed).time_share >= _NOTICEABLE:
            chosen |= _frequent(costs, most * ~may_go)

    def without(names: Mask) -> Cost:
        return costs.of(costs.loads(~names[named])[0])

    goes = chosen & may_go
    after = without(goes) if goes.any() else before
    if not budget.holds(after):
        # The most visited go first, so that the fewest do. The callers of libraries go last.
        can_go = is_plain & ~np.any([v for k, v in reasons.items() if k != _GIVES_CONTEXT], axis=0)
        order = np.lexsort((-visits, ~may_go))
        order = order[(can_go & ~goes & (visits > 0))[order]]
        goes = _fewest_more(goes, order, lambda names: budget.holds(without(names)))
        after = without(goes)

    regions = dict(zip(name_of, tree.regions, strict=True))
    functions = [
        Function(
            regions[at],
            float(visits[at]),
            float(time[at]),
            next((reason for reason, applies in reasons.items() if applies[at] > goes[at]), ""),
        )
        for at in np.flatnonzero(chosen | goes).tolist()
    ]
    functions.sort(key=lambda function: -function.visits)
    return Choice(functions, costs.visit_s, before, after)


def _fewest_more(goes: Mask, order: Ints, fits: Callable[[Mask], bool]) -> Mask:
    """Adds a beginning of `order`, or all of it if nothing fits."""

    def with_first(count: int) -> Mask:
        return goes | (np.bincount(order[:count], minlength=len(goes)) > 0)

    return with_first(bisect_left(range(len(order)), True, key=lambda n: fits(with_first(n))))


def _frequent(costs: Costs, visits: Floats) -> Mask:
    """All but the rarest, which cost next to nothing even together."""
    affordable = min(
        _NOTICEABLE * costs.run_s / costs.visit_s, TRACE_BUFFER_BYTES / BYTES_PER_VISIT
    )
    rising = np.sort(visits)
    rare = int((np.cumsum(rising) <= _NEGLIGIBLE * affordable).sum())
    return np.asarray(visits >= np.append(rising, np.inf)[rare])


def _most_on_a_process(costs: Costs, label: Ints, wanted: Ints) -> Floats:
    """For each wanted label, its nodes' visits on the process that has the most of them."""
    step = max(1, _SLAB_VALUES // len(costs.process))
    most = []
    for start in range(0, len(wanted), step):
        some = wanted[start : start + step]
        group = np.full(label.max() + 1, -1)
        group[some] = np.arange(len(some))
        by_location = costs.visits(group[label], len(some))
        most += [np.bincount(costs.process, row).max() for row in by_location]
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
    return np.asarray(is_tag[:-1] | is_value | (names_depth & tree.in_task))


def _can_spell(name: str) -> bool:
    # A backslash stands for a byte that was not UTF-8.
    return bool(name) and name.isprintable() and "\\" not in name
