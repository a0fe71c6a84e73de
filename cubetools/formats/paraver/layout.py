"""A Paraver trace's lines as they are stored."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.profile.region import Region

STATE, EVENTS, MESSAGE = -1, -2, -3
RUNNING_STATE = Region("Running", "user", "code")
"""The work that no call explains."""
USER_EVENT = "user event"
"""The role of a region that only names an event of the user's own."""


class EventType(NamedTuple):
    """A type of event that the reader understands. Its value 0 ends what another began."""

    number: int
    nests: bool = False
    """Whether a value that follows another is inside it, or takes its place."""
    is_counter: bool = False
    is_mark: bool = False


class Tokens(NamedTuple):
    """A row for each record, followed by one for each of its events of a known type."""

    what: NDArray[np.int32]
    """STATE, EVENTS or MESSAGE for a record; for an event, an index into the known types."""
    location: NDArray[np.int32]
    time: NDArray[np.int64]
    value: NDArray[np.int64]
    """The state, the event's value, or the message's bytes."""
    extra: NDArray[np.int64]
    """The state's end, or the receiver's rank."""
    line: NDArray[np.int32]
    """Where its line starts in the block of text."""
    message: NDArray[np.int64]
    """For a message: its tag, the receiver's location, and the logical and physical receive."""
