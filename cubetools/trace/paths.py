"""Call paths as numbers. A path is its parent's number and a label; equal paths share a number."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Ints
from cubetools.errors import InputError
from cubetools.runtime.kernels import inlined, kernel

MOST_CALL_PATHS = 5_000_000
ROOT, TASKS = 0, 1
"""The program's path, and the parent of all task trees."""
FORK = -1
"""The label of a path that stands for another table's: its `value`, or -1 if not yet known."""
PARAMETER = -2
"""Labels fall from here, two for each parameter: with a number as `value`, and with a text."""

_PATH = np.dtype([("parent", "i4"), ("label", "i4"), ("value", "i8")])
Records = NDArray[np.void]


def longer(records: Records, length: int) -> Records:
    """Padded with zeros. `np.resize` and `np.concatenate` are slow on records."""
    padded = np.zeros(length, records.dtype)
    padded[: len(records)] = records
    return padded


class PathTable(NamedTuple):
    size: Ints
    """One number."""
    paths: Records
    """Parents come first. A label from 0 on is a region."""
    slots: NDArray[np.int32]
    """A hash table of the paths after `TASKS`. Its length is a power of two."""

    @classmethod
    def empty(cls, program: int) -> "PathTable":
        paths = np.array([(-1, program, 0)] * 2, _PATH)
        return cls(np.array([len(paths)]), paths, np.zeros(0, np.int32))

    @property
    def used(self) -> Records:
        return self.paths[: self.size[0]]

    def with_room(self, more: int) -> "PathTable":
        used = self.used
        if len(used) + more <= len(self.paths):
            return self
        room = 1 << (len(used) + more).bit_length()
        larger = PathTable(np.array([TASKS + 1]), longer(used, room), np.zeros(2 * room, "i4"))
        _add_again(larger, len(used))
        return larger

    def check(self, trace: object) -> None:
        if self.size[0] > MOST_CALL_PATHS:
            raise InputError(
                f"{trace} has over {MOST_CALL_PATHS:,} call paths, the most that is read. "
                "Take a part of it with --from and --to, or measure again with a filter."
            )


@inlined
def child(table: PathTable, parent: int, label: int, value: int) -> int:
    """The number of a path, which is added if it is new."""
    last = len(table.slots) - 1
    key = (parent + label * 0x1F123BB5 + value * 0x2545F4914F6CDD1D) * 0x5851F42D4C957F2D
    slot = (key >> 32) & last
    while table.slots[np.uint64(slot)]:
        found = table.slots[np.uint64(slot)]
        path = table.paths[np.uint32(found)]
        if path.parent == parent and path.label == label and path.value == value:
            return int(found)
        slot = (slot + 1) & last
    new = table.slots[slot] = table.size[0]
    path = table.paths[new]
    path.parent, path.label, path.value = parent, label, value
    table.size[0] += 1
    return int(new)


@kernel
def _add_again(table: PathTable, count: int) -> None:
    for path in table.paths[TASKS + 1 : count]:
        child(table, path.parent, path.label, path.value)


@kernel
def merge(table: PathTable, paths: Records, unknown: int) -> NDArray[np.int32]:
    """Adds a location's paths, and returns their numbers. A fork that is not known is `unknown`."""
    numbers = np.arange(len(paths)).astype(np.int32)
    for at in range(TASKS + 1, len(paths)):
        path = paths[at]
        if path.label == FORK:
            numbers[at] = path.value if path.value >= 0 else unknown
        elif numbers[path.parent] < 0:
            numbers[at] = -1
        else:
            numbers[at] = child(table, numbers[path.parent], path.label, path.value)
    return numbers
