"""The name of a function, without the rest of its signature."""

import re
from functools import lru_cache

_TOKEN = re.compile(
    r"""operator(?:\(\)|\[\]|\ (?:new|delete)\ ?\[\]
                |<=>|->\*?|<<=?|>>=?|&&|\|\||\+\+|--|[-+*/%^&|<>=!]=?|[~,])(?:\ (?=<))?
    | \(anonymous\ namespace\):: | \{anonymous\}:: | <unnamed>::
    | \ (?:const|volatile|noexcept|mutable)\b | \ \w+= | \ \[ | -> | :: | \w+ | .""",
    re.VERBOSE | re.DOTALL,
)
_OPENING = {")": "(", ">": "<", "]": "[", "}": "{"}
_NOISE = ("(anonymous namespace)::", "{anonymous}::", "<unnamed>::", "[abi:", " [with ", " [clone ")
_QUALIFIERS = (" const", " volatile", " noexcept", " mutable")
_SPECIFIERS = re.compile(
    r"(?:static|virtual|inline|constexpr|explicit|typename|struct|class|enum|const|volatile"
    r"|(?:un)?signed|long|short|__\w+__|_Complex|)[*&]*"
)
_OPERATOR = re.compile(r"\boperator\b")
_NAME = re.compile(r"[\w:~$.'#<>{}]+")
_LAMBDA = re.compile(r"([<{]lambda)\(.*\)(#\d+\}|>)")
_GFORTRAN = re.compile(r"__(\w+?)_MOD_(\w+)")
_MOST_NESTED_POINTERS = 4


@lru_cache(maxsize=1 << 16)
def function_name(signature: str) -> str:
    """`Grid::sweep` from `std::vector<T> Grid<T>::sweep(int) const [with T = int]`.

    What follows a signature, such as ` depth=3`, stays. So does text that is no signature.
    """
    if module := _GFORTRAN.fullmatch(signature):
        return f"{module[1]}::{module[2]}"
    is_cpp = any(sign in signature for sign in ("(", "<", "::", "["))
    return (_name_in(signature) if is_cpp else None) or signature


def _name_in(signature: str, depth: int = 0) -> str | None:
    parts = [part for part in _outermost(signature) if not part.startswith(_NOISE)]
    head: list[str] = []
    at = 0
    while at < len(parts) and not (parts[at].startswith(" ") and parts[at][-1] in "=]"):
        part, before = parts[at], head[-1] if head else " "
        at += 1
        if part.startswith(("(*", "(&")) and before in " *&" and depth < _MOST_NESTED_POINTERS:
            # It returns a pointer to a function or an array: `void (*handler(int))(char)`.
            return _name_in(part[2:-1], depth + 1) if part.count("(") > 1 else None
        if part[0] == "(" and "decltype" in head[-2:]:
            head[-1] = "decltype" if before == "decltype" else ""
        elif part[0] == "(":
            if before == " " or part[1:2].isdigit():
                return None
            while at < len(parts) and _is_qualifier(parts, at):
                at += 1
            if parts[at : at + 1] != ["::"]:
                break
        elif closure := _LAMBDA.fullmatch(part):
            head.append(closure[1] + closure[2])
        elif not (part in _QUALIFIERS or (part[0] == "<" and part != "<" and before != "::")):
            head.append(part)
    name = _without_type("".join(head))
    return name and name.replace("}::operator()", "}") + "".join(parts[at:])


def _is_qualifier(parts: list[str], at: int) -> bool:
    return parts[at] in (*_QUALIFIERS, "&") or parts[at : at + 2] == [" ", "&"]


def _outermost(signature: str) -> list[str]:
    """Its tokens, where all that stands in a pair of brackets is one."""
    parts: list[str] = []
    brackets: list[str] = []
    start, before = 0, "::"
    for match in _TOKEN.finditer(signature):
        token = match[0]
        if token in ("(", "[", " [", "{") or (token == "<" and before not in " .:)"):
            brackets.append(token[-1])
        elif token in _OPENING:
            # A `<` that is still open here was a comparison.
            while token != ">" and brackets[-1:] == ["<"]:
                brackets.pop()
            if brackets[-1:] == [_OPENING[token]]:
                brackets.pop()
        if not brackets:
            parts.append(signature[start : match.end()])
            start = match.end()
        before = token
    # Tools cut long signatures short, and Score-P 8.0 cuts them at the first parenthesis.
    if brackets:
        return [*parts, signature[start:]] if "::" in signature else []
    return parts


def _without_type(declaration: str) -> str | None:
    operator = _OPERATOR.search(declaration)
    end = operator.end() if operator else len(declaration)
    *words, name = declaration[:end].split(" ")
    name = name.lstrip("*&")
    # A sentence is no declaration: that has one type at most.
    types = sum(not _SPECIFIERS.fullmatch(word) for word in words)
    return name + declaration[end:].rstrip() if types <= 1 and _NAME.fullmatch(name) else None
