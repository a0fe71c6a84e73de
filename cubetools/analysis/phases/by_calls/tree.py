"""The loops in one location's tree of calls. Each lies within one calling function.

The order of calls gives the loops. Times then place them, and drop those that do not matter.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cubetools.analysis.phases import thresholds
from cubetools.analysis.phases.by_calls.grammar import is_predictable, subtree_ids
from cubetools.analysis.phases.by_calls.log import Calls
from cubetools.analysis.phases.by_calls.repeats import (
    FUNCTION,
    MARK,
    MPI,
    OUTPUT,
    is_random,
    outermost_loops,
)
from cubetools.analysis.phases.loop import Loop, is_gradual
from cubetools.analysis.phases.thresholds import (
    ALIKE,
    BEYOND_CHANCE,
    FEWEST_INEXACT,
    MINOR,
)
from cubetools.arrays import Bytes, Ints, Range

_MOST_LEVELS = 3
_MOST_NAMED = 3


@dataclass(frozen=True)
class CallTree:
    calls: Calls
    sites: Calls
    traits: Bytes
    """By region."""

    @cached_property
    def _enter(self) -> Ints:
        return np.ascontiguousarray(self.calls["enter"])

    def loops(self, span: Range, run: int) -> list[Loop]:
        """Those that matter in a run of so many ticks."""
        found = self._below((0, len(self.calls)), span, run, 0)
        kept = _weighty(found, run, len(self.calls))
        return [self._with_inner(loop, 1) for loop in kept]

    def _below(self, rows: Range, span: Range, whole: int, level: int) -> list[Loop]:
        """The outermost loops among some rows, which are whole subtrees."""
        found, pending = [], [(rows, span)]
        while pending:
            (low, high), span = pending.pop()
            if high - low < 2:
                continue
            depths = self.calls["depth"][low:high]
            own = low + np.flatnonzero(depths <= depths[0])
            loops = [each for each in self._among(own, high, span, level) if each.duration > 0]
            found += loops
            enter, leave, ends = (
                self._enter[own],
                self.calls["leave"][own],
                np.append(own[1:], high),
            )
            is_open = (leave - enter >= thresholds.SHORTEST_LOOP * whole) & (ends - own > 2)
            # The levels of a recursion hold the same loops at every scale, unless one holds all.
            is_main_path = leave - enter >= (1 - MINOR) * (span[1] - span[0])
            is_open &= ~self.calls["is_recursive"][own] | is_main_path
            for loop in loops:
                # Beside its loop, a call of the same function is a warm-up or a last check.
                names = self.calls["region"][own]
                is_open &= ~np.isin(names, names[(leave > loop.start) & (enter < loop.end)])
            for at in np.flatnonzero(is_open):
                pending.append(((own[at] + 1, ends[at]), (enter[at], leave[at])))
        return found

    def _among(self, own: Ints, high: int, span: Range, level: int) -> list[Loop]:
        """The loops of one function's calls, of which the frequent ones may have been thinned."""
        thinned_from = self.sites["thinned_from"][self.calls["site"][own]]
        is_rare = (thinned_from == 0) | (thinned_from >= high)
        ends = np.append(own[1:], high)
        loops = self._search(own[is_rare], ends[is_rare], span, level)
        if is_rare.all() or any(loop.duration >= ALIKE * (span[1] - span[0]) for loop in loops):
            return loops
        # End at the rarest call, so that no round is cut short.
        names = self.calls["region"][own[own < thinned_from[~is_rare].min()]][::-1]
        counts = np.bincount(names)[names[: len(names) // 4 + 1]]
        is_whole = np.arange(len(own)) < len(names) - (counts.argmin() if len(names) else 0)
        early = self._search(own[is_whole], ends[is_whole], span, level)
        if early and self._enter[own[is_whole][-1]] <= early[-1].end + early[-1].period:
            early[-1] = self._continued(early[-1], own, span[1])
        return loops + [each for each in early if not any(map(each.overlap, loops))]

    def _continued(self, loop: Loop, own: Ints, limit: int) -> Loop:
        """Counts on by the numbers of the marker's few logged calls."""
        marks = self.calls[own[self.calls["region"][own] == loop.marker]]
        marks = marks[marks["enter"] >= loop.start]
        each = max(round(marks["enter"].searchsorted(loop.end) / loop.iterations), 1)
        site, first = self.sites[marks["site"][0]], marks["number"][0]
        calls, end = site["calls"], site["last_leave"]
        if end > limit:
            calls, end = marks["number"][-1] + 1, marks["leave"][-1]
        marks = marks[marks["number"] % each == 0]
        numbers, total = (marks["number"] - first) // each, (calls - first) // each
        bounds = marks["enter"] - (marks["enter"][0] - loop.start)
        is_later = (loop.iterations < numbers) & (numbers < total) & (bounds > loop.end)
        if not is_later.any():
            return loop
        return replace(
            loop,
            bounds=np.concatenate([loop.bounds, bounds[is_later], [end]]),
            numbers=np.concatenate([loop.numbers, numbers[is_later], [total]]),
        )

    def _search(self, own: Ints, ends: Ints, span: Range, level: int) -> list[Loop]:
        if len(own) < 2:
            return []
        names, every = (
            self.calls["region"][own],
            self.traits[self.calls["region"][own[0] : ends[-1]]],
        )
        traits = self.traits[names] | np.bitwise_or.reduceat(every, own - own[0]) & OUTPUT
        loops = []
        for found in sorted(outermost_loops(names, traits), key=lambda each: each[0]):
            cuts = self._regrouped(found, own, ends, traits)
            sizes = ends[cuts[1:] - 1] - own[cuts[:-1]]
            inside = np.bitwise_or.reduce(every[own[cuts[0]] - own[0] :][: sizes.sum()])
            loop = replace(
                self._placed(own, cuts, span),
                calls=int(sizes.sum()),
                has_work=bool(inside & FUNCTION),
                communicates=bool(inside & MPI),
            )
            is_recursion = self.calls["is_recursive"][own[cuts[0] : cuts[1]]].any()
            if not is_recursion and _is_convincing(loop, sizes, level):
                loops.append(loop)
        return loops

    def _regrouped(self, cuts: Ints, own: Ints, ends: Ints, traits: Bytes) -> Ints:
        """Iterations that call the same can be the parts of a step, such as the levels of a cycle.

        Then their subtrees or messages differ, in an order that repeats. Alike ones get one id.
        """
        rows = self.calls[own[cuts[0]] : ends[cuts[-1] - 1]]
        starts, inner = (
            own[cuts[:-1]] - own[cuts[0]],
            np.bitwise_or.reduceat(traits[: cuts[-1]], cuts[:-1]),
        )
        names = rows["region"].astype(np.int64)
        by_peer = names * 40503 + rows["peers"]
        tries, has_work = [(names, ALIKE)], (inner & FUNCTION).any()
        if not has_work:
            tries = [(by_peer * 40503 + rows["sizes"], ALIKE), (by_peer, ALIKE)]
            if (
                np.isin(names, names[: starts[1]]).all()
                and np.isin(names, names[starts[-1] :]).all()
            ):
                tries.append((names, 1.0))
        for details, alike in tries:
            ids = subtree_ids(details, starts, alike)
            if np.mean(ids[1:] == ids[:-1]) >= (ALIKE if has_work else 1) or not is_predictable(ids):
                continue
            found = sorted(
                outermost_loops(ids, inner & np.uint8(OUTPUT)), key=lambda each: each[0] - each[-1]
            )
            size = np.median(np.diff(found[0])) if found else 0
            # Where only the sizes of the messages change, one group runs on into the next.
            groups = [each for each in found if size > 1 and np.median(np.diff(each)) == size]
            if sum(each[-1] - each[0] for each in groups) < ALIKE * len(ids):
                continue
            group = np.sort(np.concatenate(groups))
            group = group[
                np.diff(group, prepend=-len(ids)) >= min(np.diff(found[0]).min(), size / 2)
            ]
            if len(group) > 2 and not is_random(group):
                return self._regrouped(cuts[group], own, ends, traits)
        return cuts

    def _placed(self, own: Ints, cuts: Ints, span: Range) -> Loop:
        """Unrecorded work lies before the calls or after them, as it does at the loop's ends."""
        leave, names = self.calls["leave"], self.calls["region"][own[cuts[0] : cuts[-1]]]
        begun, ended = self._enter[own[cuts[:-1]]], leave[own[cuts[1:] - 1]]
        earliest = leave[own[cuts[0] - 1]] if cuts[0] else span[0]
        latest = self._enter[own[cuts[-1]]] if cuts[-1] < len(own) else span[1]
        gaps = begun[1:] - ended[:-1]
        lead = min(gaps[:3].min(), begun[0] - earliest)
        if 2 * lead >= gaps[:3].min() and not self.traits[names[0]] & MARK:
            bounds = np.append(begun[0] - lead, ended)
        else:
            bounds = np.append(begun, min(ended[-1] + int(np.median(gaps[-3:])), latest))

        count, calls = len(begun), np.bincount(names)
        iteration = np.repeat(np.arange(count), np.diff(cuts))
        regions = np.flatnonzero(calls)
        by_region = np.argsort(names.astype(np.min_scalar_type(len(calls))), kind="stable")
        callers = np.split(iteration[by_region], np.cumsum(calls[regions])[:-1])
        callers = [each[np.diff(each, prepend=-1) > 0] for each in callers]
        spent = np.bincount(names, (leave - self._enter)[own[cuts[0] : cuts[-1]]])
        ranked = sorted(zip(regions, callers, strict=True), key=lambda each: -spent[each[0]])
        marker = min(ranked, key=lambda each: (-round(len(each[1]) / count, 1), calls[each[0]]))[0]
        extra = {
            round(np.median(np.diff(each))): int(region)
            for region, each in reversed(ranked)
            if 1 < len(each) < ALIKE * count and np.median(np.diff(each)) >= 2
        }
        return Loop(
            bounds.clip(*span),
            np.arange(count + 1),
            "calls",
            marker=int(marker),
            extra_steps=tuple((extra[every], every) for every in sorted(extra)[:_MOST_NAMED]),
        )

    def _with_inner(self, loop: Loop, level: int) -> Loop:
        """Searches the iteration with the median number of calls, among those logged in full."""
        rows = self._enter.searchsorted(loop.bounds)
        thinned = self.sites["thinned_from"]
        limit = thinned[(thinned > rows[0])].min(initial=rows[-1])
        whole = max(int(rows.searchsorted(limit, "right")) - 1, 1)
        sizes = np.diff(rows[: whole + 1])
        typical = np.flatnonzero(sizes == np.sort(sizes)[(whole - 1) // 2])
        at = typical[len(typical) // 2]
        start, end = loop.bounds[at : at + 2]
        if level >= _MOST_LEVELS or loop.numbers[at + 1] - loop.numbers[at] > 1:
            return loop
        found = self._below((rows[at], rows[at + 1]), (start, end), end - start, level)
        children = []
        for inner in sorted(found, key=lambda each: -each.duration):
            first, last = self._enter.searchsorted([inner.start, inner.end])
            if inner.duration < MINOR * (end - start) and last - first < ALIKE * sizes[at]:
                continue
            site = self.calls["site"][first:last][self.calls["region"][first:last] == inner.marker]
            marks = np.flatnonzero(self.calls["site"][: rows[whole]] == site[:1].sum())
            counts = np.diff(marks.searchsorted(rows[: whole + 1]))
            more = np.rint((counts - counts[at]) * inner.iterations / max(len(site), 1))
            trips = max(inner.iterations + int(more.min()), 0), inner.iterations + int(more.max())
            is_known = whole == loop.iterations and counts[at] < 2 * len(site)
            inner = replace(inner, trips=trips if is_known else None)
            children.append(self._with_inner(inner, level + 1))
        return replace(
            loop, children=tuple(sorted(children[:_MOST_NAMED], key=lambda each: each.start))
        )


def _is_convincing(loop: Loop, sizes: Ints, level: int) -> bool:
    """`sizes` are the calls of each iteration, with all that they call."""
    if loop.iterations == 2 and sizes.min() < ALIKE * sizes.max():
        return False
    if level:
        return loop.iterations >= thresholds.FEWEST_INNER
    # Two calls in random order also alternate, in short runs of any length.
    is_telling = (sizes >= BEYOND_CHANCE) | (
        np.abs(np.log(sizes / np.median(sizes))) < -np.log(ALIKE)
    )
    if sizes[is_telling].sum() - sizes.max() >= max(
        thresholds.CONVINCING_CALLS, ALIKE * (sizes.sum() - sizes.max())
    ):
        return True
    durations = np.diff(loop.bounds).clip(1)
    allowed = min(thresholds.SCATTER_AN_ITERATION * loop.iterations, thresholds.MOST_SCATTER)
    logs = np.log(durations)
    usual = np.argsort(np.abs(logs - np.median(logs)))[: len(logs) - len(logs) // BEYOND_CHANCE]
    is_steady = logs[usual].std() <= allowed or is_gradual(durations)
    return bool(is_steady and (loop.iterations >= FEWEST_INEXACT or sizes.min() > 2))


def _weighty(loops: list[Loop], run: int, calls: int) -> list[Loop]:
    """Short loops count where together they take a good share of the run."""
    short = sum(
        loop.duration
        for loop in loops
        if thresholds.SHORTEST_LOOP <= loop.duration / run < MINOR / 2
    )
    least = thresholds.SHORTEST_LOOP if short >= 2 * MINOR * run else MINOR / 2
    kept = [loop for loop in loops if loop.duration >= least * run or 2 * loop.calls > calls]
    # One function that is called for each element of some data makes no steps.
    steps = max((loop.iterations for loop in kept if loop.communicates), default=np.inf)
    return [
        loop
        for loop in kept
        if loop.communicates
        or loop.calls > loop.iterations
        or thresholds.NEGLIGIBLE * loop.iterations < steps
    ]
