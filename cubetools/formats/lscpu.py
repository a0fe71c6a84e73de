"""Reads a node's sockets, caches and cores from the output of `lscpu -p`."""

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.placement import Core, Node
from cubetools.formats.tables.columns import ValueType, Wanted
from cubetools.formats.tables.reader import MOST_CHARACTERS, parse_table
from cubetools.formats.text import read_text

_Cpu = dict[str, int | None]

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
    text = read_text(path, MOST_CHARACTERS) if saved else _this_machine()
    try:
        rows = parse_table(
            path, _JOINED_CACHES.sub(" " if " L1d:" in text else ",", text), _COLUMNS
        )
    except InputError as error:
        raise InputError(f"{error} {_HOW_TO_SAVE}") from error
    cores: dict[tuple[int, int], _Cpu] = {}
    columns = {each.name: rows.get(each.name) for each in _COLUMNS}
    for row in sorted(range(len(rows)), key=rows["CPU"].__getitem__):
        if rows["Core"][row] is not None and rows["Socket"][row] is not None:
            cpu = {name: values[row] for name, values in columns.items()}
            cores.setdefault((rows["Socket"][row], rows["Core"][row]), cpu)
    if not cores:
        raise InputError(f"{path} names no core with its socket. {_HOW_TO_SAVE}")
    return _node(list(cores.values()))


def _this_machine() -> str:
    try:
        return subprocess.run(["lscpu", "-p"], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(f"Cannot run lscpu here. {_HOW_TO_SAVE}") from error


def _node(cores: list[_Cpu]) -> Node:
    sockets = _grouped(cores, "Socket")
    along_hardware = [
        core["CPU"]
        for socket in sockets
        for l3 in _grouped(socket, "L3")
        for domain in _grouped(l3, "Node")
        for l2 in _grouped(domain, "L2")
        for core in l2
    ]
    logical = {cpu: number for number, cpu in enumerate(along_hardware)}
    level = _shared_level(sockets)
    return Node(
        sockets=tuple(
            tuple(
                tuple(Core(core["CPU"] or 0, logical[core["CPU"]]) for core in cache)
                for cache in _grouped(socket, level or "Socket")
            )
            for socket in sockets
        ),
        cache_level=level,
        numa_domains=len(_grouped(cores, "Node")),
    )


def _shared_level(sockets: list[list[_Cpu]]) -> str:
    """The outermost cache that cores can share or avoid within a socket, else any shared one."""
    caches = {level: [_grouped(socket, level) for socket in sockets] for level in _LEVELS}
    shared = [
        level
        for level in _LEVELS
        if all(
            len(each) > 1 and each[0][level] is not None for one in caches[level] for each in one
        )
    ]
    divided = [level for level in shared if all(len(one) > 1 for one in caches[level])]
    return next(iter(divided + shared), "")


def _grouped(cores: Iterable[_Cpu], column: str) -> list[list[_Cpu]]:
    """In the order of each group's first CPU."""
    groups: dict[int | None, list[_Cpu]] = {}
    for core in cores:
        groups.setdefault(core[column], []).append(core)
    return list(groups.values())
