"""One location's call stack, for kernels. It has no limit of depth.

Real traces are unbalanced, and this file decides what that means:

- A leave ends the innermost open call of its region, and every call inside that one.
- A leave of a region that is not open is ignored.
- A call that is never left ends with its caller, or else with the location's last event.

Between batches, reserve room. In the kernel, keep the depth in a local variable:

    stack = stack.with_room(len(batch.time))

    depth = stack.depth[0]
    for ...:
        if kind == Kind.ENTER:
            depth = enter(stack, depth, region)
            stack.frames[depth].since = now
        elif kind == Kind.LEAVE:
            below = leave(stack, depth, region)
            ...  # The calls at `below + 1` to `depth` end now, the last one first.
            depth = below
    stack.depth[0] = depth

Whatever else nests, such as a team or a task, can be entered under a number after the regions'.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cubetools.arrays import Ints, with_room
from cubetools.runtime.kernels import inlined


class Stack(NamedTuple):
    depth: Ints
    """One number: how many calls are open between two batches."""
    regions: NDArray[np.int32]
    """By depth, from 1. Depth 0 stands for being outside any call, and holds -1."""
    frames: NDArray[Any]
    """By depth: what the kernel itself keeps about each open call."""
    outermost: NDArray[np.int32]
    """By region. Leaving does not update it, so read it with `outermost_call`."""

    @classmethod
    def empty(cls, regions: int, frame: DTypeLike = np.int8) -> "Stack":
        return cls(
            np.zeros(1, np.int64),
            np.full(1, -1, np.int32),
            np.zeros(1, frame),
            np.zeros(regions, np.int32),
        )

    def with_room(self, calls: int) -> "Stack":
        """The same stack, able to take so many more."""
        used = int(self.depth[0]) + 1
        if used + calls <= len(self.regions):
            return self
        regions, frames = with_room(self.regions, used, calls), with_room(self.frames, used, calls)
        return self._replace(regions=regions, frames=frames)


# Unsigned indexes spare the test for negative ones, in what runs for every event.
@inlined
def outermost_call(stack: Stack, depth: int, region: int) -> int:
    """The depth of a region's outermost open call, or 0 if it is not open."""
    found = stack.outermost[np.uint32(region)]
    return int(found) if found <= depth and stack.regions[np.uint32(found)] == region else 0


@inlined
def enter(stack: Stack, depth: int, region: int) -> int:
    """Returns the depth of the new call, whose frame is the kernel's to fill."""
    if not outermost_call(stack, depth, region):
        stack.outermost[np.uint32(region)] = depth + 1
    stack.regions[np.uint64(depth + 1)] = region
    return depth + 1


@inlined
def leave(stack: Stack, depth: int, region: int) -> int:
    """Returns the depth that remains. It searches only through calls that it ends."""
    if stack.regions[np.uint64(depth)] != region:
        if not outermost_call(stack, depth, region):
            return depth
        while stack.regions[depth] != region:
            depth -= 1
    return depth - 1


@inlined
def remove(stack: Stack, depth: int, region: int) -> int:
    """Like `leave`, but the calls inside stay open, and move one level outwards."""
    remaining = leave(stack, depth, region)
    for inner in range(remaining + 2, depth + 1):
        remaining = enter(stack, remaining, stack.regions[inner])
        stack.frames[remaining] = stack.frames[inner]
    return remaining
