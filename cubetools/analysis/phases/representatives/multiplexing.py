"""How well counters are known if they take turns, for a given time slice."""

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases.representatives.selection import as_intervals
from cubetools.errors import InputError

GROUPS = 2


def multiplexing_error(counts: ArrayLike, groups: int = GROUPS) -> float:
    """The error if each of `groups` sets of counters sees one slice in turn.

    `counts` has a row for each time slice and a column for each counter. Each slice is extrapolated
    to its round of `groups` slices. The error is how far that is from the round's true counts, as
    a share of all counts.
    """
    matrix = as_intervals(counts)
    if not 1 <= groups <= len(matrix):
        raise InputError(f"{len(matrix)} slices cannot serve {groups} groups of counters.")
    rounds = matrix[: len(matrix) // groups * groups].reshape(-1, groups, matrix.shape[1])
    missed = np.abs(rounds - rounds.mean(axis=1, keepdims=True)).sum()
    return float(missed / rounds.sum()) if rounds.any() else 0.0
