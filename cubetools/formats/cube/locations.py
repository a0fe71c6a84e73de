"""The rank and thread of each location, which is all that most commands need of the system tree."""

import re
from functools import lru_cache

import numpy as np

from cubetools.arrays import Ints
from cubetools.formats.cube.markup import (
    NUMBER,
    Fragment,
    NothingRecorded,
    are_distinct,
    excerpt,
    field,
    numbers,
    plain,
    remembering,
)
from cubetools.profile.locations import Locations

# Cube syntax 4.0 calls them `process` and `thread`.
_GROUP_OR_LOCATION = re.compile(rb"<(?:(locationgroup|process)|location|thread)\s+[Ii]d%b" % NUMBER)
_RANK = re.compile(rb"<rank>\s*(\d{1,18})\s*</rank>")
_CREATOR = re.compile(rb'key="Creating location group"\s+value="([^"]*)"')
_ACCELERATOR = b"<type>accelerator</type>"
# CubeLib's cube_part marks the processes whose times it took out.
_VOID_PROCESS = b"&lt;VOID&gt;</name>"


@remembering
def parse_locations(section: Fragment) -> Locations:
    groups: list[bytes] = []
    ids: list[Ints] = []
    records: list[tuple[str, bool]] = []
    starts: list[int] = []
    closed = 0
    for chunk in section.cut_at(b"<topologies")[0].chunks(b"<location"):
        parts = _GROUP_OR_LOCATION.split(chunk)
        digits = []
        for is_group, number, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            if is_group:
                groups.append(body)
                starts.append(len(records))
            else:
                digits.append(number)
                records.append(_location(body))
        ids.append(numbers(digits))
        closed += chunk.count(b"</locationgroup>") or chunk.count(b"</process>")
    if not records:
        raise NothingRecorded("location")
    all_ids = np.concatenate(ids)
    if closed != len(groups) or starts[:1] != [0] or not are_distinct(all_ids):
        raise ValueError("the processes and their locations are not each defined once and whole")

    group = np.array(starts).searchsorted(np.arange(len(records)), "right") - 1
    rank = _ranks(groups)[group]
    is_void = np.array([_VOID_PROCESS in body for body in groups])
    is_cpu = np.array([record[1] for record in records], np.int64) * ~is_void[group]
    order = np.argsort(all_ids)
    columns = np.array([rank, _threads(rank, is_cpu), is_cpu]).take(order, axis=1)
    columns.flags.writeable = False
    ranks, threads, counts = columns
    return Locations(ranks, threads, counts, tuple(records[at][0] for at in order.tolist()))


@lru_cache(maxsize=1024)
def _location(body: bytes) -> tuple[str, bool]:
    """Its name, and whether it is a CPU thread. Most repeat from process to process."""
    own, closing, _ = body.partition(b"</location>" if b"</location>" in body else b"</thread>")
    if not closing:
        raise ValueError(f"a location is not closed at {excerpt(body)}")
    return field(own, b"name"), "thread" in (field(own, b"type").lower() or "thread")


def _ranks(groups: list[bytes]) -> Ints:
    found = [_RANK.search(body) for body in groups]
    ranks = numbers([match[1] for match in found if match])
    if len(ranks) < len(groups):
        raise ValueError("a process lacks its rank")
    is_device = np.array([_ACCELERATOR in body for body in groups])
    if not is_device.any():
        return ranks
    # Score-P 8 numbers devices along with the processes, and names the process that has each.
    ranks = np.unique(ranks[~is_device]).searchsorted(ranks)
    by_name = {field(body, b"name"): rank for body, rank in zip(groups, ranks, strict=True)}
    for device in np.flatnonzero(is_device).tolist():
        creator = _CREATOR.search(groups[device])
        ranks[device] = by_name.get(plain(creator[1]) if creator else "", max(ranks[device] - 1, 0))
    return ranks


def _threads(rank: Ints, is_cpu: Ints) -> Ints:
    """Numbers each process's locations from 0, its CPU threads first."""
    order = np.lexsort((-is_cpu, rank))
    thread = np.empty(len(rank), np.int64)
    thread[order] = np.arange(len(rank)) - rank[order].searchsorted(rank[order])
    return thread
