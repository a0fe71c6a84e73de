"""Turns an archive's global definitions into the model's."""

import json
import os
import re
import subprocess
import sys
from collections import namedtuple
from collections.abc import Iterable, Sequence
from importlib.metadata import distributions
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cubetools.errors import CubetoolsError, InputError
from cubetools.formats.faults import damaged, stand_in
from cubetools.formats.otf2.layout import Ids, id_table, reading
from cubetools.model.trace import Communicator, Counter, Location, LocationType, number_locations
from cubetools.profile.region import Region

Dump = dict[str, Any]
"""What `dump_definitions.py` found. Each kind of definition has a list of named tuples."""

_CHUNK_BYTES = range(2**18, 2**24 + 1)
_FIELDS = {
    "ClockProperties": "resolution",
    "LocationGroup": "id name type host creator",
    "Location": "id name type events group",
    "Region": "id name mangled_name description role paradigm flags file line end_line",
    "Group": "id name type paradigm flags members",
    "Comm": "id name group",
    "InterComm": "id name group remote_group",
    "MetricMember": "id name description type mode value_type base exponent unit",
    "MetricClass": "id members",
    "MetricInstance": "id metric_class",
    "CallingContext": "id region place parent",
    "Parameter": "id name type",
}
"""The kinds of definition that every trace needs, with their first fields."""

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
# Score-P's paradigms that OTF2 calls NONE.
_PARADIGMS_BY_ROLE = {
    "wrapper": "libwrap",
    **dict.fromkeys(("file io", "file io metadata"), "io"),
    **dict.fromkeys(("allocate", "deallocate", "reallocate"), "memory"),
}
_TYPES: dict[str, LocationType] = {"GPU": "gpu", "ACCELERATOR_STREAM": "gpu", "METRIC": "metric"}
_COUNTER_MODES: dict[str, Literal["accumulated", "delta", "absolute"]] = {
    "ACCUMULATED_START": "accumulated",
    "ACCUMULATED_POINT": "accumulated",
    "ACCUMULATED_LAST": "delta",
}


def read_definitions(anchor: Path) -> tuple[Dump, dict[str, Any], Ids]:
    """All that was read, the fields of `Trace` that it gives, and the ids of those."""
    _check_anchor(anchor)
    dump = dump_of(anchor)
    if dump["substrate"] != "POSIX":
        raise InputError(
            f"{anchor} keeps its events in SIONlib files, which cannot be read. "
            "Measure with SCOREP_TRACING_USE_SION=false."
        )
    if not all(size in _CHUNK_BYTES for size in dump["chunk_bytes"]):
        raise damaged(anchor, "it gives an impossible chunk size")
    try:
        return dump, *_interpret(dump, dump["String"])
    except (LookupError, OverflowError, ValueError) as error:
        cause = error if isinstance(error, ValueError) else "a definition that it needs is missing"
        raise damaged(anchor.with_suffix(".def"), str(cause)) from error


def _check_anchor(anchor: Path) -> None:
    """Names the common faults, which the C library reports badly or not at all."""
    with reading(anchor), anchor.open("rb") as file:
        if not (start := file.read(7)):
            raise EOFError("it is empty")
    if start[2:] != b"OTF2\0":
        raise stand_in(anchor) or InputError(
            f"{anchor} is not the anchor file of an OTF2 trace. "
            "Give the traces.otf2 that Score-P wrote."
        )
    with reading(path := anchor.with_suffix(".def")):
        if not path.read_bytes().rstrip(b"\0").endswith(b"\2\1"):
            raise EOFError


def _package_folder() -> str:
    """Where the newest `otf2` is installed. `module load scorep` puts an older one before it."""
    installed = list(distributions(name="otf2"))
    if not installed:
        raise CubetoolsError("Reading OTF2 needs the otf2 package: pip install otf2.")
    newest = max(installed, key=lambda each: [*map(int, re.findall(r"\d+", each.version)[:3])])
    return str(newest.locate_file(""))


def dump_of(anchor: Path, **more_kinds: str) -> Dump:
    """`more_kinds` are as in `_FIELDS`. "String" is a dictionary of the texts by their ids."""
    program, path = Path(__file__).with_name("dump_definitions.py"), anchor.with_suffix(".def")
    kinds, size = _FIELDS | more_kinds, str(path.stat().st_size)
    done = subprocess.run(
        [sys.executable, "-S", "-P", program, anchor.absolute(), size, "String", *kinds],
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
            f"The OTF2 library cannot read {anchor} or {path.name} ({cause}). If a newer OTF2 "
            "wrote them, upgrade the otf2 package. If not, copy the trace again."
        )
    dump: Dump = json.loads(done.stdout)
    for kind, fields in kinds.items():
        named: Any = namedtuple(kind, fields)  # type: ignore[misc]
        dump[kind] = [named._make(row[: len(named._fields)]) for row in dump.get(kind, ())]
    texts = [*dump.get("String", ()), (2**32 - 1, "")]
    dump["String"] = {id: text.encode("latin-1").decode(errors="replace") for id, text in texts}
    return dump


def _interpret(dump: Dump, strings: dict[int, str]) -> tuple[dict[str, Any], Ids]:
    if dump["read"] < dump["declared"]:
        raise ValueError(f"it holds {dump['read']} of {dump['declared']} definitions")
    if len(_positions(dump["Location"])) < max(dump["declared_locations"], len(dump["Location"])):
        raise ValueError("some locations are not defined")
    if not dump["ClockProperties"] or not dump["ClockProperties"][0].resolution:
        raise ValueError("it gives no timer resolution")
    for kind in ("Region", "Comm", "MetricMember"):
        dump[kind].sort(key=attrgetter("id"))
    locations = _locations(dump, strings)
    communicators = communicators_of(dump, locations)
    groups = {
        region: strings.get(group.name, "")
        for group in dump["Group"]
        if group.type == "REGIONS"
        for region in group.members
    }
    # EZTrace defines a region anew for each rank.
    regions: dict[Region, int] = {}
    region_of = {
        each.id: regions.setdefault(_region(each, strings, groups.get(each.id, "")), len(regions))
        for each in dump["Region"]
    }
    contexts = [each for each in dump["CallingContext"] if each.region in region_of]
    context_of = _positions(contexts)
    texts = strings if any(each.type == "STRING" for each in dump["Parameter"]) else {}
    counter_of, metric_of, members = _positions(dump["MetricMember"]), {}, list[int]()
    for each in dump["MetricClass"]:
        metric_of[each.id] = len(members)
        members += [len(each.members), *(counter_of[member] for member in each.members)]
    metric_of |= {each.id: metric_of[each.metric_class] for each in dump["MetricInstance"]}
    ids = Ids(
        regions=id_table(list(region_of.items())),
        communicators=id_table([(id, at) for at, id in enumerate(communicators)]),
        parameters=id_table(list(_positions(dump["Parameter"]).items())),
        strings=id_table([(id, at) for at, id in enumerate(texts)]),
        contexts=id_table(list(context_of.items())),
        metrics=id_table(list(metric_of.items())),
        members=np.array(members, np.int64),
        context_regions=np.array([region_of[each.region] for each in contexts], np.int64),
    )
    return {
        "ticks_per_second": dump["ClockProperties"][0].resolution,
        "locations": locations,
        "regions": tuple(regions),
        "metrics": tuple(_counter(each, strings) for each in dump["MetricMember"]),
        "communicators": tuple(communicators.values()),
        "parameters": tuple(strings.get(each.name, "") for each in dump["Parameter"]),
        "strings": tuple(texts.values()),
        "contexts": tuple((region_of[c.region], context_of.get(c.parent, -1)) for c in contexts),
    }, ids


def _positions(definitions: Iterable[Any]) -> dict[int, int]:
    return {each.id: position for position, each in enumerate(definitions)}


def _region(region: Any, strings: dict[int, str], group: str) -> Region:
    words = region.paradigm, region.role
    paradigm, role = (_CUBE_WORDS.get(word, word.lower().replace("_", " ")) for word in words)
    return Region(
        strings[region.name],
        _PARADIGMS_BY_ROLE.get(role, paradigm) if paradigm == "none" else paradigm,
        role,
        file=strings.get(region.file, ""),
        line=region.line or None,
        end_line=region.end_line or None,
        mangled_name=strings.get(region.mangled_name, ""),
        group=group if group != strings.get(region.file) else "",
    )


def _counter(member: Any, strings: dict[int, str]) -> Counter:
    return Counter(
        strings[member.name],
        strings.get(member.unit, ""),
        _COUNTER_MODES.get(member.mode, "absolute"),
        scale=(2.0 if member.base == "BINARY" else 10.0) ** member.exponent,
        is_amount=(member.type, member.mode) == ("USER", "ABSOLUTE_POINT"),
    )


def _world(dump: Dump) -> dict[str, list[int]]:
    """For each paradigm, the ids of the locations that its communicators are drawn from."""
    return {each.paradigm: each.members for each in dump["Group"] if each.type == "COMM_LOCATIONS"}


def _locations(dump: Dump, strings: dict[int, str]) -> tuple[Location, ...]:
    """Ordered by process, with each one's threads before its accelerators and counters."""
    groups = _positions(dump["LocationGroup"])
    creators = {each.id: each.creator for each in dump["LocationGroup"] if each.creator in groups}
    process = {each.id: creators.get(each.group, each.group) for each in dump["Location"]}
    in_order = [process[id] for id in _world(dump).get("MPI", []) if id in process]
    in_order += sorted(process.values())
    ranks = {group: rank for rank, group in enumerate(dict.fromkeys(in_order))}
    rows = (
        (ranks[process[each.id]], _TYPES.get(each.type, "cpu"), each.id, strings.get(each.name, ""))
        for each in dump["Location"]
    )
    return number_locations(sorted(rows))


def communicators_of(dump: Dump, locations: Sequence[Location]) -> dict[int, Communicator]:
    """By id. Where an id is defined twice, the definition with the most members counts.

    EZTrace gives its teams and its files the ids of its first MPI communicators.
    """
    index = _positions(locations)
    worlds = {paradigm: [index.get(id, -1) for id in ids] for paradigm, ids in _world(dump).items()}
    groups: dict[int, tuple[int, ...]] = {}
    for id, _, type, paradigm, flags, ranks in dump["Group"]:
        world = worlds.get(paradigm, [])
        if type == "COMM_GROUP" and max(ranks, default=0) < len(world):
            members = world if flags == "GLOBAL_MEMBERS" else [world[rank] for rank in ranks]
            if -1 not in members and len(members) > len(groups.get(id, ())):
                groups[id] = tuple(members)
    found: dict[int, Communicator] = {}
    for id, name, *sides in dump["Comm"] + dump["InterComm"]:
        each = Communicator(dump["String"].get(name, ""), *(groups.get(side, ()) for side in sides))
        if id not in found or len(each.members) > len(found[id].members):
            found[id] = each
    return found
