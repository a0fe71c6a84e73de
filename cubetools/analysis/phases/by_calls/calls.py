"""The calls of one location in their order, each named by its call path."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Ints, Mask, Range
from cubetools.formats.paraver.layout import RUNNING_STATE
from cubetools.model.trace import Batch, Kind, Trace
from cubetools.profile.region import Category, Region
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.stack import Stack, enter, leave, outermost_call

MOST_PATHS = 1 << 14
"""Call paths beyond this many share the number 0."""
MOST_CALLS = 1 << 20
_SLOTS = 4 * MOST_PATHS
_OUTPUT = re.compile(r"^MPI_(File_|Gather)|output|write|print|dump|save|checkpoint|snapshot", re.I)
_WORKSHARING_ROLES = ("loop", "single sblock", "section", "task", "untied task")
_CALLS, _PATHS, _CLOCK = range(3)
_FRAME = np.dtype([("path", "i4"), ("row", "i4")])
"""An open call, with its row in the log or -1."""


@dataclass(frozen=True)
class Calls:
    path: NDArray[np.int32]
    enter: Ints
    leave: Ints
    regions: Ints
    """The region that each call path ends in."""
    recursion: Ints
    """For each call path, the recursive one that it is or lies below, or 0."""
    worksharing: Ints
    """For each call path, the one that is_worksharing it out among threads, or 0."""
    writes: Mask
    gathers: Mask
    """For each call path, what `RegionMasks` says of its region."""
    breaks: Ints
    """A row of start and end for each time that this location flushed or did not measure."""

    def __len__(self) -> int:
        return len(self.path)

    @property
    def duration(self) -> int:
        return int(max(self.leave[0], self.leave[-1]) - self.enter[0])

    def share_below(self, ancestors: Ints, span: Range) -> float:
        """How many of some calls have such an ancestor: `recursion` or `worksharing`."""
        return float(np.mean(ancestors[self.path[span[0] : span[1]]] > 0))

    def own_time(self, places: Ints) -> Ints:
        """The ticks from each of some calls to the next, less the breaks."""
        ticks = self.enter[places]
        if len(self.breaks):
            starts, ends = self.breaks.T
            ticks -= np.append(0, np.cumsum(ends - starts))[np.searchsorted(starts, ticks)]
        own = np.diff(ticks)
        return own.clip(1, out=own)


def is_tool_region(region: Region) -> bool:
    """Whether a tool adds it between the program's calls."""
    return region == RUNNING_STATE or region.category in (Category.MEASUREMENT, Category.IDLE)


class RegionMasks(NamedTuple):
    """Mask by region."""

    ignored: Mask
    """What a tool adds between the program's calls."""
    writes: Mask
    """Output, as far as its role or name tells."""
    gathers: Mask
    """The collectives that often go with output."""
    is_worksharing: Mask
    """Worksharing regions and tasks: the runtime decides which thread runs them."""
    is_implicit_barrier: Mask
    """The barrier that ends such a construct, which all threads reach."""

    @classmethod
    def of(cls, trace: Trace) -> RegionMasks:
        rows = [
            (
                is_tool_region(each),
                each.role.startswith("file io") or bool(_OUTPUT.search(each.name)),
                each.name in ("MPI_Barrier", "MPI_Reduce"),
                each.paradigm == "openmp" and each.role in _WORKSHARING_ROLES,
                each.role == "implicit barrier",
            )
            for each in trace.regions
        ]
        return cls(*np.array(rows, np.bool_).reshape(-1, len(cls._fields)).T.copy())


class _Paths(NamedTuple):
    """What a location keeps from batch to batch."""

    counts: Ints
    keys: Ints
    numbers: NDArray[np.int32]
    regions: Ints
    recursion: Ints
    worksharing: Ints
    dropped: Mask
    spent: Ints


class CallLog:
    """Collects calls up to a limit. Its owner then makes room by dropping some."""

    def __init__(self, masks: RegionMasks, most: int) -> None:
        self._masks, self._most = masks, most
        self._paths = _Paths(
            counts=np.array([0, 1, 0]),
            keys=np.zeros(_SLOTS, np.int64),
            numbers=np.zeros(_SLOTS, np.int32),
            regions=np.full(MOST_PATHS, -1),
            recursion=np.zeros(MOST_PATHS, np.int64),
            worksharing=np.zeros(MOST_PATHS, np.int64),
            dropped=np.zeros(MOST_PATHS, np.bool_),
            spent=np.zeros(len(masks.ignored), np.int64),
        )
        self._stack = Stack.empty(len(masks.ignored), _FRAME)
        # Pages that are never written cost no memory.
        self._path = np.empty(most, np.int32)
        self._enter, self._leave = np.empty(most, np.int64), np.empty(most, np.int64)
        self._breaks: list[tuple[int, int]] = []
        self._off_since: int | None = None

    @property
    def spent(self) -> Ints:
        """The exclusive ticks of each region so far."""
        return self._paths.spent

    @property
    def is_complete(self) -> bool:
        return not self._paths.dropped.any()

    def add(self, batch: Batch) -> Iterator[None]:
        """Yields whenever it is full."""
        self._note_breaks(batch)
        events = batch.time, batch.kind, batch.ref
        self._stack = self._stack.with_room(len(batch.time))
        state = self._masks, self._paths, self._stack
        columns = self._path, self._enter, self._leave
        done = 0
        while (done := _log(*events, done, *state, *columns)) < len(batch.time):
            yield

    def _note_breaks(self, batch: Batch) -> None:
        kinds = batch.kind
        for at in np.flatnonzero(
            (kinds >= Kind.FLUSH.value) & (kinds <= Kind.MEASUREMENT_ON.value)
        ):
            now = int(batch.time[at])
            if kinds[at] == Kind.FLUSH:
                self._breaks.append((now, max(int(batch.value[at]), now)))
            elif kinds[at] == Kind.MEASUREMENT_OFF:
                self._off_since = now
            elif self._off_since is not None:
                self._breaks.append((self._off_since, now))
                self._off_since = None

    def calls(self) -> Calls:
        """A view of what it holds. Calls that are still open end at the latest event."""
        count, paths, clock = self._paths.counts
        regions, rows = self._paths.regions[:paths], self._open_rows()
        self._leave[rows[rows >= 0]] = clock
        return Calls(
            self._path[:count],
            self._enter[:count],
            self._leave[:count],
            regions,
            self._paths.recursion[:paths],
            self._paths.worksharing[:paths],
            np.append(self._masks.writes, False)[regions],
            np.append(self._masks.gathers, False)[regions],
            np.array(sorted(self._breaks), np.int64).reshape(-1, 2),
        )

    def drop_frequent(self) -> None:
        """Gives up the most frequent call paths for good, until half of the room is free."""
        counts = np.bincount(self._path, minlength=MOST_PATHS)
        rising = np.sort(counts)
        self._paths.dropped[counts >= rising[np.argmax(np.cumsum(rising) > self._most // 2)]] = True
        self._keep(~self._paths.dropped[self._path])

    def drop_first(self, count: int) -> None:
        """Drops so many calls from the front."""
        self._keep(np.arange(self._most) >= count)

    def _open_rows(self) -> NDArray[np.int32]:
        return self._stack.frames["row"][1 : self._stack.depth[0] + 1]

    def _keep(self, kept: Mask) -> None:
        rows = self._open_rows()
        rows[:] = np.where((rows >= 0) & kept[rows], np.cumsum(kept, dtype=np.int32)[rows] - 1, -1)
        count = self._paths.counts[_CALLS] = np.count_nonzero(kept)
        for column in (self._path, self._enter, self._leave):
            column[:count] = column[kept]


@inlined
def _slot(keys: Ints, key: int) -> int:
    slot = ((key * 0x9E3779B1) >> 15) % _SLOTS
    while keys[slot] != 0 and keys[slot] != key:
        slot = (slot + 1) % _SLOTS
    return slot


@kernel
def _log(
    times: Ints,
    kinds: NDArray[np.uint8],
    refs: NDArray[np.int32],
    first: int,
    masks: RegionMasks,
    paths: _Paths,
    stack: Stack,
    path_of: NDArray[np.int32],
    enters: Ints,
    leaves: Ints,
) -> int:
    """Returns the first event for which there was no room."""
    counts, keys, numbers, regions, recursion, worksharing, dropped, spent = paths
    calls, known, clock = counts[_CALLS], counts[_PATHS], counts[_CLOCK]
    depth, frames, done = stack.depth[0], stack.frames, len(times)
    for at in range(first, len(times)):
        kind, region = kinds[at], refs[at]
        if kind > Kind.LEAVE or masks.ignored[region]:
            continue
        if depth:
            spent[stack.regions[depth]] += times[at] - clock
        clock = times[at]
        if kind == Kind.LEAVE:
            below = leave(stack, depth, region)
            while depth > below:
                if frames[depth].row >= 0:
                    leaves[frames[depth].row] = clock
                depth -= 1
            continue
        if calls == len(path_of):
            done = at
            break
        # All levels of a recursion hang from its outermost call, which keeps the paths few.
        outermost = outermost_call(stack, depth, region)
        caller = outermost if outermost else depth
        parent = frames[caller].path
        key = parent + (region + 1) * (MOST_PATHS + 1)
        slot = _slot(keys, key)
        if keys[slot] == 0 and known < MOST_PATHS:
            keys[slot], numbers[slot], regions[known] = key, known, region
            recursion[known] = known if outermost else recursion[parent]
            ends_construct = masks.is_implicit_barrier[region] and caller > 1
            above = frames[caller - 1].path if ends_construct else parent
            worksharing[known] = known if masks.is_worksharing[region] else worksharing[above]
            known += 1
        path, row = numbers[slot], -1
        if not dropped[path]:
            path_of[calls], enters[calls] = path, clock
            row = calls
            calls += 1
        depth = enter(stack, depth, region)
        frames[depth].path, frames[depth].row = path, row
    counts[_CALLS], counts[_PATHS], counts[_CLOCK], stack.depth[0] = calls, known, clock, depth
    return done
