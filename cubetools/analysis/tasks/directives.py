"""What a region means for tasks: which construct it belongs to, and what kind of wait it is."""

import re
from collections.abc import Iterable
from pathlib import PurePath

import numpy as np

from cubetools.arrays import Ints
from cubetools.profile.region import Category, Region
from cubetools.signatures import function_name

_DIRECTIVE = re.compile(r"^!\$omp (?:create )?(?:untied )?task(?: untied)?\s*")
# Linux maps shared libraries at the top of the address space, and programs far below.
_IN_A_LIBRARY = re.compile(r"@0x(7[0-9a-f]{11}|f[0-9a-f]{11}|1[45][0-9a-f]{10})$")
_OUTLINED = re.compile(r"_omp_fn|omp_outlined|omp_task_entry")


def construct_key(region: Region) -> tuple[str, str]:
    """The same for a construct's task region and its `create task` region."""
    return _DIRECTIVE.sub("", region.name), region.file


def in_source_order(regions: Iterable[Region]) -> list[Region]:
    """One task region for each construct."""
    by_key = {construct_key(region): region for region in regions}
    return sorted(by_key.values(), key=lambda region: (region.file, region.line or 0, region.name))


def construct_numbers(constructs: Iterable[Region], regions: Iterable[Region]) -> Ints:
    """For each region, the position of the construct that it runs or creates, or -1."""
    numbers = {construct_key(region): at for at, region in enumerate(constructs)}
    return np.array([numbers.get(construct_key(each), -1) for each in regions], np.int64)


def place_of(region: Region) -> str:
    """`queens.c:33` for a directive, and else the region's name."""
    return region.name.partition("@")[2] or region.name


def is_lock(region: Region) -> bool:
    """An atomic update or a flush is the program's own work."""
    return region.category == Category.LOCKS and region.role not in ("atomic", "flush")


def lock_place(lock: Region, caller: Region | None) -> Region:
    """A call such as `omp_set_lock` has no line of its own."""
    return caller if caller and caller.line and not lock.line else lock


def is_depend_wait(region: Region) -> bool:
    return region.name.startswith("!$omp taskwait depend")


def is_taskwait(region: Region) -> bool:
    """OMPT gives it the role of a barrier."""
    is_named = region.role == "taskwait" or region.name.startswith("!$omp taskwait")
    return is_named and not is_depend_wait(region)


def is_taskgroup(region: Region) -> bool:
    return region.role == "taskgroup" or region.name.startswith("!$omp taskgroup")


def is_taskloop(construct: Region, created_in: Region) -> bool:
    """LLVM's runtime opens a taskgroup for the program, and creates the tasks in its own code."""
    if created_in.name.startswith("!$omp taskloop"):
        return True
    is_runtimes = _IN_A_LIBRARY.search(construct.name) and not _IN_A_LIBRARY.search(created_in.name)
    return is_taskgroup(created_in) and bool(is_runtimes)


def function_around(construct: Region, regions: Iterable[Region]) -> str:
    """The recorded function in whose lines a directive stands, if there is one."""
    file, line = PurePath(construct.file).name, construct.line
    around = [
        each
        for each in regions
        if each.paradigm == "compiler"
        and line
        and each.line
        and each.line <= line <= (each.end_line or line)
        and PurePath(each.file).name == file
        and not _OUTLINED.search(each.name)
    ]
    return function_name(max(around, key=lambda each: each.line or 0).name) if around else ""
