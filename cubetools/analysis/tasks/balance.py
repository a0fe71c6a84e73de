"""How long threads take over independent pieces of work that they pick up in no useful order.

The total work is 1. It is described by `SAMPLES` samples of equal weight, and for each sample by
the size of the piece that it lies in. So a million pieces take no more room than ten.
"""

import numpy as np

from cubetools.arrays import Floats

SAMPLES = 2048
_FEW_PIECES = 64
_ORDERS = 256


def makespan(sizes: Floats, threads: int) -> float:
    """The expected time until the last piece is done."""
    if threads == 1:
        return 1.0
    rising = np.sort(sizes)
    counted = np.cumsum(1 / rising) / len(rising)
    if counted[-1] <= _FEW_PIECES:
        return _scheduled(_pieces(rising, counted), threads)
    return min(1.0, max(_with_remainders(rising, threads), float(rising[-1])))


def _pieces(rising: Floats, counted: Floats) -> Floats:
    """Cuts the samples, from the smallest up, wherever they have made a whole piece."""
    bounds = np.linspace(0, counted[-1], max(1, round(counted[-1])) + 1)
    return np.diff(np.interp(bounds, np.append(0, counted), np.linspace(0, 1, len(rising) + 1)))


def _scheduled(pieces: Floats, threads: int) -> float:
    orders = np.random.default_rng(0).permuted(np.tile(pieces, (_ORDERS, 1)), axis=1)
    loads = np.zeros((_ORDERS, min(threads, len(pieces))))
    for piece in orders.T:
        loads[np.arange(_ORDERS), loads.argmin(axis=1)] += piece
    return float(loads.max(axis=1).mean())


def _with_remainders(rising: Floats, threads: int) -> float:
    """When the last piece is done with on one thread, each of the others is at a random sample.

    The run lasts until the longest of their remainders is done.
    """
    lengths = np.append(0.0, rising)
    longer = np.arange(len(rising), -1, -1)
    inverse_sums = np.append(np.cumsum(1 / rising[::-1])[::-1], 0.0)
    # The chance that one remainder is done within a time rises linearly between two sizes.
    done = 1 - np.clip((longer - lengths * inverse_sums) / len(rising), 0, 1)
    start, stop = done[:-1], done[1:]
    rise = stop - start
    mean_power = (stop**threads - start**threads) / (threads * np.maximum(rise, 1e-12))
    all_done = np.where(rise > 1e-9, mean_power, stop ** (threads - 1))
    longest = float((np.diff(lengths) * (1 - all_done)).sum())
    all_remainders = (threads - 1) * float(rising.mean()) / 2
    return (1 - all_remainders) / threads + longest
