"""Short names for C++ functions."""

import re

_DEEPEST_TEMPLATE = 12
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_FUNCTION = re.compile(r"(?:[^ (]+ )*[*&]*([\w:~]+)\(")


def function_name(signature: str) -> str:
    """`Grid::sweep` from `std::vector<T> Grid<T>::sweep(int) const`. Other names stay whole."""
    bare = signature.replace("(anonymous namespace)::", "")
    for _ in range(_DEEPEST_TEMPLATE):
        bare = _TEMPLATE_ARGUMENTS.sub("", bare)
    name = _FUNCTION.match(bare)
    return name[1] if name else signature
