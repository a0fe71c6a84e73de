"""The grammar of CubePL. A formula becomes a tree, and is never handed to Python."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from lark import Lark, Token, Transformer, Tree, UnexpectedCharacters, UnexpectedToken

Node: TypeAlias = Tree[Any]

MOST_CHARACTERS = 1_000_000
_MOST_NESTING = 150
# As in CubeLib, `^` binds to the left, `and` is no stronger than `or`, and a sign covers a product.
_GRAMMAR = r"""
?formula: expression | -> nothing
?expression: comparison | expression LOGIC comparison -> operation
?comparison: sum | sum COMPARISON sum -> operation | sum "=~" PATTERN -> search
?sum: product | sum (PLUS | MINUS) product -> operation
?product: power | product FACTOR power -> operation
?power: atom | power POWER atom -> operation
?atom: "(" expression ")"
    | "{" block "return" expression ";" "}" -> function
    | (BAR sum "|" | MINUS product | WORD "(" expression ("," expression)* ")") -> call
    | "defined" "(" NAME ")" -> defined
    | "sizeof" "(" NAME ")" -> size
    | METRIC [FLAVOUR ["," FLAVOUR]] ")" -> reference
    | METRIC_AT expression "," FLAVOUR ")" -> reference_at
    | NUMBER -> number | TRUTH -> truth | STRING -> string | variable
variable: "$" "{" NAME "}" ["[" expression "]"]
block: (statement ";")*
?statement: variable "=" expression -> assignment
    | "if" _branch ("elseif" _branch)* (otherwise "{" block "}")? -> choice
    | "while" _branch -> loop
    | "global" "(" NAME ")" -> global_variable
    | "local" "(" NAME ")" -> nothing
    | "cube::metric::set::" NAME "(" STRING "," STRING ")" -> setting
    | DEFINITION -> nothing
_branch: "(" expression ")" "{" block "}"
otherwise: "else"

LOGIC: "and" | "or" | "xor"
COMPARISON: "==" | "!=" | "<=" | ">=" | "<" | ">" | "eq" | "seq"
PLUS: "+"
MINUS: "-"
FACTOR: "*" | "/"
POWER: "^"
BAR: "|"
FLAVOUR: "i" | "e" | "*"
TRUTH.1: "true" | "false"
WORD: /[a-z]+/
NAME: /[a-zA-Z][\w:#=-]*/
NUMBER: /\d+\.?\d*|\.\d+/
STRING: /"(\\.|[^"\\])*"/
PATTERN: /\/(\\.|[^\/\\])+\//
METRIC.1: /metric::[^()]+\(/
METRIC_AT.2: /metric::call::[^()]+\(/
DEFINITION.1: /cube::metric::(pre|post)derived::[^<]+<<.*?>>/s
COMMENT.1: /\/\/[^\n]*/
%ignore COMMENT
%ignore /\s+/
"""


class FormulaError(Exception):
    """Its text says why a formula cannot be evaluated, as in `it does not end`."""


class Reference(NamedTuple):
    """To another metric."""

    name: str
    scope: str
    """`context`, `fixed` (over all locations) or `call` (on a call path of its own)."""
    flavour: str | None
    """`i` for inclusive, `e` for exclusive, and else whichever is being computed."""


class _Simplifier(Transformer[Token, Node]):
    def operation(self, parts: list[Any]) -> Node:
        left, sign, right = parts
        return Tree("call", [sign, left, right])

    def number(self, tokens: list[Token]) -> Node:
        return Tree("constant", [np.float64(tokens[0])])

    def truth(self, tokens: list[Token]) -> Node:
        return Tree("constant", [np.float64(tokens[0] == "true")])

    def string(self, tokens: list[Token]) -> Node:
        escaped = {'\\"': '"', "\\n": "\n", "\\t": "\t", "\\": ""}
        return Tree("constant", [re.sub(r'\\["nt]?', lambda at: escaped[at[0]], tokens[0][1:-1])])

    def reference(self, tokens: list[Token]) -> Node:
        name = tokens[0].removeprefix("metric::").removeprefix("context::")[:-1]
        scope = "fixed" if name.startswith("fixed::") and tokens[2] is None else "context"
        return Tree("reference", [Reference(name.removeprefix("fixed::"), scope, tokens[1]), None])

    def reference_at(self, parts: list[Any]) -> Node:
        name = parts[0].removeprefix("metric::call::")[:-1]
        return Tree("reference", [Reference(name, "call", parts[2]), parts[1]])


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="formula", parser="lalr", transformer=_Simplifier())


@lru_cache(maxsize=1024)
def parse(text: str) -> Node:
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"it has over {MOST_CHARACTERS:,} characters")
    try:
        tree = _parser().parse(text)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        rest = " ".join(text[error.pos_in_stream :][:30].split())
        raise FormulaError(
            "it ends too soon" if at_end else f"it is not understood from {rest!r} on"
        ) from error
    level = [tree]
    for _ in range(_MOST_NESTING):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
        if not level:
            return tree
    raise FormulaError(f"it is nested over {_MOST_NESTING} deep")


def found_in(tree: Node, kind: str) -> list[Node]:
    found, pending = [], [tree]
    while pending:
        found.append(pending.pop())
        pending += [child for child in found[-1].children if isinstance(child, Tree)][::-1]
    return [node for node in found if node.data == kind]


def names_in(tree: Node, *kinds: str) -> set[str]:
    return {str(node.children[0]) for kind in kinds for node in found_in(tree, kind)}


def assigned_in(tree: Node) -> set[str]:
    return {str(each.children[0].children[0]) for each in found_in(tree, "assignment")}


def metrics_in(tree: Node) -> list[str]:
    return [each.children[0].name for each in found_in(tree, "reference")]  # type: ignore[union-attr]
