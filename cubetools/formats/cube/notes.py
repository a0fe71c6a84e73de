"""What a profile knows and CUBE has no place for. The files that we write keep it in attributes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cubetools.profile.profile import Profile

_FROM_TRACE = "cubetools::made from a trace"
_SWITCHED_OFF = "cubetools::seconds with measurement off"
THREADS = "cubetools::threads of each location"
_RANKS = "cubetools::rank of each location"
_OMITS_WORKERS = "cubetools::metrics without workers"
_FLAWS = "cubetools::warnings"
_SEPARATOR = "\N{BROKEN BAR}"


def notes_of(profile: Profile) -> dict[str, str]:
    locations, off = profile.locations, profile.switched_off
    notes: dict[str, Iterable[object]] = {
        _FROM_TRACE: ["yes"] if profile.is_from_trace else (),
        _SWITCHED_OFF: off.tolist() if off is not None and off.any() else (),
        THREADS: locations.threads.tolist() if (locations.threads != 1).any() else (),
        # Beside devices, the reader would number the processes from 0.
        _RANKS: () if locations.is_cpu.all() else locations.rank.tolist(),
        _OMITS_WORKERS: [name for name, each in profile.metrics.items() if each.omits_workers],
        _FLAWS: profile.flaws,
    }
    texts = {key: _SEPARATOR.join(map(str, values)) for key, values in notes.items()}
    return {key: text for key, text in texts.items() if text}


def with_notes(profile: Profile) -> Profile:
    """Raises ValueError unless they fit."""
    keys = (_FROM_TRACE, _SWITCHED_OFF, THREADS, _RANKS, _OMITS_WORKERS, _FLAWS)
    notes = {k: profile.attributes[k].split(_SEPARATOR) for k in keys if k in profile.attributes}
    if not notes:
        return profile
    locations = profile.locations
    threads = np.array(notes.get(THREADS, locations.threads), np.float64)
    ranks = np.array(notes.get(_RANKS, locations.rank), np.float64)
    off = np.array(notes[_SWITCHED_OFF], np.float64) if _SWITCHED_OFF in notes else None
    given = (each for each in (threads, ranks, off) if each is not None)
    if not all(len(each) == len(locations) and (np.abs(each) < 2**31).all() for each in given):
        raise ValueError("an attribute does not have one number for each location")
    return replace(
        profile,
        locations=replace(locations, rank=ranks.astype(np.int64), threads=threads.astype(np.int64)),
        metrics={
            name: replace(each, omits_workers=name in notes.get(_OMITS_WORKERS, ()))
            for name, each in profile.metrics.items()
        },
        attributes={key: text for key, text in profile.attributes.items() if key not in notes},
        flaws=(*profile.flaws, *notes.get(_FLAWS, ())),
        is_from_trace=_FROM_TRACE in notes,
        switched_off=off,
    )
