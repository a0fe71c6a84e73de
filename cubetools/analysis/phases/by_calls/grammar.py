"""The phrases of a sequence, by Re-Pair, and the chains in which a phrase keeps coming back.

A description's length is counted in symbols. Each stretch from a phrase to its next occurrence
can be written out, or as "the same again" with corrections. What that saves is its gain.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubetools.analysis.phases.thresholds import ALIKE, FEWEST_INEXACT, MINOR
from cubetools.arrays import Floats, Ints
from cubetools.runtime.kernels import kernel

# These bound the time that a sequence without order can take.
_MOST_ROUNDS = _MOST_READINGS = 256
_MOST_CHAINS = 128


@dataclass(frozen=True, eq=False)
class Chain:
    """Occurrences of one phrase, with the gain from each to the next."""

    starts: Ints
    ends: Ints
    gains: Floats

    def __len__(self) -> int:
        return len(self.starts)

    def __lt__(self, other: "Chain") -> bool:
        """The one that saves more comes first."""
        return self.saved > other.saved

    @cached_property
    def saved(self) -> float:
        return float(self.gains.sum())

    @property
    def covered(self) -> int:
        return int((self.ends - self.starts).sum())

    @property
    def period(self) -> float:
        return float(self.starts[-1] - self.starts[0]) / len(self.gains)

    def part(self, first: int, stop: int) -> "Chain":
        return Chain(self.starts[first:stop], self.ends[first:stop], self.gains[first : stop - 1])

    def within(self, start: int, end: int) -> "Chain":
        first, stop = self.starts.searchsorted(start), self.ends.searchsorted(end, "right")
        return self.part(int(first), int(stop))

    def runs(self) -> Ints:
        """Where each run of adjacent occurrences begins, and where the last ends."""
        return np.flatnonzero(np.r_[True, self.ends[:-1] < self.starts[1:], True])


def paying_parts(chains: list[Chain], symbols: int) -> Iterator[Chain]:
    """The stretches that are shorter as a loop, by more than chance among so many symbols.

    They bridge a gap that costs less than what it joins.
    """
    for chain in (each for each in chains if len(each) > 1):
        first, last = _paying(chain.gains).T
        spans = chain.ends[last] - chain.starts[first]
        for at in np.argsort(-spans, kind="stable")[:_MOST_CHAINS]:
            part = chain.part(first[at], last[at] + 1)
            is_most = (
                len(part) >= FEWEST_INEXACT
                and 2 * spans[at] >= symbols
                and part.gains.mean() >= (1 - 3 * MINOR) * part.period
            )
            is_exact = part.covered >= ALIKE * spans[at]
            if is_exact or is_most or part.saved >= np.log(symbols) * part.period:
                yield part


def phrases(symbols: Ints) -> Iterator[Chain]:
    """All occurrences of each phrase that recurs. Symbols must count from 0."""
    counts, readings = np.zeros(symbols.max() + 1, np.int64), 0.0
    for starts, ends in sorted(_re_pair(symbols), key=lambda each: -(each[1] - each[0]).sum()):
        readings += (ends[-1] - starts[0]) / len(symbols)
        is_single = ends[0] - starts[0] == 1
        if readings <= (2 * _MOST_READINGS if is_single else _MOST_READINGS):
            yield Chain(starts, ends, gains(symbols, starts, ends, counts))


def _re_pair(symbols: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Names the commonest pairs, again and again. A run of one symbol counts as that symbol, so a
    phrase is the same however often the loops inside it go round.
    """
    starts, known = np.arange(len(symbols) + 1), int(symbols.max()) + 1
    new = starts[:-1]
    for _ in range(_MOST_ROUNDS):
        new = new[np.argsort(symbols[new].astype(np.min_scalar_type(known)), kind="stable")]
        for same in np.split(new, np.flatnonzero(np.diff(symbols[new])) + 1):
            if len(same) > 1:
                yield starts[same], starts[same + 1]
        is_first = np.diff(symbols, prepend=-1, append=-1) != 0
        symbols, starts = symbols[is_first[:-1]], starts[is_first]
        pair, counts = numbered(symbols[:-1] * known + symbols[1:])
        # A pair that never meets a commoner one would be Re-Pair's choice before its neighbours.
        rank = (counts * 2**32 + np.arange(len(counts)) * 0x9E3779B1 % 2**32)[pair]
        counts[pair[1:][rank[:-1] > rank[1:]]] = counts[pair[:-1][rank[:-1] < rank[1:]]] = 0
        taken = np.flatnonzero(counts[pair] > 1)
        if not len(taken):
            return
        symbols[taken] = known - 1 + np.cumsum(counts > 1)[pair[taken]]
        symbols, starts = np.delete(symbols, taken + 1), np.delete(starts, taken + 1)
        new, known = taken - np.arange(len(taken)), int(symbols.max()) + 1


def numbered(values: Ints) -> tuple[Ints, Ints]:
    """Each value's number among the distinct ones, and how often each of those occurs."""
    distinct, counts = np.unique(values, return_counts=True)
    return np.searchsorted(distinct, values), counts


@kernel
def gains(symbols: Ints, starts: Ints, ends: Ints, counts: Ints) -> Floats:
    """What each stretch saves, given the next. `counts` is a zero for each symbol, to work in."""
    saved = np.empty(len(starts) - 1)
    for at in range(len(saved)):
        start, middle = starts[at], starts[at + 1]
        length = shared = middle - start
        if ends[at] < middle:
            stop = starts[at + 2] if at + 2 < len(starts) else len(symbols)
            shared = 0
            for place in range(start, middle):
                counts[symbols[place]] += 1
            for place in range(middle, min(stop, middle + length)):
                shared += counts[symbols[place]] > 0
                counts[symbols[place]] -= 1
            for place in range(start, min(stop, middle + length)):
                counts[symbols[place]] = 0
        # Saying that a stretch is not quite the phrase has a small price too.
        saved[at] = round((shared - ALIKE * length) / (1 - ALIKE)) - (ends[at] < middle) / 2
    return saved


@kernel
def _paying(saved: Floats) -> Ints:
    """The first and last occurrence of each stretch whose sum of gains is at a peak."""
    found, count, first = np.empty((len(saved), 2), np.int64), 0, 0
    while first < len(saved):
        total, peak, last = 0.0, 0.0, first
        for at in range(first, len(saved)):
            total += saved[at]
            if total <= 0:
                break
            if total > peak:
                peak, last = total, at + 1
        found[count, 0], found[count, 1] = first, last
        count += last > first
        first = last + 1
    return found[:count]
