"""A Paraver trace's lines as they are stored."""

from typing import NamedTuple

import numpy as np

STATE, EVENTS, MESSAGE = -1, -2, -3
USER_EVENT = "user event"
"""The role of a region that only names an event of the user's own."""


class EventType(NamedTuple):
    """A type of event that the reader understands. Its value 0 ends what another began."""

    number: int
    nests: bool = False
    """Whether a value that follows another is inside it, or takes its place."""
    is_mark: bool = False


TOKEN = np.dtype(
    [
        # STATE, EVENTS or MESSAGE for a record; for an event, an index into the known types.
        ("what", "i4"),
        ("location", "i4"),
        # Where its line starts in the block of text.
        ("line", "i4"),
        ("receiver", "i4"),
        ("time", "i8"),
        # The state, the event's value, or the message's bytes.
        ("value", "i8"),
        # The state's end, or the message's physical receive.
        ("end", "i8"),
        *((name, "i8") for name in ("posted", "tag", "receiver_rank")),
    ]
)
"""One for each record, followed by one for each of its events of a known type."""
