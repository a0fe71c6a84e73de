"""Where a profile's values were measured."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np

from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError
from cubetools.units import counted

Numbers: TypeAlias = int | str | Iterable[int]
"""Ranks or threads. A text is like `0,4-7`."""
_MOST_RANGES = 5
_MOST_GROUPS = 3


@dataclass(frozen=True, eq=False)
class Locations:
    """One entry for each column of a profile's values."""

    rank: Ints
    thread: Ints
    """Counts from 0 within each process."""
    threads: Ints
    """How many CPU threads it stands for: 0 for a device, over 1 where Score-P summed them."""
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.rank)

    def only(self, chosen: Ints) -> "Locations":
        names = [self.names[at] for at in chosen.tolist()]
        return Locations(self.rank[chosen], self.thread[chosen], self.threads[chosen], names)

    @property
    def is_cpu(self) -> Mask:
        return self.threads > 0

    @property
    def are_aggregated(self) -> bool:
        return bool((self.threads > 1).any())

    @cached_property
    def threads_by_rank(self) -> Ints:
        _, process = np.unique(self.rank[self.is_cpu], return_inverse=True)
        return np.bincount(process, weights=self.threads[self.is_cpu]).astype(np.int64)

    @property
    def ranks(self) -> int:
        return len(self.threads_by_rank)

    @property
    def threads_per_rank(self) -> int:
        return int(self.threads_by_rank.max(initial=1))

    @property
    def workers(self) -> int:
        """All CPU threads of all ranks."""
        return int(self.threads.sum())

    @property
    def layout(self) -> str:
        """`2 threads`, `4 ranks`, or `4 ranks × 2 threads`."""
        ranks, threads = self.ranks, self.threads_per_rank
        if ranks <= 1:
            return counted(threads, "thread")
        up_to = "up to " if self.workers < ranks * threads else ""
        each = f" × {up_to}{counted(threads, 'thread')}" if threads > 1 else ""
        return counted(ranks, "rank") + each

    def name(self, chosen: Mask) -> str:
        """`ranks 0-3`, `thread 1`, `thread 0 of every rank`, or `rank 0; rank 2, thread 1`."""
        if self.ranks == 1:
            return name_workers(None, self.thread[chosen])
        threads_of = defaultdict(list)
        for rank, thread in np.c_[self.rank, self.thread][chosen].tolist():
            threads_of[rank].append(thread)
        team_sizes, ranks_with = Counter(self.rank[self.is_cpu].tolist()), defaultdict(list)
        is_aggregated = self.are_aggregated
        for rank, threads in threads_of.items():
            is_whole = is_aggregated or len(threads) >= team_sizes[rank]
            ranks_with[() if is_whole else tuple(threads)].append(rank)
        if len(ranks_with) > _MOST_GROUPS:
            return f"threads of {name_workers(threads_of)}"
        return "; ".join(
            f"{name_workers(None, threads)} of every rank"
            if threads and len(ranks) == self.ranks
            else name_workers(ranks, threads or None)
            for threads, ranks in ranks_with.items()
        )


def overloaded(loads: Floats) -> Mask:
    """Those above the widest gap between the loads that lies above their mean, or around it."""
    falling = np.sort(loads)[::-1][: (loads > loads.mean()).sum() + 1]
    return loads >= float(falling[np.diff(falling).argmin() if len(falling) > 1 else 0])


def name_workers(ranks: Iterable[int] | None, threads: Iterable[int] | None = None) -> str:
    """`ranks 0-3 and 7`, `thread 1`, or `rank 2, thread 1`. Give None for what has no number."""
    named = (("rank", ranks), ("thread", threads))
    return ", ".join(_numbered(noun, numbers) for noun, numbers in named if numbers is not None)


def _numbered(noun: str, numbers: Iterable[int]) -> str:
    ordered = np.unique(np.fromiter(numbers, np.int64))
    blocks = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    parts = [
        part
        for each in blocks[:_MOST_RANGES]
        for part in (map(str, each) if len(each) < 3 else [f"{each[0]}-{each[-1]}"])
    ]
    if rest := sum(map(len, blocks[_MOST_RANGES:])):
        parts.append(f"{rest:,} more")
    if len(parts) > 1:
        parts[-2:] = [" and ".join(parts[-2:])]
    return f"{noun}{'s' if len(ordered) > 1 else ''} {', '.join(parts)}"


def among(wanted: Numbers, own: Ints, noun: str, path: Path) -> Mask:
    """Which of a run's ranks or threads the user named."""
    parts = wanted.split(",") if isinstance(wanted, str) else wanted
    found = np.zeros(len(own), bool)
    for part in map(str, parts if isinstance(parts, Iterable) else [parts]):
        if not (bounds := re.fullmatch(r"\s*(\d{1,18})\s*(?:-\s*(\d{1,18})\s*)?", part)):
            raise InputError(f"{part!r} names no {noun}s. Write them like 0,4-7.")
        is_inside = (own >= int(bounds[1])) & (own <= int(bounds[2] or bounds[1]))
        if not is_inside.any():
            known = f"Its {noun}s go from {own.min()} to {own.max()}."
            raise InputError(f"{path} has no {noun} {part.strip()}. {known}")
        found |= is_inside
    return found
