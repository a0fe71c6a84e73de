"""Chooses the locations to ask for their loops, and settles what they disagree on."""

from dataclasses import dataclass, replace

from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.witness import Testimony
from cubetools.trace.events import Trace

_SAME_STRETCH = 0.8


@dataclass(frozen=True)
class _Claim:
    loop: Loop
    is_main_thread: bool


def witnesses(trace: Trace) -> tuple[list[int], list[int]]:
    """The locations to ask first, and those to ask if these have no loop."""
    mains, threads, streams = list[int](), list[int](), list[int]()
    for at, location in enumerate(trace.locations):
        if location.type == "gpu":
            streams.append(at)
        elif location.type == "cpu":
            (threads if location.thread else mains).append(at)
    # The first rank often has duties of its own, so it takes two others to outvote it.
    first = sorted({*mains[:2], *mains[-1:]})
    # With tasks, any one thread may be the one that runs the loop.
    first += _spread(threads, 2) if len(first) <= 1 else []
    # A host can queue up a whole loop of kernels in a moment.
    first += streams[:1]
    others = _spread(mains, 3) + _spread(threads, 2) + _spread(streams, 3)
    return first, [each for each in others if each not in first]


def _spread(locations: list[int], count: int) -> list[int]:
    if not locations:
        return []
    last = len(locations) - 1
    return sorted({locations[round(at * last / max(count - 1, 1))] for at in range(count)})


def agreed_loops(trace: Trace, testimonies: list[Testimony]) -> list[Loop]:
    """Loops that do not overlap, in time order."""
    claims = [
        _Claim(replace(loop, location=each.location), trace.locations[each.location].thread == 0)
        for each in testimonies
        for loop in each.loops
    ]
    agreed: list[Loop] = []
    while claims:
        widest = max(claims, key=lambda claim: claim.loop.duration)
        rivals = [claim for claim in claims if _is_rival(claim, widest)]
        chosen = _choose(rivals)
        agreed.append(chosen)
        claims = [
            replace(claim, loop=rest)
            for claim in claims
            if claim not in rivals and (rest := _apart_from(claim.loop, chosen))
        ]
    return sorted(agreed, key=lambda loop: loop.start)


def _is_rival(claim: _Claim, widest: _Claim) -> bool:
    """A worker misses the serial calls that part a warm-up from the loop, so may run on."""
    loop, other = claim.loop, widest.loop
    if claim.is_main_thread and not widest.is_main_thread:
        shared = other.within(loop.start, loop.end)
        if shared and shared.iterations >= _SAME_STRETCH * other.iterations:
            return True
    return loop.overlap(other) >= _SAME_STRETCH * other.duration


def _choose(rivals: list[_Claim]) -> Loop:
    """The loop that most ranks run. A worker thread sees only the inner one, so has no vote."""
    voters = [claim.loop for claim in rivals if claim.is_main_thread]

    def support(claim: _Claim) -> tuple[bool, int, bool, bool, int]:
        wanted = claim.loop.iterations
        votes = sum(any(_alike(wanted, count) for count in _counts(loop)) for loop in voters)
        holds_others = any(
            _alike(other.loop.iterations, count)
            for other in rivals
            for count in _counts(claim.loop)[1:]
        )
        exact = sum(other.loop.iterations == wanted for other in rivals)
        return claim.loop.marker >= 0, votes, holds_others, claim.is_main_thread, exact

    chosen = max(rivals, key=support).loop
    for claim in rivals:
        is_outer = 2 * claim.loop.iterations <= chosen.iterations and claim.loop.children
        if is_outer and not claim.is_main_thread:
            chosen = claim.loop
    others = [
        (claim.loop.location, claim.loop.iterations)
        for claim in rivals
        if claim.is_main_thread
        and not any(_alike(a, b) for a in _counts(claim.loop) for b in _counts(chosen))
    ]
    # A rank that arrives early waits in its first iteration. The loop starts when all are there.
    starts = [loop.start for loop in voters if loop.iterations == chosen.iterations]
    start = max((each for each in starts if each < chosen.bounds[1]), default=chosen.start)
    if start - chosen.start > chosen.period / 2:
        chosen = chosen.mapped(lambda bounds: bounds.clip(start))
    return replace(chosen, elsewhere=tuple(others))


def _counts(loop: Loop) -> list[int]:
    """Its iterations, and those of each inner loop in all."""
    inner = (count for child in loop.children for count in _counts(child))
    return [loop.iterations, *(loop.iterations * count for count in inner)]


def _alike(one: int, other: int) -> bool:
    return abs(one - other) <= 1 + 0.02 * one


def _apart_from(loop: Loop, taken: Loop) -> Loop | None:
    if not loop.overlap(taken):
        return loop
    if loop.overlap(taken) > loop.duration / 2:
        return None
    # Ranks enter a loop at slightly different times. That must cost no iteration.
    is_earlier = loop.start < taken.start
    if loop.overlap(taken) < loop.period:
        low, high = (loop.start, taken.start) if is_earlier else (taken.end, loop.end)
        return replace(loop, bounds=loop.bounds.clip(low, high))
    return loop.within(loop.start, taken.start) if is_earlier else loop.within(taken.end, loop.end)
