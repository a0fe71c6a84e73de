"""Which of a program's POSIX threads are its workers."""

import numpy as np

from cubetools.arrays import Ints
from cubetools.errors import InputError
from cubetools.profile.profile import Profile

JOIN = "pthread_join"
_NEARLY_ALL, _SEVERAL = 0.9, 1.5
"""In lifetimes of the created thread that lives longest."""


def joining_threads(profile: Profile) -> Ints:
    """The main threads that only wait while those that they created run. They are no workers."""
    tree, locations = profile.tree, profile.locations
    if locations.are_aggregated:
        return np.empty(0, np.int64)
    is_join = tree.where(lambda region: region.name == JOIN)
    other_s, joining_s = profile.by_location(np.where(tree.in_task, -1, is_join), 2)
    longest_s = np.zeros(locations.rank.max() + 1)
    is_created = locations.is_cpu & (locations.thread > 0)
    np.maximum.at(longest_s, locations.rank[is_created], (other_s + joining_s)[is_created])
    mains = np.flatnonzero(is_created[1:] & (locations.thread[:-1] == 0))
    waited_s, lived_s = joining_s[mains], longest_s[locations.rank[mains]]
    if (waited_s > _SEVERAL * lived_s).any():
        raise InputError(
            f"{profile.path} creates its threads anew again and again, so the number of its "
            "workers is unknown. Measure with SCOREP_THREAD_EXPERIMENTAL_REUSE=true."
        )
    return np.compress(waited_s >= _NEARLY_ALL * lived_s, mains)
