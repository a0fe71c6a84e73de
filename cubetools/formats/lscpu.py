"""Reads a node's sockets, caches and cores from the output of `lscpu -p`."""

import re
import subprocess
from pathlib import Path
from typing import Any

from cubetools.arrays import grouped
from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.placement import Core, Node
from cubetools.formats.tables.columns import ValueType, Wanted
from cubetools.formats.tables.reader import read_table
from cubetools.formats.text import read_text

_Cpu = dict[str, Any]

_LEVELS = ("L3", "L2")
_COLUMNS = (
    Wanted("CPU", ValueType.WHOLE),
    # An offline CPU has a number, and nothing else.
    Wanted("Core", ValueType.WHOLE, blanks=True),
    # Where an Arm machine's firmware names no sockets, lscpu has clusters in their place.
    Wanted("Socket", ValueType.WHOLE, "Cluster", blanks=True),
    *(Wanted(name, ValueType.WHOLE, required=False, blanks=True) for name in ("Node", *_LEVELS)),
)
_HOW_TO_SAVE = "Save `lscpu -p > node.txt` on a compute node, and give that file."
# Some releases, and `lscpu -e` with its spaces, join the caches with colons.
_JOINED_CACHES = re.compile(r"(?<=[\ddi]):(?=[\dL])")


def read_node(saved: StrPath | None) -> Node:
    """The node that a file describes or, without one, this machine."""
    path = user_path(saved) if saved else Path("lscpu -p")
    text = read_text(path) if saved else _this_machine()
    text = _JOINED_CACHES.sub(" " if " L1d:" in text else ",", text)
    try:
        cpus = read_table(path, _COLUMNS, text=text).rows()
    except InputError as error:
        raise InputError(f"{error} {_HOW_TO_SAVE}") from error
    online = [cpu for cpu in cpus if cpu["Core"] is not None and cpu["Socket"] is not None]
    if not online:
        raise InputError(f"{path} names no core with its socket. {_HOW_TO_SAVE}")
    online.sort(key=lambda cpu: cpu["CPU"])
    # A core goes by its first hardware thread.
    cores = [threads[0] for threads in _grouped(online, "Socket", "Core")]
    along_hardware = [cores]
    for level in ("Socket", "L3", "Node", "L2"):
        along_hardware = [inner for outer in along_hardware for inner in _grouped(outer, level)]
    in_order = (core["CPU"] for group in along_hardware for core in group)
    numbered = {cpu: Core(cpu, logical) for logical, cpu in enumerate(in_order)}
    sockets = _grouped(cores, "Socket")
    level = _shared_level(sockets)
    caches = [_grouped(socket, level) for socket in sockets]
    layout = (
        tuple(tuple(numbered[core["CPU"]] for core in cache) for cache in own) for own in caches
    )
    return Node(tuple(layout), level, numa_domains=len(_grouped(cores, "Node")))


def _this_machine() -> str:
    try:
        return subprocess.run(["lscpu", "-p"], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(f"Cannot run lscpu here. {_HOW_TO_SAVE}") from error


def _shared_level(sockets: list[list[_Cpu]]) -> str:
    """The outermost cache that cores can share or avoid within a socket, else any shared one."""
    shared = []
    for level in _LEVELS:
        by_socket = [_grouped(socket, level) for socket in sockets]
        caches = [cache for own in by_socket for cache in own]
        if all(len(cache) > 1 and cache[0].get(level) is not None for cache in caches):
            if min(map(len, by_socket)) > 1:
                return level
            shared.append(level)
    return shared[0] if shared else ""


def _grouped(cpus: list[_Cpu], *columns: str) -> list[list[_Cpu]]:
    """In the order of each group's first CPU. A column that is absent divides nothing."""
    return list(grouped(cpus, lambda cpu: tuple(map(cpu.get, columns))).values())
