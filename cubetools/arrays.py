"""Array types, and small operations that NumPy lacks."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Int32s: TypeAlias = NDArray[np.int32]
Bytes: TypeAlias = NDArray[np.uint8]
Mask: TypeAlias = NDArray[np.bool_]
Range: TypeAlias = tuple[int, int]
"""A start, and an end that is not included."""
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

_WIDE_ROW = 256


def int_record(names: str) -> np.dtype[np.void]:
    """A record of 64-bit fields, in which a kernel keeps its state."""
    return np.dtype([(name, "i8") for name in names.split()])


def with_room(array: NDArray[Any], used: int, more: int) -> NDArray[Any]:
    """The array, or a longer one with its `used` rows. Room that is never used is never touched."""
    if used + more <= len(array):
        return array
    larger = np.empty((4 * used + more, *array.shape[1:]), array.dtype)
    # Records are slow to copy field by field.
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)
    return larger


def combine_into(target: Floats, labels: Ints, rows: Floats, combine: np.ufunc = np.add) -> None:
    """Combines each row into the row of `target` that its label names."""
    width = rows.shape[1]
    if width < _WIDE_ROW and target.flags.c_contiguous:
        cells = labels[:, None] * width + np.arange(width)
        combine.at(target.reshape(-1), cells.ravel(), rows.ravel())
        return
    for label, row in zip(labels.tolist(), rows, strict=True):
        combine(target[label], row, out=target[label])


def runs(mask: Mask) -> list[Range]:
    """The stretches in which `mask` is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def between(ranges: list[Range], start: int, end: int) -> list[Range]:
    """What sorted ranges leave free from `start` to `end`."""
    starts = [start, *(max(each[1], start) for each in ranges)]
    ends = [*(min(each[0], end) for each in ranges), end]
    return [(low, high) for low, high in zip(starts, ends, strict=True) if low < high]


def running_total(values: ArrayLike) -> Floats:
    """Sums along the first axis, from a leading zero: total[b] - total[a] is a slice's sum."""
    rows = np.asarray(values)
    total = np.zeros((len(rows) + 1, *rows.shape[1:]))
    np.cumsum(rows, axis=0, dtype=np.float64, out=total[1:])
    return total


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Unlike `itertools.groupby`, it needs no sorting, and keeps the order of first appearance."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
