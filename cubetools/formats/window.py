"""The stretch of time that a sub-trace keeps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Window(NamedTuple):
    start: int
    end: int
    stop: int
    """The first tick whose events are left out: `end`, unless the trace itself ends there."""

    def rows(self, sorted_times: NDArray[np.int64]) -> tuple[int, int]:
        low, high = sorted_times.searchsorted((self.start, self.stop)).tolist()
        return low, high
