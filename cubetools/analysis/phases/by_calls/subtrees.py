"""Iterations that call the same can be the parts of a step, such as the levels of a cycle.

Then their subtrees or messages differ, in an order that repeats. Alike ones get one id, and the
sequence of ids is searched like one of calls.
"""

import numpy as np

from cubetools.analysis.phases.by_calls.grammar import numbered
from cubetools.analysis.phases.by_calls.log import FUNCTION, OUTPUT, PRIME, Calls
from cubetools.analysis.phases.by_calls.repeats import is_random, outermost_loops
from cubetools.analysis.phases.thresholds import ALIKE
from cubetools.arrays import Bytes, Ints

# These bound the time and the memory.
_MOST_KINDS, _MOST_LEADERS = 4096, 128


def groups(rows: Calls, starts: Ints, traits: Bytes) -> Ints | None:
    """Which iterations begin a step, and where the last ends. They start at some of the rows."""
    names = rows["region"].astype(np.int64)
    tries, has_work = [(names, ALIKE)], (traits & FUNCTION).mean() >= ALIKE
    if not has_work:
        by_peer = names * PRIME + rows["peers"]
        tries = [(by_peer * PRIME + rows["sizes"], ALIKE), (by_peer, ALIKE)]
        # Without a call of its own, an outer loop shows only in the counts.
        if all(np.isin(names, end).all() for end in (names[: starts[1]], names[starts[-1] :])):
            tries.append((names, 1.0))
    for details, alike in tries:
        ids = _ids(details, starts, alike)
        unchanged = np.mean(ids[1:] == ids[:-1])
        if unchanged >= (ALIKE if has_work else 1) or not _is_predictable(ids):
            continue
        found = list(outermost_loops(ids, traits & np.uint8(OUTPUT)))
        sizes = np.diff(max(found, key=np.ptp, default=np.arange(2)))
        # Where only the sizes of the messages change, one loop runs on into the next.
        same = [each for each in found if 1 < np.median(np.diff(each)) == np.median(sizes)]
        if sum(map(np.ptp, same)) >= ALIKE * len(ids):
            cuts = np.sort(np.concatenate(same))
            is_apart = np.diff(cuts, prepend=-len(ids)) >= min(sizes.min(), np.median(sizes) / 2)
            if is_apart.sum() > 2 and not is_random(cuts[is_apart]):
                return cuts.compress(is_apart)
    return None


def _ids(details: Ints, starts: Ints, alike: float) -> Ints:
    """An id for each stretch from a start to the next. Those that share so much get the same."""
    mixed = details * 0x2545F4914F6CDD1D
    mixed ^= mixed >> 29
    ids, counts = numbered(np.add.reduceat(mixed, starts))
    if alike == 1 or len(counts) == 1:
        return ids
    if len(counts) > _MOST_KINDS:
        return np.zeros_like(ids)
    cells = np.repeat(ids, np.diff(starts, append=len(details))) << 9 | mixed >> 40 & 511
    bags = np.bincount(cells, minlength=len(counts) << 9).reshape(len(counts), -1) / counts[:, None]
    sizes, leader = bags.sum(axis=1), np.arange(len(counts))
    rest = np.argsort(-counts, kind="stable")
    for _ in range(_MOST_LEADERS):
        if len(rest):
            shared = np.minimum(bags[rest], bags[rest[0]]).sum(axis=1)
            is_alike = shared > alike * np.maximum(sizes[rest], sizes[rest[0]])
            leader[rest[is_alike]], rest = rest[0], rest[~is_alike]
    return leader[ids]


def _is_predictable(ids: Ints) -> bool:
    """Whether two ids in a row are mostly followed by what followed them the last time."""
    contexts = ids[:-2] * (ids.max() + 1) + ids[1:-1]
    order = np.argsort(contexts, kind="stable")
    is_right = np.diff(ids[2:][order])[np.diff(contexts[order]) == 0] == 0
    return bool(len(is_right) and is_right.mean() > ALIKE)
