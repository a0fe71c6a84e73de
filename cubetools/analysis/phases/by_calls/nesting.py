"""Of several markers that count loops in the same stretch, picks the one of the outermost."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cubetools.analysis.phases.by_calls.calls import Calls
from cubetools.analysis.phases.by_calls.iterations import Iterations
from cubetools.analysis.phases.by_calls.markers import ANY
from cubetools.analysis.phases.by_calls.segments import describe_segments
from cubetools.analysis.phases.statistics import quartile_dispersion

_NEARLY_AS_LONG = 0.8
_FEWEST_OUTER_ITERATIONS = 5
_MANY_ITERATIONS = 8
_MANY_STEPS = 50
# People choose round intervals for what they do now and then.
_ROUND = 5
# The steps between calls that come at random scatter more than a solver's sweeps do.
_AT_RANDOM = 0.45


def outermost(
    calls: Calls, tried: list[Iterations], is_inner: bool
) -> tuple[Iterations, list[Iterations]]:
    """The loop that holds the others, and the rarer markers that are only extra steps of it."""
    widest = max(tried, key=lambda each: each.ticks)
    levels: list[list[Iterations]] = []
    for each in sorted(tried, key=len):
        if each.ticks >= _NEARLY_AS_LONG * widest.ticks or _fills_one_end(each, widest):
            if not levels or len(each) > 1.25 * len(levels[-1][0]) + 1:
                levels.append([])
            levels[-1].append(each)
    leaders = [_best_supported(level) for level in levels]
    for at, (outer, inner) in enumerate(pairwise(leaders)):
        is_covered = inner.ticks >= _NEARLY_AS_LONG * outer.ticks
        if not is_covered or not _is_extra_step(calls, outer, inner, is_inner):
            return _with_last_extras(outer, leaders[:at]), leaders[:at]
    return _with_last_extras(leaders[-1], leaders[:-1]), leaders[:-1]


def _with_last_extras(loop: Iterations, extras: list[Iterations]) -> Iterations:
    """What comes after each hundredth step belongs to the loop after the last one too."""
    end = loop.cuts[-1]
    for extra in extras:
        done = np.searchsorted(loop.marks, extra.marks)
        if done[-1] == len(loop.marks) == done[0] * len(done):
            end = max(end, extra.cuts[-1])
    return replace(loop, cuts=np.append(loop.cuts[:-1], end))


def _fills_one_end(outer: Iterations, widest: Iterations) -> bool:
    """Whether a loop is one phase of a longer stretch, in which its inner calls go on."""
    slack = 2 * (outer.cuts[-1] - outer.cuts[0]) / len(outer)
    is_flush = min(abs(outer.cuts[[0, -1]] - widest.cuts[[0, -1]])) <= slack
    is_large = _MANY_ITERATIONS <= len(outer) < len(widest) and outer.ticks >= widest.ticks / 4
    return bool(is_flush and is_large)


def _is_extra_step(calls: Calls, outer: Iterations, inner: Iterations, is_inner: bool) -> bool:
    """Tells `if (step % 10 == 0) output();` from a loop around a loop.

    Ten steps and then something else, ten times over, is both. It stays a nest unless the ends of
    the loop are ragged, or that something is output.
    """
    done = np.searchsorted(inner.marks, outer.marks)
    head, between, tail = done[0], np.diff(done), len(inner.marks) - done[-1]
    usual = float(np.median(between))
    is_erratic = between.min() <= 1 and between.max() > _ROUND
    if min(head, tail) >= 1 and (is_erratic or quartile_dispersion(between) >= _AT_RANDOM):
        return True
    if outer.marker.after != ANY and np.ptp(between) > 1:
        # A pair is the boundary between two runs of sweeps, so has a run on either side.
        return False
    is_few = len(outer) < _FEWEST_OUTER_ITERATIONS and not is_inner
    if usual < _ROUND or max(head, tail) > 2 * between.max():
        return bool(is_few and min(head, tail) >= 2)
    if np.ptp(between) > 1:
        is_inside = outer.cuts[0] >= inner.cuts[0] and outer.cuts[-1] <= inner.cuts[-1]
        return bool((is_inside or is_few) and min(head, tail) >= 2)
    if is_few and usual >= _MANY_STEPS:
        return True
    if min(abs(head + tail - usual * times) for times in (1, 2)) >= 2:
        return True
    # At step 0, one iteration precedes the extra step.
    return usual % _ROUND == 0 and (min(head, tail) == 1 or _only_writes(calls, outer, inner))


def _only_writes(calls: Calls, outer: Iterations, inner: Iterations) -> bool:
    """Whether the calls that an outer iteration adds to the inner ones serve only output."""
    one = np.arange(outer.cuts[1], outer.cuts[2])
    added = one[~describe_segments(calls, inner.marks).core[calls.path[one]]]
    writes = calls.writes[calls.path[added]]
    writing_until = np.maximum.accumulate(np.where(writes, calls.leave[added], 0))
    is_served = (calls.leave[added] <= writing_until) | calls.gathers[calls.path[added]]
    return bool(writes.any() and is_served.all())


def _best_supported(level: list[Iterations]) -> Iterations:
    """Of markers that count about the same loop, one whose count most call paths agree on."""
    longest = max(each.ticks * (1 + 1.5 / len(each)) for each in level)
    whole = [each for each in level if each.ticks * (1 + 3 / len(each)) >= 0.97 * longest]
    support: Counter[int] = Counter()
    for each in whole:
        support[len(each)] += each.marker.support
    return max(
        whole,
        key=lambda each: (support[len(each)], len(each) * (-1 if each.marker.after == ANY else 1)),
    )
