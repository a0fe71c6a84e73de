"""What CubePL's reserved variables say about a run. Call paths go by the ids of the file."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cubetools.arrays import Ints
from cubetools.profile.calltree import CallTree
from cubetools.profile.cubepl.syntax import FormulaError
from cubetools.profile.locations import Locations

_MOST_IDS = 20_000_000
UNSUPPORTED = re.compile(
    r"cube::(filename|#(mirrors|metrics|root|stns)|metric::|stn::|region::url"
    r"|callpath::(mod|line|children|enumeration)|location::(type|parent::sysid)"
    r"|locationgroup::(name|parent|type|locations))|calculation::(metric::id|sysres::sysid)"
)
"""CubeLib has these too. Any other name is an ordinary variable, and starts as 0."""


def by_id(ids: Ints, values: ArrayLike, dtype: type = float) -> NDArray[Any]:
    if ids.max() >= _MOST_IDS:
        raise FormulaError(f"it needs ids below {_MOST_IDS:,}")
    table: NDArray[Any] = np.full(ids.max() + 1, "" if dtype is object else 0, dtype)
    table[ids] = values
    return table


def reserved_variables(tree: CallTree, locations: Locations) -> dict[str, NDArray[Any]]:
    ranks, process = np.unique(locations.rank, return_inverse=True)
    is_void = np.array([name == "VOID" for name in locations.names])
    is_void_process = np.bincount(process, ~is_void) == 0
    children = tree.children_sum(np.ones(len(tree)))
    numbers: dict[str, ArrayLike] = {
        "#callpaths": [len(tree)],
        "#regions": [len(tree.regions)],
        "callpath::calleeid": by_id(tree.ids, tree.region),
        "callpath::parent::id": by_id(tree.ids, np.append(tree.ids, -1)[tree.parent]),
        "callpath::#children": by_id(tree.ids, children),
        "region::begin::line": [each.line or -1 for each in tree.regions],
        "region::end::line": [each.end_line or -1 for each in tree.regions],
        "location::rank": locations.thread,
        "location::parent::id": process,
        "locationgroup::rank": ranks,
        "locationgroup::#locations": np.bincount(process),
    }
    for kind, void in ("location", is_void), ("locationgroup", is_void_process):
        numbers[f"{kind}::void"], numbers[f"#{kind}s"] = void, [len(void)]
        numbers[f"#{kind}s::void"], numbers[f"#{kind}s::nonvoid"] = [void.sum()], [(~void).sum()]
    texts = {
        "region::name": [each.name for each in tree.regions],
        "region::mangled::name": [each.mangled_name for each in tree.regions],
        "region::paradigm": [each.paradigm for each in tree.regions],
        "region::role": [each.role for each in tree.regions],
        "region::mod": [each.file for each in tree.regions],
        "location::name": locations.names,
    }
    return {f"cube::{name}": np.array(each, float) for name, each in numbers.items()} | {
        f"cube::{name}": np.array(each, object) for name, each in texts.items()
    }
