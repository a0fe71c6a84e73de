"""The outermost loops of a sequence of calls, by shortest description. It sees no times."""

import heapq
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cubetools.analysis.phases import thresholds
from cubetools.analysis.phases.by_calls.grammar import Chain, numbered, paying_parts, phrases
from cubetools.analysis.phases.by_calls.log import FUNCTION, MPI, OUTPUT, STARTS_MESSAGE
from cubetools.analysis.phases.thresholds import ALIKE, BEYOND_CHANCE, FEWEST_INNER, FEWEST_STEPS
from cubetools.arrays import Bytes, Ints, Range, runs

_MOST_CHAINS = 2048


def outermost_loops(names: Ints, traits: Bytes) -> Iterator[Ints]:
    """For each loop, the first call of each iteration and the call after the last.

    The chain that saves most takes its calls, and the others compete for those that are left.
    """
    symbols = numbered(names)[0]
    everywhere = list(phrases(symbols))
    chains = sorted(paying_parts(everywhere, len(symbols)))[:_MOST_CHAINS]
    queue, is_free = list(chains), np.ones(len(symbols), np.bool_)
    left = round(1 / thresholds.SHORTEST_LOOP)
    while queue and left:
        chain = heapq.heappop(queue)
        start, end = chain.starts[0], chain.ends[-1]
        is_untouched = is_free[start:end].all()
        rest = _parted(symbols, chain) if is_untouched else []
        if is_untouched and not rest:
            room = next(each for each in runs(is_free) if each[1] >= end)
            cuts = _cuts(symbols, _outermost(chain, chains, room), room)
            cuts = _trimmed(symbols, _flattened(symbols, traits, everywhere, cuts, room))
            left -= 1
            yield from _split(cuts) if len(cuts) > 2 else ()
            is_free[cuts[0] : cuts[-1]] = is_free[max(start, cuts[0])] = False
        if not rest:
            rest = [chain.within(*each) for each in start + np.array(runs(is_free[start:end]))]
        for part in paying_parts(rest, len(symbols)):
            heapq.heappush(queue, part)


def _parted(symbols: Ints, chain: Chain) -> list[Chain]:
    """Two loops that share a call are not one."""
    after = int(chain.gains.argmin()) + 1
    start, middle, end = chain.starts[0], chain.starts[after], chain.ends[-1]
    one, other = symbols[start:middle], symbols[middle:end]
    if chain.gains.min() >= 0 or np.isin(other, one).mean() >= ALIKE:
        return []
    return [chain.part(0, after), chain.part(after, len(chain))]


def _outermost(inner: Chain, chains: list[Chain], room: Range) -> Chain:
    """Describing the runs of a loop as one more loop saves again, if it describes them well."""

    def holds(outer: Chain) -> bool:
        if len(outer) < 2 or ALIKE * outer.period < inner.period:
            return False
        covered = len(inner.within(outer.starts[0], outer.starts[-1] + round(outer.period)))
        is_beyond_chance = len(outer) >= BEYOND_CHANCE and not is_random(outer.starts)
        is_close = outer.gains.mean() >= ALIKE * outer.period
        return bool(is_close and covered and (is_beyond_chance or covered >= ALIKE * len(inner)))

    start, end = inner.starts[0], inner.ends[-1]
    near = (each for each in chains if each.starts[0] < end and start < each.ends[-1])
    outer = min(filter(holds, (each.within(*room) for each in near)), default=None)
    return inner if outer is None else _outermost(outer, chains, room)


def is_random(places: Ints) -> bool:
    """The gaps between chance events scatter by about as much as their mean."""
    return bool(np.diff(places).std() >= ALIKE * np.diff(places).mean())


def _cuts(symbols: Ints, chain: Chain, room: Range) -> Ints:
    """A phrase need not begin the iteration, nor fill it. The loop's two ends tell."""
    (first, second), (before, last) = chain.starts[:2], chain.starts[-2:]
    is_whole = chain.ends[-1] - last >= ALIKE * (last - before) or chain.ends[-2] == last
    cuts = np.append(chain.starts, chain.ends[-1]) if is_whole else chain.starts
    head = _leading(symbols[room[0] : first][::-1], symbols[first + 1 : second])
    tail = _leading(symbols[cuts[-1] : room[1]], symbols[cuts[-2] : cuts[-1]])
    enough = ALIKE * (cuts[-1] - cuts[-2])
    if head + tail < enough:
        return cuts
    return np.append(cuts - head * (tail < enough), cuts[-1] + tail)


def _leading(calls: Ints, iteration: Ints) -> int:
    """How many of the calls, from the first on, one iteration could make."""
    left = np.bincount(iteration).tolist()
    for count, call in enumerate(calls[: len(iteration)].tolist()):
        if call >= len(left) or not left[call]:
            return count
        left[call] -= 1
    return min(len(calls), len(iteration))


def _flattened(
    symbols: Ints, traits: Bytes, everywhere: list[Chain], cuts: Ints, room: Range
) -> Ints:
    """Rounds of steps and then something else can be one loop, with an optional part."""
    steps = _steps(everywhere, cuts, room)
    if steps is None or not _is_optional(symbols, traits, steps, cuts):
        return cuts
    step, reach = slice(steps.starts[1], steps.ends[1]), np.diff(steps.starts).max()
    low, high = min(steps.starts[0], cuts[0]), max(steps.ends[-1], cuts[-1])
    low -= _leading(symbols[room[0] : low][::-1][:reach], symbols[low:high])
    high += _leading(symbols[high : room[1]][:reach], symbols[low:high])
    # The optional calls may lie inside a step, so count by a call that most agree on.
    places = low + np.flatnonzero(np.diff(symbols[low:high], prepend=-1))
    names, starts = symbols[places], steps.starts
    once = np.flatnonzero(np.bincount(names[(step.start <= places) & (places < step.stop)]) == 1)
    if step.stop - step.start > 1 and len(once):
        counts = np.bincount(names)[once]
        first = np.isin(names, once[counts == np.sort(counts)[(len(once) - 1) // 2]]).argmax()
        starts = places[names == names[first]] - min(places[first] - low, step.stop - step.start)
    found = np.r_[low, starts[1:], high]
    return _flattened(symbols, traits, everywhere, found, room) if len(found) > len(cuts) else cuts


def _steps(everywhere: list[Chain], cuts: Ints, room: Range) -> Chain | None:
    """The phrase of which each round is mostly one run, with any runs just outside the rounds."""
    rounds, best, covered = len(cuts) - 1, None, (cuts[-1] - cuts[0]) / 2
    for phrase in (each for each in everywhere if len(each) >= 2 * rounds):
        inside = phrase.within(cuts[0], cuts[-1])
        is_one_run_each = len(inside) >= 2 * rounds and abs(len(inside.runs()) - rounds - 1) <= 1
        if is_one_run_each and inside.covered >= covered and len(inside.runs()) > 2:
            best, covered = phrase.within(*room), inside.covered
            gaps = inside.starts[1:] - inside.ends[:-1]
    if best is None:
        return None
    ends, gap = best.runs(), gaps[gaps > 0].min()
    firsts, lasts = best.starts[ends[:-1]], best.ends[ends[1:] - 1]
    near = np.flatnonzero((firsts <= cuts[-1] + gap) & (lasts >= cuts[0] - gap))
    return best.part(ends[near[0]], ends[near[-1] + 1])


def _is_optional(symbols: Ints, traits: Bytes, steps: Chain, cuts: Ints) -> bool:
    """Tells a loop with an optional part from a nest, which is as short to describe."""
    ends = steps.runs()
    lengths, after = np.diff(ends), ends[1:-1]
    at = after[(steps.starts[after] - steps.ends[after - 1]).argmin()]
    step, extra = slice(steps.starts[1], steps.ends[1]), slice(steps.ends[at - 1], steps.starts[at])
    # Calls that only start messages go round the neighbours, within a step.
    if (traits[step] & STARTS_MESSAGE).all():
        return False
    own, added = (np.bitwise_or.reduce(traits[each]) for each in (step, extra))
    size, inner, outer = step.stop - step.start, lengths[1:-1], lengths[[0, -1]]
    usual = np.median(inner if len(inner) else lengths)
    is_regular = np.mean(inner == usual) >= ALIKE if len(inner) > 1 else np.ptp(lengths) <= 1
    is_variant = ALIKE <= np.isin(symbols[extra], symbols[step]).sum() / size <= 1 / ALIKE
    is_copy = is_variant and own & FUNCTION
    if (is_copy and not is_regular) or (usual < FEWEST_INNER and is_random(ends)):
        return True
    if lengths.max() + is_variant < FEWEST_STEPS:
        return False

    # A nest has its other calls in every round, and so at one of its ends.
    is_open = steps.starts[0] <= cuts[0] and steps.ends[-1] >= cuts[-1]
    is_open |= len(cuts) == 3 and lengths.min() < ALIKE * lengths.max()
    if is_open and len(lengths) <= 3:
        return True
    if not is_regular:
        return bool(is_open and is_random(ends))
    is_short = outer.max() <= usual and outer.min() < usual and outer.sum() != usual + 1
    is_output = added & ~own & OUTPUT and (size > 1 or not own & MPI)
    # Within one function, an `if` is likelier than a nest around so many calls, or a copy of them.
    is_rich = np.unique(symbols[step][traits[step] & FUNCTION > 0]).size >= FEWEST_STEPS
    return bool(is_short or is_output or is_rich or is_copy)


def _trimmed(symbols: Ints, cuts: Ints) -> Ints:
    """Leaves out what belongs to the set-up or the end, though it looks like the loop."""
    if len(cuts) <= BEYOND_CHANCE:
        return cuts
    # A call that never comes again parts a warm-up from the loop.
    warm = cuts[FEWEST_INNER - 1]
    foreign = np.flatnonzero(~np.isin(symbols[cuts[0] : warm], symbols[warm : cuts[-1]]))
    cuts = cuts.compress(cuts > cuts[0] + foreign.max(initial=-1))
    if np.ptp(lengths := np.diff(cuts[1:-1])) == 0:
        return cuts.clip(cuts[1] - lengths[0], cuts[-2] + lengths[0])
    return cuts


def _split(cuts: Ints) -> Iterator[Ints]:
    """A loop whose inner count is one constant and then quite another is two loops."""
    lengths = np.diff(cuts)
    changes = np.flatnonzero(np.diff(lengths)) + 1
    sides = np.sort([lengths[changes - 1], lengths[changes]], axis=0)
    ends = [0, *changes, len(lengths)]
    if np.diff(ends).min() < BEYOND_CHANCE or (2 * sides[0] > sides[1]).any():
        ends = [0, len(lengths)]
    return (cuts[first : last + 1] for first, last in pairwise(ends))
