"""What the kernels that make batches share. Unsigned indexes spare the test for negative ones."""

import numpy as np

from cubetools.arrays import Bytes, Ints
from cubetools.model.trace import Batch
from cubetools.runtime.kernels import inlined


@inlined
def byte_at(data: Bytes, position: int) -> int:
    return np.int64(data[np.uint64(position)])  # type: ignore[return-value]


@inlined
def word_at(data: Bytes, position: int, big: bool | None) -> int:
    word = 0
    for place in range(8):  # compiles to one load
        word |= byte_at(data, position + place) << 8 * (7 - place if big else place)
    return word


@inlined
def count_below(values: Ints, value: int) -> int:
    """Of sorted values. A kernel that calls `np.searchsorted` takes a quarter second to load."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        if values[np.uint64(middle)] < value:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def find_sorted(values: Ints, value: int) -> int:
    """Where a value is, or -1."""
    place = count_below(values, value)
    return place if place < len(values) and values[np.uint64(place)] == value else -1


@inlined
def put_row(out: Batch, row: int, time: int, kind: int, ref: int, index: int, value: int) -> None:
    place = np.uint64(row)
    out.time[place], out.kind[place], out.ref[place] = time, kind, ref
    out.index[place], out.value[place] = index, value
