"""Gives a derived metric's values: from other metrics' rows, or from their sums."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.errors import InputError
from cubetools.profile.cubepl.interpreter import Budget, Interpreter, Tables, element
from cubetools.profile.cubepl.operations import ZERO, Value
from cubetools.profile.cubepl.syntax import FormulaError, Node, Reference, found_in, parse
from cubetools.profile.cubepl.variables import by_id, reserved_variables
from cubetools.profile.metric import IDLE_THREADS, ComputedRows, Metric
from cubetools.profile.profile import Profile
from cubetools.profile.sweep import backwards

Summed = Callable[[Metric, bool], Floats]
"""Gives a metric's inclusive or exclusive values."""

_LOCATION_KIND = np.float64(7)


def program_of(metric: Metric) -> Node:
    assert metric.formula
    return parse(metric.formula.expression)


def references(tree: Node) -> list[Reference]:
    return [each.children[0] for each in found_in(tree, "reference")]  # type: ignore[misc]


def _is_users(profile: Profile, metric: Metric | None) -> bool:
    return metric is not None and metric.name not in profile.metrics


def _scope(profile: Profile, user: Metric | None, reference: Reference) -> str:
    """In a post-derived metric, CubeLib takes `fixed` one level more narrowly than elsewhere."""
    if reference.scope != "fixed":
        return reference.scope
    if user and user.is_postderived and not _is_users(profile, user):
        return "context" if reference.flavour else "fixed"
    return "fixed" if reference.flavour else "total"


def operands(profile: Profile, user: Metric | None, name: str) -> list[Metric]:
    """The metrics whose sum a name stands for. In a file's formula, a missing one is 0."""
    if _is_users(profile, user):
        return [profile.metric(name)]
    names = [name, IDLE_THREADS] if name == "time" and profile.has_idle_threads else [name]
    known = (profile.metrics[each] for each in names if each in profile.metrics)
    return [profile.metric(each.name) for each in known if not each.is_void]


def fetching(
    profile: Profile, user: Metric | None, inclusive: bool, nodes: Ints, summed: Summed
) -> Callable[[Reference, Value], Value]:
    """`summed` gives the values in the formula's own context, which has these `nodes`."""
    summed, totals = cache(summed), cache(profile.totals)
    totals_by_id = cache(lambda name, way: by_id(profile.tree.ids, totals(name, way)))

    def one(metric: Metric, reference: Reference, call_path: Value) -> Value:
        is_inclusive, scope = reference.is_inclusive(inclusive), _scope(profile, user, reference)
        if scope == "context":
            values = summed(metric, is_inclusive)
            # To CubeLib, an extreme that was never measured is 0.
            is_zero = metric.combines_by in ("min", "max") and not _is_users(profile, user)
            return np.nan_to_num(values) if is_zero else values
        if scope == "total":
            return totals(metric.name, True)[profile.tree.main_roots].sum()
        if scope == "fixed":
            return totals(metric.name, is_inclusive)[nodes]
        return element(totals_by_id(metric.name, is_inclusive), call_path)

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
    program, tables = program_of(metric), profile.variables or {}
    context: dict[str, Value] = {}
    budget = budget or Budget.for_elements(len(profile.tree) + len(profile.locations))
    try:
        if found_in(program, "variable"):
            tables = tables or reserved_variables(profile.tree, profile.locations)
            context = _context(profile, tables, inclusive, nodes)
        fetch = fetching(profile, metric, inclusive, nodes, summed)
        interpreter = Interpreter(tables, fetch, budget, context, metric.name in profile.metrics)
        with np.errstate(all="ignore"):
            values = interpreter.number(program) + np.zeros(nodes.shape)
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


def rows_of(profile: Profile, metric: Metric, has_linear_sums: bool) -> ComputedRows:
    """A row's sum follows from its operands' sums, if the formula is linear in them."""
    width, inclusive = len(profile.locations), metric.stored_inclusive
    everywhere = np.arange(len(profile.tree))

    def read(nodes: Ints) -> Floats:
        def rows(operand: Metric, is_inclusive: bool) -> Floats:
            return profile.read(operand, nodes, is_inclusive)

        return evaluate(profile, metric, inclusive, nodes[:, None], rows) + np.zeros(width)

    def sums() -> Floats:
        return evaluate(
            profile, metric, inclusive, everywhere, lambda each, way: profile.totals(each.name, way)
        )

    return ComputedRows(
        np.ones(len(everywhere), bool), width, read, sums if has_linear_sums else None
    )


def blocks_of(profile: Profile, metric: Metric, inclusive: bool) -> Iterator[tuple[Ints, Floats]]:
    """A post-derived metric on each location, from one pass over each of its operands."""
    needed = {
        (operand, each.is_inclusive(inclusive))
        for each in references(program_of(metric))
        for operand in operands(profile, metric, each.name)
        if _scope(profile, metric, each) == "context"
    }
    passes = {(each, way): profile.blocks(each.name, way) for each, way in needed}
    blocks: dict[tuple[Metric, bool], Floats] = {}
    for nodes in backwards(len(profile.tree), len(profile.locations)):
        blocks.update((key, next(each)[1]) for key, each in passes.items())
        block = evaluate(profile, metric, inclusive, nodes[:, None], lambda *key: blocks[key])
        yield nodes, block + np.zeros(len(profile.locations))
