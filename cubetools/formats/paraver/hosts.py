"""The hosts of a Paraver trace: its header numbers them, and its .row names them."""

import re
from pathlib import Path

from cubetools.formats.paraver.labels import parse_row
from cubetools.formats.paraver.text import is_gzipped, read_head
from cubetools.profile.locations import Locations
from cubetools.profile.system_tree import SystemTree

_TASKS = re.compile(rb"\d\(((?:\d+:\d{1,9},?)+)\)")


def read_system_tree(path: Path, locations: Locations) -> SystemTree:
    row = (path.with_suffix("") if is_gzipped(path) else path).with_suffix(".row")
    names = parse_row(row.read_text("utf-8-sig", "replace"), "NODE") if row.is_file() else []
    named = dict(enumerate(names, 1))
    tasks = b",".join(_TASKS.findall(read_head(path).text.partition(b"\n")[0]))
    numbers = map(int, re.findall(rb":(\d+)", tasks))
    return SystemTree.plain(locations, dict(enumerate(named.get(at, "") for at in numbers)))
