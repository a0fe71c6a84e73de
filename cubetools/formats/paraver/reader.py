"""Opens a Paraver trace as a Trace."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path

import numpy as np

from cubetools.arrays import Int32s, Ints
from cubetools.errors import InputError
from cubetools.formats.paraver.events import ParaverPart
from cubetools.formats.paraver.extrae import DEVICE_ROWS
from cubetools.formats.paraver.labels import interpret, parse_pcf, parse_row
from cubetools.formats.paraver.layout import STATE, TOKEN
from cubetools.formats.paraver.text import (
    Head,
    companions,
    is_gzipped,
    opened,
    read_head,
    read_tail,
)
from cubetools.formats.paraver.tokenizer import BYTES_A_TOKEN
from cubetools.model.trace import Communicator, Location, Trace, number_locations
from cubetools.profile.locations import Locations
from cubetools.profile.system_tree import SystemTree

_NEARLY_ALL = 0.999
_COMMUNICATOR = re.compile(rb"^c:(\d{1,9}):(\d{1,9}):\d+((?::\d{1,9})*)\s*$", re.MULTILINE)


def read_paraver(path: Path) -> Trace:
    head, (pcf, row) = read_head(path), companions(path)
    pcf_text = _read_text(pcf)
    labels = parse_pcf(pcf_text)
    tasks = np.array([0, *accumulate(map(len, head.threads))], np.int32)
    threads = np.array([0, *accumulate(chain(*head.threads))], np.int32)
    communicators = _communicators(head, tasks, threads)
    meanings, regions, counters = interpret(labels, [number for number, _ in communicators])
    whole = path.absolute(), range(threads[-1]), path.stat().st_size
    source = ParaverPart(*whole, head.text, head.duration, tasks, threads, meanings)
    warnings = []
    if not labels.types and not labels.states:
        warnings.append(
            f"{pcf.name} is missing or empty, so calls have no names and counters are left out."
        )
    elif not pcf_text.endswith("\n"):
        warnings.append(
            f"{pcf.name} ends in the middle of a line. If it was cut short, some calls have no "
            "names and some counters are left out."
        )
    # A compressed file has a checksum, which shows a cut once it is read.
    if not is_gzipped(path) and (last := _last_time_if_cut(source)) is not None:
        source = replace(source, end=last, last_line_is_whole=False)
        tick_s = 1 / head.ticks_per_second
        warnings.append(
            f"{path.name} seems cut short: its records stop at {last * tick_s:.6g} s "
            f"of {head.duration * tick_s:.6g} s. The rest is left out."
        )
    return Trace(
        path=path,
        format="paraver",
        ticks_per_second=head.ticks_per_second,
        start=0,
        end=source.end,
        size=sum(each.stat().st_size for each in (path, pcf, row) if each.is_file()),
        locations=_locations(head, parse_row(_read_text(row))),
        regions=regions,
        source=source,
        metrics=counters,
        communicators=tuple(each for _, each in communicators),
        warnings=tuple(warnings),
    )


def read_system_tree(path: Path, locations: Locations) -> SystemTree:
    """The header numbers each task's host, and the .row names them."""
    names = dict(enumerate(parse_row(_read_text(companions(path)[1]), "NODE"), 1))
    hosts = (names.get(node, "") for node in read_head(path).nodes)
    return SystemTree.plain(locations, dict(enumerate(hosts)))


def _read_text(path: Path) -> str:
    if not path.is_file():
        return ""
    with opened(path) as file:
        return file.read().decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _last_time_if_cut(source: ParaverPart) -> int | None:
    """A whole trace has a record that reaches the end that its header gives."""
    tail = bytearray(read_tail(source.path, len(source.head)))
    whole = tail.rfind(b"\n") + 1
    begins, ends = _record_times(source, tail[:whole])
    if not tail[whole:].strip():
        # Its header may merely be generous, so its last states are kept.
        reach = int(ends.max(initial=0))
    else:
        with suppress(InputError):
            if _record_times(source, tail[whole:] + b"\n")[1].max(initial=0) >= source.end:
                return None
        reach = int(begins.max(initial=0))
    if not reach:
        raise InputError(f"{source.path} holds no record after its start. Copy the trace again.")
    is_whole = whole == len(tail) and reach >= _NEARLY_ALL * source.end
    return None if is_whole else min(reach, source.end)


def _record_times(source: ParaverPart, text: bytearray) -> tuple[Ints, Ints]:
    tokens = source.tokens(text, len(text), np.empty(len(text) // BYTES_A_TOKEN + 1, TOKEN))
    return tokens["time"], np.where(tokens["what"] == STATE, tokens["end"], tokens["time"])


def _locations(head: Head, names: list[str]) -> tuple[Location, ...]:
    ranks = [(a, t, n) for a, tasks in enumerate(head.threads) for t, n in enumerate(tasks)]
    threads = [
        (f"THREAD {application + 1}.{task + 1}.{thread + 1}", rank)
        for rank, (application, task, count) in enumerate(ranks)
        for thread in range(count)
    ]
    if len(names) != len(threads):
        names = [name for name, _ in threads]
    return number_locations(
        (rank, "gpu" if name.startswith(DEVICE_ROWS) else "cpu", id, name)
        for id, (name, (_, rank)) in enumerate(zip(names, threads, strict=True))
    )


def _communicators(
    head: Head, first_ranks: Int32s, threads: Int32s
) -> list[tuple[int, Communicator]]:
    """With their numbers, and sorted by those."""
    found = []
    for application, number, listed in _COMMUNICATOR.findall(head.text):
        if 0 < int(application) < len(first_ranks):
            low, high = first_ranks[int(application) - 1 : int(application) + 1]
            tasks = [int(task) for task in listed.split(b":")[1:]]
            known = all(0 < task <= high - low for task in tasks)
            members = threads[[low + task - 1 for task in tasks]].tolist() if known else []
            found.append((int(number), Communicator(f"Communicator {int(number)}", tuple(members))))
    return sorted(found, key=lambda each: each[0])
