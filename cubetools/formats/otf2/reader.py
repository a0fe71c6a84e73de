"""Opens an OTF2 archive as a Trace."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from cubetools.errors import InputError
from cubetools.formats.otf2.decoder import NO_TIME, SLACK, time_span
from cubetools.formats.otf2.definitions import Definitions, Ids, read_definitions
from cubetools.formats.otf2.events import Folder, Otf2Part, Survey
from cubetools.formats.otf2.files import (
    global_definitions,
    unreadable,
)
from cubetools.formats.otf2.local import clock_offsets
from cubetools.model.trace import Trace
from cubetools.workers import Workers

_PARTS_A_WORKER = 4
_LARGEST_PART_BYTES = 2**30
# Opening a location's files costs about as much as decoding this many bytes.
_LOCATION_BYTES = 2**16


@dataclass(frozen=True)
class Otf2Source:
    path: Path
    folder: Folder
    ids: Ids
    surveys: list[tuple[int, Survey]]

    def parts(self, workers: int) -> list[Otf2Part]:
        """Runs of locations that take about equally long."""
        cost = np.cumsum([survey.event_bytes + _LOCATION_BYTES for _, survey in self.surveys])
        count = max(_PARTS_A_WORKER * workers, int(cost[-1]) // _LARGEST_PART_BYTES)
        cuts = np.searchsorted(cost, np.arange(1, count) * (cost[-1] / count), side="right")
        bounds = sorted({0, *cuts.tolist(), len(cost)})
        return [
            Otf2Part(self.folder, self.ids, range(low, high), self.surveys[low:high])
            for low, high in pairwise(bounds)
        ]


def read_otf2(anchor: Path, workers: Workers) -> Trace:
    # Numba takes longer to start than the definitions take to read, so do both at once.
    start_numba = partial(time_span, np.zeros(SLACK, np.uint8), 0, False, clock_offsets([]))
    steps: list[Callable[[], Any]] = [partial(read_definitions, anchor), start_numba]
    definitions, _ = Workers(workers.cores).map(operator.call, steps, "Opening the trace")
    place = anchor.absolute()
    folder = Folder(
        str(place.with_suffix("")),
        definitions.event_chunk_bytes,
        definitions.definition_chunk_bytes,
    )
    ids = [location.id for location in definitions.locations]
    surveys = _survey(folder, ids, workers.reading(place))
    _check_complete(folder, definitions, surveys)
    active = [survey for _, survey in surveys if survey.first != NO_TIME]
    if not active:
        raise InputError(f"{anchor} holds no events. Check the filter, and measure again.")
    size = sum(path.stat().st_size for path in (anchor, global_definitions(anchor)))
    size += sum(max(each.event_bytes, 0) + max(each.definition_bytes, 0) for _, each in surveys)
    return Trace(
        path=anchor,
        format="otf2",
        ticks_per_second=definitions.ticks_per_second,
        start=min(survey.first for survey in active),
        end=max(survey.last for survey in active),
        size=size,
        locations=definitions.locations,
        regions=definitions.regions,
        source=Otf2Source(place, folder, definitions.ids, surveys),
        metrics=definitions.counters,
        communicators=definitions.communicators,
        parameters=definitions.parameters,
        strings=definitions.strings,
        contexts=definitions.contexts,
        warnings=_emptied(folder, definitions, surveys),
    )


def _survey(folder: Folder, ids: list[int], workers: Workers) -> list[tuple[int, Survey]]:
    step = len(ids) // (_PARTS_A_WORKER * workers.count) + 1
    groups = [ids[low : low + step] for low in range(0, len(ids), step)]
    surveys = chain.from_iterable(workers.map(folder.survey, groups, "Opening the trace"))
    return list(zip(ids, surveys, strict=True))


def _check_complete(
    folder: Folder, definitions: Definitions, surveys: Sequence[tuple[int, Survey]]
) -> None:
    """Without a location's definitions its events would quietly name the wrong regions."""
    has_definitions = definitions.creator.startswith("Score-P") or any(
        survey.definition_bytes >= 0 for _, survey in surveys
    )
    for id, survey in surveys:
        if survey.event_bytes < 0 and definitions.declared_events[id]:
            raise unreadable(FileNotFoundError(), folder.events_path(id))
        if survey.definition_bytes < 0 and survey.first != NO_TIME and has_definitions:
            raise unreadable(FileNotFoundError(), folder.definitions_path(id))


def _emptied(
    folder: Folder, definitions: Definitions, surveys: Sequence[tuple[int, Survey]]
) -> tuple[str, ...]:
    ids = [id for id, each in surveys if each.first == NO_TIME and definitions.declared_events[id]]
    if not ids:
        return ()
    others = f" and {len(ids) - 1} more" if len(ids) > 1 else ""
    name = Path(folder.events_path(ids[0])).name
    return (f"The trace declares events for {name}{others}, but there are none.",)
