"""Each call path's values by location, as finely as a page has room for.

All get their extremes. The heaviest get every location, and the next the largest of each block.
"""

from typing import Any

import numpy as np

from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints
from cubetools.profile.profile import Profile

_FEWEST_BLOCKS, _MOST_BLOCKS = 64, 1024
_BYTES_PER_VALUE = {7: 3.2, 3: 1.7}
"""Once deflated, by the number of significant digits."""
_DROPPED_BITS = 11


class SystemRows:
    def __init__(self, profile: Profile, kept: Ints, start: int, room: int, metrics: int) -> None:
        """The page opens on the node `start`, so that counts as the heaviest."""
        self._start = start
        self._profile, self._kept, self._room, self._metrics = profile, kept, room, metrics
        self._place = np.full(len(profile.tree), -1)
        self._place[kept] = np.arange(len(kept))
        locations = profile.locations
        names = profile.system.hosts if profile.system else [""] * len(locations)
        self._hosts = {name: at for at, name in enumerate(dict.fromkeys(names))}
        self._host = np.array([self._hosts[name] for name in names])
        self._order = np.lexsort((locations.thread, locations.rank, self._host))
        self._position = np.argsort(self._order)

    def system(self) -> dict[str, Any]:
        """The locations, host by host."""
        locations = self._profile.locations.only(self._order)
        odd = np.flatnonzero(locations.threads != 1).tolist()
        return {
            "hosts": list(self._hosts),
            "host": self._host[self._order],
            "rank": locations.rank,
            "thread": locations.thread,
            "labels": {str(at): locations.names[at] for at in odd},
        }

    def of(self, view: View, is_first: bool) -> dict[str, Any]:
        """The first metric has half of the room. A leaf's two forms are alike, so it gets one."""
        others = self._metrics - 1
        room = self._room // 2 // (1 if not others else 2 if is_first else 2 * others)
        has_callees = np.isin(self._kept, view.tree.parent)
        return {
            "exclusive": self._form(view, False, self._kept, room),
            "inclusive": self._form(view, True, self._kept[has_callees], room),
        }

    def _form(self, view: View, inclusive: bool, nodes: Ints, room: int) -> dict[str, Any]:
        width, count = len(self._order), len(self._kept)
        sizes = np.nan_to_num(view.ranking.inclusive if inclusive else view.ranking.exclusive)
        nodes = nodes[np.nan_to_num((view.inclusive if inclusive else view.exclusive)[nodes]) != 0]
        nodes = nodes[np.lexsort((-np.abs(sizes[nodes]), nodes != self._start))]
        digits = 7 if len(nodes) * width * _BYTES_PER_VALUE[7] <= room else 3
        whole, merged, step = _shared_out(len(nodes), width, int(room / _BYTES_PER_VALUE[digits]))
        slot = np.full(len(view.tree), -1)
        slot[nodes[: whole + merged]] = np.arange(whole + merged)
        firsts = np.arange(0, width, step)
        rows, blocks = np.empty((whole, width)), np.empty((merged, len(firsts)))
        extremes, where = np.zeros((2, count)), np.zeros((2, count), np.int64)
        for some, block in view.profile.blocks(view.metric.name, inclusive):
            if not (is_kept := self._place[some] >= 0).all():
                some, block = some[is_kept], block[is_kept]
            places = _places_of_extremes(block)
            extremes[:, self._place[some]] = block[np.arange(len(some)), places]
            where[:, self._place[some]] = places
            slots = slot[some]
            is_whole, is_merged = (slots >= 0) & (slots < whole), slots >= whole
            rows[slots[is_whole]] = block[is_whole].take(self._order, axis=1)
            ordered = block[is_merged].take(self._order, axis=1)
            blocks[slots[is_merged] - whole] = np.fmax.reduceat(ordered, firsts, axis=1)
        return {
            "least": _rounded(extremes[0], 7),
            "most": _rounded(extremes[1], 7),
            "least_at": self._position[where[0]],
            "most_at": self._position[where[1]],
            "slot": slot[self._kept],
            "rows": _rounded(rows, digits),
            "blocks": _rounded(blocks, digits),
            "step": step,
            "digits": digits,
        }


def _places_of_extremes(block: Floats) -> Ints:
    """In each row, those of the least and of the largest known value."""
    places = np.array([block.argmin(axis=1), block.argmax(axis=1)])
    has_unknown = np.isnan(block[np.arange(len(block)), places[0]])
    for own, sign in zip(places, (1, -1), strict=True):
        own[has_unknown] = np.fmin(sign * block[has_unknown], np.inf).argmin(axis=1)
    return places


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
