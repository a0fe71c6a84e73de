"""Says what a profile's own values show to be wrong with the measurement."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cubetools import units
from cubetools.profile.calltree import NodeKind
from cubetools.profile.metric import TICKS

if TYPE_CHECKING:
    from cubetools.profile.profile import Profile

# Sampling and rounding let callees outlast their callers by a little.
_HARMLESS_EXCESS = 0.01


def flaws_of(profile: Profile) -> Iterator[str]:
    if profile.has("time"):
        yield from _flaws_of_time(profile)
    if any(each.name == "COLLAPSE" and each.role == "unknown" for each in profile.tree.regions):
        yield (
            f"{profile.path} has call paths deeper than Score-P records, and their time stands "
            "in nodes named COLLAPSE. Measure again with a higher "
            "SCOREP_PROFILING_MAX_CALLPATH_DEPTH."
        )


def _flaws_of_time(profile: Profile) -> Iterator[str]:
    tree, times = profile.tree, profile.times
    if not profile.in_seconds:
        unit = profile.metrics["time"].unit
        yield (
            f"{profile.path} holds its times in {'clock ticks' if unit == TICKS else unit}, "
            "not seconds. Measure again with "
            "SCOREP_PROFILING_FORMAT=cube4."
        )
    if times.is_difference:
        yield (
            f"{profile.path} has negative times, as the difference of two profiles has. To compare "
            "runs, give both to `cubetools diff`."
        )
    if times.impossible.any():
        broken = times.impossible & (tree.kind == NodeKind.TASK)
        yield (
            f"The times inside {tree.names[broken.argmax()]} are impossible, so only "
            "its stubs' time is used. Score-P cannot follow untied tasks: measure again "
            "without the untied clause."
        )
    if times.excess and times.excess > _HARMLESS_EXCESS * times.inclusive[tree.main_roots].sum():
        amount = f", by {units.seconds(times.excess)} in all" if profile.in_seconds else ""
        yield (
            f"In {profile.path}, some call paths take longer than their callers{amount}, as in a "
            "difference of two profiles or a faulty measurement. Those callers' exclusive time "
            "counts as 0."
        )
