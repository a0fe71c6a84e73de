"""Each call path's values by location, as finely as a page has room for.

All get their extremes. The heaviest get every location, and the next the largest of each block.
"""

from typing import Any

import numpy as np

from cubetools.analysis.tree.sums import extremes_of
from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints
from cubetools.profile.profile import Profile

_FEWEST_BLOCKS, _MOST_BLOCKS = 64, 1024
_BYTES_PER_VALUE = {7: 3.2, 3: 1.7}
"""Once deflated, by the number of significant digits."""
_DROPPED_BITS = 11


class SystemRows:
    def __init__(self, profile: Profile, kept: Ints, start: int) -> None:
        """The page opens on the node `start`, so that counts as the heaviest."""
        self._kept, self._start = kept, start
        hosts: dict[str, int] = {}
        names = profile.system.hosts if profile.system else [""] * len(profile.locations)
        host = np.array([hosts.setdefault(name, len(hosts)) for name in names])
        self._order = np.lexsort((profile.locations.thread, profile.locations.rank, host))
        locations = profile.locations.only(self._order)
        odd = np.flatnonzero(locations.threads != 1).tolist()
        labels = {str(at): locations.names[at] for at in odd}
        self.system = {"hosts": list(hosts), "host": host[self._order], "labels": labels}
        self.system |= {"rank": locations.rank, "thread": locations.thread}

    def of(self, view: View, room: int) -> dict[str, Any]:
        """A leaf's two forms are alike, so it gets one."""
        has_callees = np.isin(self._kept, view.tree.parent)
        return {
            "exclusive": self._form(view, False, self._kept, room // 2),
            "inclusive": self._form(view, True, self._kept[has_callees], room // 2),
        }

    def _form(self, view: View, inclusive: bool, nodes: Ints, room: int) -> dict[str, Any]:
        width, sizes = len(self._order), np.nan_to_num(view.ranking.values(inclusive))
        nodes = nodes[np.nan_to_num(view.values(inclusive)[nodes]) != 0]
        nodes = nodes[np.lexsort((-np.abs(sizes[nodes]), nodes != self._start))]
        digits = 7 if len(nodes) * width * _BYTES_PER_VALUE[7] <= room else 3
        whole, merged, step = _shared_out(len(nodes), width, int(room / _BYTES_PER_VALUE[digits]))
        slot, place = np.full((2, len(view.tree)), -1)
        slot[nodes[: whole + merged]] = np.arange(whole + merged)
        place[self._kept] = np.arange(len(self._kept))
        firsts = np.arange(0, width, step)
        rows, blocks = np.empty((whole, width)), np.empty((merged, len(firsts)))
        extremes, where = np.zeros((2, len(self._kept))), np.zeros((2, len(self._kept)), np.int64)
        for some, block in view.profile.blocks(view.metric.name, inclusive):
            if not (is_kept := place[some] >= 0).all():
                some, block = some[is_kept], block[is_kept]
            extremes[:, place[some]], where[:, place[some]] = extremes_of(block)
            slots = slot[some]
            is_whole, is_merged = (slots >= 0) & (slots < whole), slots >= whole
            rows[slots[is_whole]] = block[is_whole].take(self._order, axis=1)
            ordered = block[is_merged].take(self._order, axis=1)
            blocks[slots[is_merged] - whole] = np.fmax.reduceat(ordered, firsts, axis=1)
        least_at, most_at = np.argsort(self._order)[where]
        return {
            "least": _rounded(extremes[0], 7),
            "most": _rounded(extremes[1], 7),
            "least_at": least_at,
            "most_at": most_at,
            "slot": slot[self._kept],
            "rows": _rounded(rows, digits),
            "blocks": _rounded(blocks, digits),
            "step": step,
            "digits": digits,
        }


def _shared_out(rows: int, width: int, values: int) -> tuple[int, int, int]:
    """How many rows stay whole, how many are merged into blocks, and a block's length."""
    if rows * width <= values or width <= 2 * _FEWEST_BLOCKS:
        return min(rows, values // width), 0, width
    whole = 2 * values // 3 // width
    values -= whole * width
    blocks = int(np.clip(values // (rows - whole), _FEWEST_BLOCKS, _MOST_BLOCKS))
    return whole, min(rows - whole, values // blocks), max(2, -(-width // blocks))


def _rounded(values: Floats, digits: int) -> Any:
    """Low bits that are 0 deflate to nothing."""
    with np.errstate(over="ignore"):
        singles = values.astype(np.float32).ravel()
    if digits == 3:
        bits = singles.view(np.uint32)
        bits += 1 << _DROPPED_BITS - 1
        bits &= 0xFFFFFFFF >> _DROPPED_BITS << _DROPPED_BITS
    return singles
