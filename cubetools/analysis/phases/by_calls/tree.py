"""The loops in one location's tree of calls. Each lies within one calling function.

The order of calls gives the loops. Times then place them, and drop those that do not matter.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cubetools.analysis.phases import thresholds
from cubetools.analysis.phases.by_calls.log import FUNCTION, MARK, MPI, OUTPUT, Calls
from cubetools.analysis.phases.by_calls.repeats import outermost_loops
from cubetools.analysis.phases.by_calls.subtrees import groups
from cubetools.analysis.phases.loop import Loop, is_gradual
from cubetools.analysis.phases.thresholds import ALIKE, BEYOND_CHANCE, MINOR, SHORTEST_LOOP
from cubetools.arrays import Bytes, Ints, Range

_DEEPEST = 128
_MOST_LEVELS = _MOST_NAMED = 3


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
            if high - low < 2 or self.calls["depth"][low] > _DEEPEST:
                continue
            depths = self.calls["depth"][low:high]
            own = low + np.flatnonzero(depths <= depths[0])
            ends, calls = np.append(own[1:], high), self.calls[own]
            lengths = calls["leave"] - calls["enter"]
            # A call like those of a loop is in it, or is its warm-up or a last check.
            explained = np.zeros(len(self.traits), np.int64)
            for loop in self._among(own, ends, span, level):
                first, last = calls["enter"].searchsorted([loop.start, loop.end])
                explained[calls["region"][first:last]] = loop.calls
                found += [loop] if loop.duration > 0 else []
            is_open = (lengths >= SHORTEST_LOOP * whole) & (ends - own > explained[calls["region"]])
            # The levels of a recursion hold the same loops at every scale, unless one holds all.
            is_open &= ~calls["is_recursive"] | (lengths >= (1 - MINOR) * (span[1] - span[0]))
            for at in np.flatnonzero(is_open):
                pending.append(((own[at] + 1, ends[at]), (calls["enter"][at], calls["leave"][at])))
        return found

    def _among(self, own: Ints, ends: Ints, span: Range, level: int) -> list[Loop]:
        """The loops of one function's calls, of which the frequent ones may have been thinned."""
        thinned_from = self.sites["thinned_from"][self.calls["site"][own]]
        is_rare = (thinned_from == 0) | (thinned_from >= ends[-1])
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
        names = self.calls["region"][own]
        every = self.traits[self.calls["region"][own[0] : ends[-1]]]
        traits = self.traits[names] | np.bitwise_or.reduceat(every, own - own[0]) & OUTPUT
        loops = []
        for cuts in sorted(outermost_loops(names, traits), key=lambda each: each[0]):
            while len(cuts) > thresholds.FEWEST_INEXACT:
                rows = self.calls[own[cuts[0]] : ends[cuts[-1] - 1]]
                inner = np.bitwise_or.reduceat(traits[: cuts[-1]], cuts[:-1])
                if (steps := groups(rows, own[cuts[:-1]] - own[cuts[0]], inner)) is None:
                    break
                cuts = cuts[steps]
            sizes = ends[cuts[1:] - 1] - own[cuts[:-1]]
            inside = np.bitwise_or.reduce(every[own[cuts[0]] - own[0] :][: sizes.sum()])
            marker, extra_steps = _names(self.calls[own[cuts[0] : cuts[-1]]], np.diff(cuts))
            is_one_call = sizes.sum() == np.ptp(cuts) and not np.ptp(names[cuts[0] : cuts[-1]])
            single_calls = None
            if is_one_call and not inside & FUNCTION:
                single_calls = self._bounds(own, np.arange(cuts[0], cuts[-1] + 1), span)
            loop = Loop(
                self._bounds(own, cuts, span),
                np.arange(len(cuts)),
                "calls",
                marker=marker,
                extra_steps=extra_steps,
                calls=int(sizes.sum()),
                communicates=bool(inside & MPI),
                single_calls=single_calls,
            )
            is_recursion = self.calls["is_recursive"][own[cuts[0] : cuts[1]]].any()
            if not is_recursion and _is_convincing(loop, sizes, level):
                loops.append(loop)
        return loops

    def _bounds(self, own: Ints, cuts: Ints, span: Range) -> Ints:
        """Unrecorded work lies before the calls or after them, as it does at the loop's ends."""
        leave, first = self.calls["leave"], self.calls[own[cuts[0]]]
        begun, ended = self._enter[own[cuts[:-1]]], leave[own[cuts[1:] - 1]]
        earliest = leave[own[cuts[0] - 1]] if cuts[0] else span[0]
        latest = self._enter[own[cuts[-1]]] if cuts[-1] < len(own) else span[1]
        gaps, room = begun[1:] - ended[:-1], begun[0] - earliest
        lead = room if room <= thresholds.SLOW * gaps[:3].max() else gaps[:3].min()
        # A mark begins what it marks.
        if 2 * lead >= gaps[:3].min() and not self.traits[first["region"]] & MARK:
            return np.append(begun[0] - lead, ended).clip(*span)
        return np.append(begun, min(ended[-1] + int(np.median(gaps[-3:])), latest)).clip(*span)

    def _with_inner(self, loop: Loop, level: int) -> Loop:
        """Searches an iteration of the median calls and length, among those logged in full."""
        rows = self._enter.searchsorted(loop.bounds)
        thinned = self.sites["thinned_from"]
        limit = thinned[(thinned > rows[0])].min(initial=rows[-1])
        whole = max(int(rows.searchsorted(limit, "right")) - 1, 1)
        sizes = np.diff(rows[: whole + 1])
        typical = np.flatnonzero(sizes == np.sort(sizes)[(whole - 1) // 2])
        at = typical[np.argsort(np.diff(loop.bounds)[typical])[(len(typical) - 1) // 2]]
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
        children = sorted(children[:_MOST_NAMED], key=lambda each: each.start)
        return replace(loop, children=tuple(children))


def _names(calls: Calls, lengths: Ints) -> tuple[int, tuple[tuple[int, int], ...]]:
    """The marker, which is the rarest call that every iteration makes, and the extra steps."""
    names, iteration = calls["region"], np.repeat(np.arange(len(lengths)), lengths)
    counts, spent = np.bincount(names), np.bincount(names, calls["leave"] - calls["enter"])
    regions = np.flatnonzero(counts).tolist()
    made_in = np.split(iteration[np.argsort(names, kind="stable")], counts[regions].cumsum()[:-1])
    gaps = {at: each[each > 0] for at, each in zip(regions, map(np.diff, made_in), strict=True)}
    share = {at: round((len(gaps[at]) + 1) / len(lengths), 1) for at in regions}
    # Of the calls that come equally often, the longest stands for all.
    extra = {
        round(np.median(gaps[at])): at
        for at in sorted(regions, key=spent.__getitem__)
        if len(gaps[at]) and share[at] < ALIKE and np.median(gaps[at]) >= 2
    }
    marker = min(regions, key=lambda at: (-share[at], counts[at], -spent[at]))
    return marker, tuple((extra[every], every) for every in sorted(extra)[:_MOST_NAMED])


def _is_convincing(loop: Loop, sizes: Ints, level: int) -> bool:
    """`sizes` are the calls of each iteration, with all that they call."""
    if loop.iterations == 2 and sizes.min() < ALIKE * sizes.max():
        return False
    if level:
        return loop.iterations >= thresholds.FEWEST_INNER
    # Two calls in random order also alternate, in short runs of any length.
    is_usual = np.abs(np.log(sizes / np.median(sizes))) < -np.log(ALIKE)
    saved = sizes[is_usual | (sizes >= BEYOND_CHANCE)].sum() - sizes.max()
    bits = saved * np.log2(min(sizes.min(), 2) + 1)
    needed = thresholds.CONVINCING_BITS * (2 if loop.iterations == 2 else 1)
    if bits >= needed and saved >= ALIKE * (sizes.sum() - sizes.max()):
        return True
    logs = np.log(np.diff(loop.bounds).clip(1))
    usual = np.argsort(np.abs(logs - np.median(logs)))[: len(logs) - len(logs) // BEYOND_CHANCE]
    allowed = min(thresholds.SCATTER_AN_ITERATION * loop.iterations, thresholds.MOST_SCATTER)
    is_steady = logs[usual].std() <= allowed or is_gradual(np.diff(loop.bounds))
    return bool(is_steady and (loop.iterations >= thresholds.FEWEST_INEXACT or sizes.min() > 2))


def _weighty(loops: list[Loop], run: int, calls: int) -> list[Loop]:
    """Short loops count where together they take a good share of the run."""
    shares = np.array([loop.duration for loop in loops]) / max(run, 1)
    short = shares[(shares >= SHORTEST_LOOP) & (shares < MINOR / 2)].sum()
    least = SHORTEST_LOOP if short >= 2 * MINOR else MINOR / 2
    kept = [loop for loop in loops if loop.duration >= least * run or 2 * loop.calls > calls]
    # Beside far fewer steps, one function that is called for each element of some data is none.
    steps = max((loop.iterations for loop in kept if loop.communicates), default=np.inf)
    many = [each for each in kept if each.calls == each.iterations > steps / thresholds.NEGLIGIBLE]
    return [loop for loop in kept if loop.communicates or loop not in many]
