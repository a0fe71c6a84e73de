"""What recording a call costs, and whether that distorts a profile."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from cubetools.profile.region import Category

if TYPE_CHECKING:
    from cubetools.profile.profile import Profile

_LEAST_VISIT_COST_S, _USUAL_VISIT_COST_S = 1e-7, 1e-6
_MANY_REGIONS, _ALIKE = 8, 1.5
_ENOUGH_GAPS = 100
_DISTORTING = 0.15
MOST_OF_A_RUN = 0.95
"""The cost of a visit is too rough to tell how little is left."""


def visit_cost_s(profile: Profile) -> float:
    """Twice the shortest mean gap between events.

    A call path's own time is one gap for each of its visits and each of its callees' visits.
    Every gap holds the cost of one event, and the shortest holds little else. Counters or a
    slow timer can make that longer than usual. It shows where many regions have the same gap.
    """
    visits, time = profile.totals("visits"), profile.totals("time")
    gaps = visits + profile.tree.children_sum(visits)
    is_event = profile.tree.where(lambda region: region.paradigm != "sampling")
    is_known = is_event & (gaps >= _ENOUGH_GAPS) & (time > 0)
    if not is_known.any():
        return _LEAST_VISIT_COST_S
    gap_s = time[is_known] / gaps[is_known]
    shortest = float(gap_s.min())
    alike = np.unique(profile.tree.region[is_known][gap_s < _ALIKE * shortest])
    most_s = 2 * shortest if len(alike) >= _MANY_REGIONS else _USUAL_VISIT_COST_S
    return max(min(2 * shortest, most_s), _LEAST_VISIT_COST_S)


def measuring_functions_s(profile: Profile) -> float:
    """Over all locations. Directives and library calls cost too, but cannot be left out."""
    if not (profile.has("visits") and profile.in_seconds) or profile.times.is_difference:
        return 0.0
    tree = profile.tree
    # In a task, a user's region is mostly the tag of its depth.
    is_function = tree.where(lambda region: region.paradigm == "compiler")
    is_function |= tree.where(lambda region: region.paradigm == "user") & ~tree.in_task
    # Measuring a polling loop does not make the wait longer.
    is_function &= profile.category != Category.MPI
    measuring_s = float(profile.totals("visits")[is_function].sum()) * visit_cost_s(profile)
    return min(measuring_s, MOST_OF_A_RUN * (profile.total_time_s or 0))


def overhead_warning(profile: Profile) -> Iterator[str]:
    measuring_s = measuring_functions_s(profile)
    if measuring_s and measuring_s >= _DISTORTING * (profile.total_time_s or 0):
        yield (
            f"Measuring its many function calls takes much of the time in {profile.path}, and "
            "distorts it. `cubetools filter` says how much, and which functions to leave out."
        )
