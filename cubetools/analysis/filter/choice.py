"""Which functions to filter: those that distort the profile or flood a trace, and may go."""

import math
import re
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from cubetools.analysis.filter.cost import TRACE_BUFFER_BYTES, Cost, Costs
from cubetools.analysis.filter.records import BYTES_PER_VISIT
from cubetools.arrays import Floats, Mask
from cubetools.errors import InputError
from cubetools.formats.filter_file import can_spell
from cubetools.profile.calltree import CallTree
from cubetools.profile.profile import Profile
from cubetools.profile.region import UNKNOWN, Region

_USER_CODE = ("compiler", "user", UNKNOWN)
_PLAIN_ROLES = ("function", "loop", "code", UNKNOWN)
_VALUE_IN_NAME = re.compile(r"(?!operator\b)\w[\w ]*=\s*[-+\w.\"]+")
_DEPTH_IN_NAME = re.compile(r"depth|level", re.IGNORECASE)
_NOTICEABLE, DISTORTING = 0.01, 0.05
"""Shares of the run's time."""
_SHORT = 10
"""In costs of a visit."""
_FLOODING_BYTES_PER_S = 1e6
_NEGLIGIBLE = 0.1
"""The part of what is noticeable, and of the trace buffer, that rare functions may keep."""


class Function(NamedTuple):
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


class Choice(NamedTuple):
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

    is_tag, gives_context = anywhere(_tags(tree)), anywhere(_leads_to_libraries(tree))
    is_spelled = np.array([can_spell(name) for name in numbers])
    reasons = {
        "it tags a depth or carries a parameter": is_tag,
        "it leads to parallel constructs or library calls": gives_context,
        "a filter file cannot spell its name": ~is_spelled,
    }
    is_plain = ~anywhere(~tree.where(_is_plain_user_code))
    could_go = is_plain & is_spelled & ~is_tag
    # The callers of libraries go only to meet a budget.
    may_go = could_go & ~gives_context
    is_short = per_visit <= (limits.max_time if limits else _SHORT * costs.visit_s)
    floods = per_visit <= BYTES_PER_VISIT / _FLOODING_BYTES_PER_S
    is_long = may_go & ~is_short
    groups = ~may_go, may_go & is_short, is_long & floods, is_long & ~floods
    fixed, short, flooding, slow = (costs.load(each[named]) for each in groups)
    whole = fixed + short + flooding + slow
    before = costs.of(whole)

    # Longer functions are worth measuring, unless the run or its trace suffers from them.
    longer = costs.of(flooding)
    needs_longer = longer.trace_bytes > TRACE_BUFFER_BYTES or (
        longer.time_share >= _NOTICEABLE and before.time_share >= DISTORTING
    )
    if needs_longer and not limits:
        is_short |= floods
    most = costs.most_visits(named, is_short & is_plain)
    if limits:
        chosen = (most > 0) & (most >= limits.min_share * before.visits)
    else:
        is_needed = (
            needs_longer
            or costs.of(short).time_share >= _NOTICEABLE
            or costs.of(short + flooding).trace_bytes > TRACE_BUFFER_BYTES
        )
        chosen = is_needed & _frequent(costs, np.where(may_go, most, 0))
        if costs.of(fixed).time_share >= _NOTICEABLE:
            chosen |= _frequent(costs, np.where(may_go, 0, most))

    def without(names: Mask) -> Cost:
        return costs.of(whole - costs.load(names[named]))

    goes = chosen & may_go
    after = without(goes)
    if not budget.holds(after):
        # The most visited go first, so that the fewest do. The callers of libraries go last.
        order = np.lexsort((-visits, ~may_go))
        order = order[(could_go & ~goes & (visits > 0))[order]]

        def with_first(count: int) -> Mask:
            return np.asarray(goes | np.isin(np.arange(len(goes)), order[:count]))

        def fits(count: int) -> bool:
            return budget.holds(without(with_first(count)))

        goes = with_first(bisect_left(range(len(order)), True, key=fits))
        after = without(goes)

    regions = dict(zip(name_of, tree.regions, strict=True))
    functions = []
    for at in np.flatnonzero(chosen | goes).tolist():
        why = "" if goes[at] else next(text for text, applies in reasons.items() if applies[at])
        functions.append(Function(regions[at], float(visits[at]), float(time[at]), why))
    functions.sort(key=lambda function: -function.visits)
    return Choice(functions, costs.visit_s, before, after)


def _frequent(costs: Costs, visits: Floats) -> Mask:
    """All but the rarest, which cost next to nothing even together."""
    affordable = min(
        _NOTICEABLE * costs.run_s / costs.visit_s, TRACE_BUFFER_BYTES / BYTES_PER_VISIT
    )
    rising = np.sort(visits)
    rare = int((np.cumsum(rising) <= _NEGLIGIBLE * affordable).sum())
    return np.asarray(visits >= np.append(rising, np.inf)[rare])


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
