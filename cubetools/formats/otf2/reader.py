"""Opens an OTF2 archive as a Trace."""

import operator
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cubetools.errors import InputError
from cubetools.formats.otf2.decoder import NO_TIME, SLACK, time_span
from cubetools.formats.otf2.definitions import read_definitions
from cubetools.formats.otf2.events import PARTS_A_WORKER, Folder, Otf2Part, Survey
from cubetools.formats.otf2.layout import missing
from cubetools.model.trace import Trace
from cubetools.workers import Workers


def read_otf2(anchor: Path, workers: Workers) -> Trace:
    # Numba takes longer to start than the definitions take to read, so do both at once.
    start_numba = partial(
        time_span, np.zeros(SLACK, np.uint8), 0, False, np.zeros((0, 2), np.int64)
    )
    steps: list[Callable[[], Any]] = [partial(read_definitions, anchor), start_numba]
    (dump, defined, ids), _ = Workers(workers.cores).map(operator.call, steps, "Opening the trace")
    place = anchor.absolute()
    folder = Folder(str(place.with_suffix("")), *dump["chunk_bytes"])
    surveys = _survey(folder, [each.id for each in defined["locations"]], workers.reading(place))
    warnings = _check_complete(folder, dump, surveys)
    active = [each for each in surveys if each.first != NO_TIME]
    if not active:
        raise InputError(f"{anchor} holds no events. Check the filter, and measure again.")
    event_bytes = sum(each.event_bytes for each in surveys)
    size = anchor.stat().st_size + anchor.with_suffix(".def").stat().st_size
    return Trace(
        path=anchor,
        format="otf2",
        start=min(each.first for each in active),
        end=max(each.last for each in active),
        size=size + event_bytes + sum(each.definition_bytes for each in surveys),
        source=Otf2Part(place, range(len(surveys)), event_bytes, folder, ids, surveys),
        warnings=warnings,
        **defined,
    )


def _survey(folder: Folder, ids: list[int], workers: Workers) -> list[Survey]:
    step = len(ids) // (PARTS_A_WORKER * workers.count) + 1
    groups = [ids[low : low + step] for low in range(0, len(ids), step)]
    return list(chain.from_iterable(workers.map(folder.survey, groups, "Opening the trace")))


def _check_complete(folder: Folder, dump: dict[str, Any], surveys: list[Survey]) -> tuple[str, ...]:
    """Refuses a trace that lacks a file. Returns a warning if a file lacks its events."""
    # Some tools declare numbers that are wrong.
    with_events = {each.id for each in dump["Location"] if each.events}
    by_scorep = (dump["creator"] or "").startswith("Score-P")
    has_definitions = by_scorep or any(each.definition_bytes for each in surveys)
    for each in surveys:
        if not each.event_bytes and each.id in with_events:
            raise missing(folder.file(each.id, "evt"))
        # Without them, its events would quietly name the wrong regions.
        if not each.definition_bytes and each.first != NO_TIME and has_definitions:
            raise missing(folder.file(each.id, "def"))
    emptied = [each.id for each in surveys if each.first == NO_TIME and each.id in with_events]
    if not emptied:
        return ()
    others = f" and {len(emptied) - 1} more" if len(emptied) > 1 else ""
    return (f"The trace declares events for {emptied[0]}.evt{others}, but there are none.",)
