"""Gives a derived metric's values: from other metrics' rows, or from their sums."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cubetools.arrays import Floats, Ints
from cubetools.errors import InputError
from cubetools.profile.calltree import CallTree
from cubetools.profile.cubepl.interpreter import Budget, Interpreter, Tables
from cubetools.profile.cubepl.operations import ZERO, Value, element
from cubetools.profile.cubepl.syntax import FormulaError, Reference, found_in, parse
from cubetools.profile.locations import Locations
from cubetools.profile.metric import IDLE_THREADS, Metric
from cubetools.profile.profile import Profile

Summed = Callable[[Metric, bool], Floats]
"""Gives a metric's inclusive or exclusive values."""
RegionFields = Mapping[int, Sequence[Any]]
"""By a region's id, its values of `_REGION_VARIABLES`."""

_REGION_VARIABLES = "mod begin::line end::line name mangled::name paradigm role description"
_LOCATION_KIND = np.float64(7)
_MOST_IDS = 20_000_000


def operands(profile: Profile, user: Metric, name: str) -> list[Metric]:
    """The metrics whose sum a name stands for. In a file's formula, a missing one is 0."""
    if user.name not in profile.metrics:
        return [profile.metric(name)]
    names = [name, IDLE_THREADS] if name == "time" and profile.has_idle_threads else [name]
    known = (profile.metrics[each] for each in names if each in profile.metrics)
    return [profile.metric(each.name) for each in known if not each.is_void]


def fetching(
    profile: Profile, user: Metric, inclusive: bool, nodes: Ints, summed: Summed
) -> Callable[[Reference, Value], Value]:
    """`summed` gives the values in the formula's own context, which has these `nodes`."""
    summed, totals, is_of_file = cache(summed), cache(profile.totals), user.name in profile.metrics
    totals_by_id = cache(lambda name, way: _by_id(profile.tree.ids, totals(name, way)))
    # In a post-derived metric, CubeLib takes `fixed` one level more narrowly than elsewhere.
    is_narrow = is_of_file and user.is_postderived

    def one(metric: Metric, reference: Reference, call_path: Value) -> Value:
        _, scope, flavour = reference
        is_inclusive = flavour == "i" or (inclusive and flavour != "e")
        if scope == "call":
            return element(totals_by_id(metric.name, is_inclusive), call_path)
        if scope == "context" or (flavour and is_narrow):
            values = summed(metric, is_inclusive)
            # To CubeLib, an extreme that was never measured is 0.
            is_extreme = metric.combines_by in ("min", "max")
            return np.nan_to_num(values) if is_extreme and is_of_file else values
        if flavour or is_narrow:
            return totals(metric.name, is_inclusive)[nodes]
        return totals(metric.name, True)[profile.tree.main_roots].sum()

    return lambda reference, call_path: sum(
        (one(each, reference, call_path) for each in operands(profile, user, reference.name)), ZERO
    )


def evaluate(
    profile: Profile,
    metric: Metric,
    inclusive: bool,
    nodes: Ints,
    summed: Summed,
    budget: Budget | None = None,
) -> Floats:
    """`nodes` has the call path of each value, or for rows of locations a column of them."""
    assert metric.formula
    program, tables = parse(metric.formula.expression), profile.variables or {}
    shape = (len(nodes), len(profile.locations)) if nodes.ndim == 2 else nodes.shape
    context: dict[str, Value] = {}
    budget = budget or Budget.for_elements(len(profile.tree) + len(profile.locations))
    try:
        if found_in(program, "variable"):
            tables = tables or reserved_variables(profile.tree, profile.locations, _fields(profile))
            context = _context(profile, tables, inclusive, nodes)
        fetch = fetching(profile, metric, inclusive, nodes, summed)
        interpreter = Interpreter(tables, fetch, budget, context, metric.name in profile.metrics)
        with np.errstate(all="ignore"):
            values = interpreter.number(program) + np.zeros(shape)
        return np.where(np.isinf(values), np.nan, values)
    except FormulaError as error:
        raise InputError(f"{profile.path}: cannot evaluate {metric.name!r}: {error}.") from error
    except RecursionError as error:
        raise InputError(f"{profile.path}: {metric.name!r} is nested too deeply.") from error


def _context(profile: Profile, tables: Tables, inclusive: bool, nodes: Ints) -> dict[str, Value]:
    ids = profile.tree.ids[nodes].astype(np.float64)
    values = {
        "callpath::id": ids,
        "callpath::state": np.float64(not inclusive),
        "region::id": element(tables["cube::callpath::calleeid"], ids),
        "sysres::id": np.arange(len(profile.locations), dtype=np.float64)[None],
        "sysres::kind": _LOCATION_KIND,
        **{f"{each}::#elements": np.float64(1) for each in ("callpath", "region", "sysres")},
    }
    return {f"calculation::{name}": value for name, value in values.items()}


def _fields(profile: Profile) -> RegionFields:
    return {
        at: (r.file, r.line or -1, r.end_line or -1, r.name, r.mangled_name, r.paradigm, r.role, "")
        for at, r in enumerate(profile.tree.regions)
    }


def reserved_variables(
    tree: CallTree, locations: Locations, regions: RegionFields
) -> dict[str, NDArray[Any]]:
    """What CubePL knows of a run. Call paths and regions go by the ids of the file."""
    ranks, process = np.unique(locations.rank, return_inverse=True)
    is_void = np.array([name == "VOID" for name in locations.names])
    numbers: dict[str, ArrayLike] = {
        "#callpaths": [len(tree)],
        "#regions": [len(regions)],
        "callpath::calleeid": _by_id(tree.ids, tree.region),
        "callpath::parent::id": _by_id(tree.ids, np.append(tree.ids, -1)[tree.parent]),
        "callpath::#children": _by_id(tree.ids, tree.children_sum(np.ones(len(tree)))),
        "location::rank": locations.thread,
        "location::parent::id": process,
        "locationgroup::rank": ranks,
        "locationgroup::#locations": np.bincount(process),
    }
    for kind, void in ("location", is_void), ("locationgroup", np.bincount(process, ~is_void) == 0):
        numbers[f"{kind}::void"], numbers[f"#{kind}s"] = void, [len(void)]
        numbers[f"#{kind}s::void"], numbers[f"#{kind}s::nonvoid"] = [void.sum()], [(~void).sum()]
    variables = {f"cube::{name}": np.array(each, float) for name, each in numbers.items()}
    columns = zip(*regions.values(), strict=True)
    for name, values in zip(_REGION_VARIABLES.split(), columns, strict=True):
        variables[f"cube::region::{name}"] = _by_id(np.array(list(regions)), values, object)
    return variables | {"cube::location::name": np.array(locations.names, object)}


def _by_id(ids: Ints, values: ArrayLike, dtype: type = float) -> NDArray[Any]:
    if ids.max() >= _MOST_IDS:
        raise FormulaError(f"it needs ids below {_MOST_IDS:,}")
    table: NDArray[Any] = np.full(ids.max() + 1, "" if dtype is object else 0, dtype)
    table[ids] = values
    return table
