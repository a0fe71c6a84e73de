"""Turns an archive's global definitions into the model's."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.errors import CubetoolsError, InputError
from cubetools.formats.faults import damaged
from cubetools.formats.otf2.files import check_anchor, global_definitions
from cubetools.formats.otf2.layout import IdTable, id_table
from cubetools.model.trace import Communicator, Counter, Location, LocationType, number_locations
from cubetools.profile.region import Region

_CHUNK_BYTES = range(2**18, 2**24 + 1)

# CUBE files spell the others as OTF2 does, in lower case and with spaces.
_CUBE_WORDS = {
    "TASK_WAIT": "taskwait",
    "TASK_UNTIED": "untied task",
    "COLL_ONE2ALL": "one2all",
    "COLL_ALL2ONE": "all2one",
    "COLL_ALL2ALL": "all2all",
    "COLL_OTHER": "other collective",
    "MEASUREMENT_SYSTEM": "measurement",
}
# Score-P's paradigms that OTF2 calls NONE. What is left of them is `libwrap`.
_PARADIGMS_BY_ROLE = {
    "file io": "io",
    "file io metadata": "io",
    "allocate": "memory",
    "deallocate": "memory",
    "reallocate": "memory",
}
_LOCATION_TYPES: dict[str, LocationType] = {
    "GPU": "gpu",
    "ACCELERATOR_STREAM": "gpu",
    "METRIC": "metric",
}
_COUNTER_MODES: dict[str, Literal["accumulated", "delta", "absolute"]] = {
    "ACCUMULATED_START": "accumulated",
    "ACCUMULATED_POINT": "accumulated",
    "ACCUMULATED_LAST": "delta",
}

Dump = dict[str, Any]


class Ids(NamedTuple):
    """From the ids that events use to indexes into the model's definitions."""

    regions: IdTable
    communicators: IdTable
    parameters: IdTable
    strings: IdTable
    contexts: IdTable
    context_regions: NDArray[np.int32]
    """-1, then each calling context's region."""
    metrics: IdTable
    """A metric leads to a place in `members`."""
    members: NDArray[np.int32]
    """For each metric the number of its counters, then each one's index."""


@dataclass(frozen=True)
class Definitions:
    creator: str
    event_chunk_bytes: int
    definition_chunk_bytes: int
    ticks_per_second: int
    locations: tuple[Location, ...]
    declared_events: dict[int, int]
    """By location id. Some tools write numbers that are wrong."""
    regions: tuple[Region, ...]
    counters: tuple[Counter, ...]
    communicators: tuple[Communicator, ...]
    parameters: tuple[str, ...]
    strings: tuple[str, ...]
    contexts: tuple[tuple[int, int], ...]
    ids: Ids


def read_definitions(anchor: Path) -> Definitions:
    check_anchor(anchor)
    dump = dump_of(anchor)
    if dump["substrate"] != "POSIX":
        raise InputError(
            f"{anchor} keeps its events in SIONlib files, which cannot be read. "
            "Measure with SCOREP_TRACING_USE_SION=false."
        )
    if not all(size in _CHUNK_BYTES for size in dump["chunk_bytes"]):
        raise damaged(anchor, "it gives an impossible chunk size")
    try:
        return _interpret(dump)
    except (LookupError, OverflowError, ValueError) as error:
        cause = error if isinstance(error, ValueError) else "a definition that it needs is missing"
        raise damaged(global_definitions(anchor), str(cause)) from error


def _package_folder() -> str:
    """Where the newest `otf2` is installed. `module load scorep` puts an older one before it."""
    installed = list(distributions(name="otf2"))
    if not installed:
        raise CubetoolsError("Reading OTF2 needs the otf2 package: pip install otf2.")
    newest = max(installed, key=lambda each: [*map(int, re.findall(r"\d+", each.version)[:3])])
    return str(newest.locate_file(""))


def dump_of(anchor: Path, *more_kinds: str) -> Dump:
    program = Path(__file__).with_name("dump_definitions.py")
    size = global_definitions(anchor).stat().st_size
    done = subprocess.run(
        [sys.executable, "-S", "-P", program, anchor.absolute(), str(size), *more_kinds],
        env=os.environ | {"PYTHONPATH": _package_folder()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        causes = [line.rpartition(": ")[2] for line in lines if line.startswith("[OTF2]")]
        if any(line.startswith(("ImportError", "ModuleNotFound", "OSError")) for line in lines):
            raise CubetoolsError(f"The otf2 package does not load ({lines[-1]}). Install it again.")
        cause = (causes or lines[-1:] or ["it crashed"])[0].rstrip(".!")
        raise InputError(
            f"The OTF2 library cannot read {anchor} or {global_definitions(anchor).name} "
            f"({cause}). If a newer OTF2 wrote them, upgrade the otf2 package. If not, copy the "
            "trace again."
        )
    dump: Dump = json.loads(done.stdout)
    return dump


def _interpret(dump: Dump) -> Definitions:
    if dump["read"] < dump["declared"]:
        raise ValueError(f"it holds {dump['read']} of {dump['declared']} definitions")
    if len({row[0] for row in dump["Location"]}) < max(
        dump["declared_locations"], len(dump["Location"])
    ):
        raise ValueError("some locations are not defined")
    if not dump["ClockProperties"] or not dump["ClockProperties"][0][0]:
        raise ValueError("it gives no timer resolution")
    strings = strings_of(dump)
    defined = {row[0] for row in dump["Region"]}
    dump["CallingContext"] = [row for row in dump["CallingContext"] if row[1] in defined]
    for kind in ("Region", "Comm", "MetricMember"):
        dump[kind].sort(key=lambda row: row[0])
    locations = _locations(dump, strings)
    communicators = communicators_of(dump, strings, locations)
    groups = {
        region: strings.get(name, "")
        for _, name, type, _, _, members in dump["Group"]
        if type == "REGIONS"
        for region in members
    }
    # EZTrace defines a region anew for each rank.
    regions: dict[Region, int] = {}
    region_of = {
        row[0]: regions.setdefault(_region(row, strings, groups.get(row[0], "")), len(regions))
        for row in dump["Region"]
    }
    texts = strings if any(row[2] == "STRING" for row in dump["Parameter"]) else {}
    return Definitions(
        creator=dump["creator"] or "",
        event_chunk_bytes=dump["chunk_bytes"][0],
        definition_chunk_bytes=dump["chunk_bytes"][1],
        ticks_per_second=dump["ClockProperties"][0][0],
        locations=locations,
        declared_events={row[0]: row[3] for row in dump["Location"]},
        regions=tuple(regions),
        counters=tuple(_counter(row, strings) for row in dump["MetricMember"]),
        communicators=tuple(communicators.values()),
        parameters=tuple(strings.get(row[1], "") for row in dump["Parameter"]),
        strings=tuple(texts.values()),
        contexts=_contexts(dump, region_of),
        ids=_ids(dump, region_of, communicators, texts),
    )


def strings_of(dump: Dump) -> dict[int, str]:
    strings = {ref: text.encode("latin-1").decode(errors="replace") for ref, text in dump["String"]}
    strings[2**32 - 1] = ""
    return strings


def _region(row: Sequence[Any], strings: dict[int, str], group: str) -> Region:
    _, name, mangled_name, _, role, paradigm, _, file, line, end_line = row
    paradigm, role = (
        _CUBE_WORDS.get(word, word.lower().replace("_", " ")) for word in (paradigm, role)
    )
    if paradigm == "none":
        paradigm = _PARADIGMS_BY_ROLE.get(role, "libwrap" if role == "wrapper" else paradigm)
    return Region(
        strings[name],
        paradigm,
        role,
        file=strings.get(file, ""),
        line=line or None,
        end_line=end_line or None,
        mangled_name=strings.get(mangled_name, ""),
        group=group if group != strings.get(file) else "",
    )


def _contexts(dump: Dump, regions: dict[int, int]) -> tuple[tuple[int, int], ...]:
    places = _positions(row[0] for row in dump["CallingContext"])
    return tuple((regions[row[1]], places.get(row[3], -1)) for row in dump["CallingContext"])


def _counter(row: Sequence[Any], strings: dict[int, str]) -> Counter:
    _, name, _, type, mode, _, base, exponent, unit = row
    return Counter(
        strings[name],
        strings.get(unit, ""),
        _COUNTER_MODES.get(mode, "absolute"),
        scale=(2.0 if base == "BINARY" else 10.0) ** exponent,
        is_amount=(type, mode) == ("USER", "ABSOLUTE_POINT"),
    )


def _world(dump: Dump) -> dict[str, list[int]]:
    """For each paradigm, the ids of the locations that its communicators are drawn from."""
    return {row[3]: row[5] for row in dump["Group"] if row[2] == "COMM_LOCATIONS"}


def _locations(dump: Dump, strings: dict[int, str]) -> tuple[Location, ...]:
    """Ordered by process, with each one's threads before its accelerators and counters."""
    groups = {row[0] for row in dump["LocationGroup"]}
    creators = {row[0]: row[4] for row in dump["LocationGroup"] if row[4] in groups}
    process = {row[0]: creators.get(row[4], row[4]) for row in dump["Location"]}
    in_order = [process[id] for id in _world(dump).get("MPI", []) if id in process]
    in_order += sorted(process.values())
    ranks = {group: rank for rank, group in enumerate(dict.fromkeys(in_order))}
    rows = sorted(
        (ranks[process[id]], _LOCATION_TYPES.get(type, "cpu"), id, strings.get(name, ""))
        for id, name, type, *_ in dump["Location"]
    )
    return number_locations((name, rank, type, id) for rank, type, id, name in rows)


def communicators_of(
    dump: Dump, strings: dict[int, str], locations: Sequence[Location]
) -> dict[int, Communicator]:
    """By id. Where an id is defined twice, the definition with the most members counts.

    EZTrace gives its teams and its files the ids of its first MPI communicators.
    """
    index = {location.id: number for number, location in enumerate(locations)}
    worlds = {paradigm: [index.get(id, -1) for id in ids] for paradigm, ids in _world(dump).items()}
    groups: dict[int, tuple[int, ...]] = {}
    for ref, _, type, paradigm, flags, ranks in dump["Group"]:
        world = worlds.get(paradigm, [])
        if type == "COMM_GROUP" and max(ranks, default=0) < len(world):
            members = world if flags == "GLOBAL_MEMBERS" else [world[rank] for rank in ranks]
            if -1 not in members and len(members) > len(groups.get(ref, ())):
                groups[ref] = tuple(members)
    found: dict[int, Communicator] = {}
    for ref, name, *sides in [row[:3] for row in dump["Comm"]] + [
        row[:4] for row in dump["InterComm"]
    ]:
        each = Communicator(strings.get(name, ""), *(groups.get(side, ()) for side in sides))
        if ref not in found or len(each.members) > len(found[ref].members):
            found[ref] = each
    return found


def _ids(
    dump: Dump, regions: dict[int, int], communicators: Iterable[int], strings: Iterable[int]
) -> Ids:
    counters = _positions(row[0] for row in dump["MetricMember"])
    members: list[int] = []
    metrics = {}
    for ref, member_refs, *_ in dump["MetricClass"]:
        metrics[ref] = len(members)
        members += [len(member_refs), *(counters[member] for member in member_refs)]
    metrics |= {row[0]: metrics[row[1]] for row in dump["MetricInstance"]}
    return Ids(
        _table(regions),
        _table(_positions(communicators)),
        _table(_positions(row[0] for row in dump["Parameter"])),
        _table(_positions(strings)),
        _table(_positions(row[0] for row in dump["CallingContext"])),
        np.array([-1, *(regions[row[1]] for row in dump["CallingContext"])], np.int32),
        _table(metrics),
        np.array(members, np.int32),
    )


def _positions(ids: Iterable[int]) -> dict[int, int]:
    return {id: position for position, id in enumerate(ids)}


def _table(by_id: dict[int, int]) -> IdTable:
    return id_table(list(by_id), list(by_id.values()))
