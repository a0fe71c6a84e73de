"""What can be said of a formula before it runs."""

import re
from collections.abc import Callable

from cubetools.profile.cubepl import operations
from cubetools.profile.cubepl.syntax import FormulaError, Node, Reference, found_in, names_in

OF_LOCATION = "calculation::sysres::"
_UNSUPPORTED = re.compile(
    r"cube::(filename|#(mirrors|metrics|root|stns)|metric::|stn::|region::url"
    r"|callpath::(mod|line|children|enumeration)|location::(type|parent::sysid)"
    r"|locationgroup::(name|parent|type|locations))|calculation::(metric::id|sysres::sysid)"
)
"""CubeLib has these too. Any other name is an ordinary variable, and starts as 0."""
_LINEAR = {("+", 1, 1), ("-", 1, 1), ("-", 1), ("*", 0, 1), ("*", 1, 0), ("/", 1, 0)}
"""Operators, and the degrees of their operands."""


def check(tree: Node, is_by_location: bool) -> None:
    """Refuses what cannot be evaluated."""
    for call in found_in(tree, "call"):
        name, *operands = call.children
        if (name, len(operands)) not in operations.ON_NUMBERS | operations.ON_TEXTS:
            raise FormulaError(f"there is no function {name}({', '.join('x' * len(operands))})")
    for search in found_in(tree, "search"):
        operations.compiled(str(search.children[1]))
    for name in sorted(names_in(tree, "variable")):
        if _UNSUPPORTED.match(name) or (name.startswith(OF_LOCATION) and not is_by_location):
            raise FormulaError(f"its variable {name} is not supported")


def degree(tree: Node, adds_up: Callable[[str], bool], factors: set[str]) -> int | None:
    """1 if it is linear in metrics that add up, 0 if it has none, and else None.

    The variables that count as constant are `factors`.
    """
    if not found_in(tree, "reference"):
        return 0 if names_in(tree, "variable") <= factors else None
    match tree.data, tree.children:
        case "reference", [Reference() as reference, _]:
            is_plain = reference.scope == "context" and reference.flavour in (None, "*", "e")
            is_plain &= reference.flavour != "e" or bool(factors)
            return 1 if is_plain and adds_up(reference.name) else None
        case "function", [body, result] if not body.children:
            return degree(result, adds_up, factors)
        case "call", [sign, *operands]:
            degrees = (degree(each, adds_up, factors) for each in operands)
            return 1 if (sign, *degrees) in _LINEAR else None
    return None
