"""What can be said of a formula before it runs."""

from collections.abc import Callable

from cubetools.profile.cubepl import operations
from cubetools.profile.cubepl.syntax import FormulaError, Node, Reference, found_in
from cubetools.profile.cubepl.variables import UNSUPPORTED

OF_LOCATION = "calculation::sysres::"


def variables_in(tree: Node) -> set[str]:
    return {str(each.children[0]) for each in found_in(tree, "variable")}


def assigned_in(tree: Node) -> set[str]:
    return {str(each.children[0].children[0]) for each in found_in(tree, "assignment")}


def check(tree: Node, is_by_location: bool) -> None:
    """Refuses what cannot be evaluated."""
    for call in found_in(tree, "call"):
        name, *operands = call.children
        if (name, len(operands)) not in operations.ON_NUMBERS | operations.ON_TEXTS:
            raise FormulaError(f"there is no function {name}({', '.join('x' * len(operands))})")
    for search in found_in(tree, "search"):
        operations.compiled(str(search.children[1]))
    for name in sorted(variables_in(tree)):
        if UNSUPPORTED.match(name) or (name.startswith(OF_LOCATION) and not is_by_location):
            raise FormulaError(f"its variable {name} is not supported")


def degree(tree: Node, adds_up: Callable[[str], bool], factors: set[str]) -> int | None:
    """1 if it is linear in metrics that add up, 0 if it has none, and else None.

    The variables that count as constant are `factors`.
    """
    if not found_in(tree, "reference"):
        return 0 if variables_in(tree) <= factors else None
    match tree.data, tree.children:
        case "reference", [Reference() as reference, _]:
            is_plain = reference.scope == "context" and reference.flavour in (None, "*", "e")
            is_plain &= reference.flavour != "e" or bool(factors)
            return 1 if is_plain and adds_up(reference.name) else None
        case "negation", [operand]:
            return degree(operand, adds_up, factors)
        case "function", [body, result] if not body.children:
            return degree(result, adds_up, factors)
        case "operation", [left, sign, right]:
            both = degree(left, adds_up, factors), degree(right, adds_up, factors)
            linear = {"+": [(1, 1)], "-": [(1, 1)], "*": [(0, 1), (1, 0)], "/": [(1, 0)]}
            return 1 if both in linear.get(str(sign), ()) else None
    return None
