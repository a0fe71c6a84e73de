"""CubePL's operators and functions, on single values and on arrays alike."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cubetools.profile.cubepl.syntax import FormulaError

Value: TypeAlias = Any
"""A NumPy number, a text, or an array of either."""

ZERO = np.float64(0)
_ROUNDING = 2 * np.finfo(np.float64).eps
_LEADING_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def is_text(value: Value) -> bool:
    return isinstance(value, str) or value.dtype == object


def _each(function: Callable[[Any], Any], value: Value, dtype: type = object) -> Value:
    """Calls the function once for each distinct element."""
    if not isinstance(value, np.ndarray):
        return function(value)
    elements = value.ravel().tolist()
    results = {each: function(each) for each in set(elements)}
    return np.array([results[each] for each in elements], dtype).reshape(value.shape)


def _number(element: str | float) -> np.float64:
    if not isinstance(element, str):
        return np.float64(element)
    return np.float64(found[0]) if (found := _LEADING_NUMBER.match(element)) else ZERO


def as_number(value: Value) -> Value:
    if is_text(value):
        return _each(_number, value, float)
    return value.astype(np.float64) if value.dtype == bool else value


def as_text(value: Value) -> Value:
    return _each(lambda each: each if isinstance(each, str) else f"{each:.14g}", value)


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    if not isinstance(condition, np.ndarray):
        return if_true if condition else if_false
    is_mixed = is_text(if_true) or is_text(if_false)
    return np.where(condition, np.asarray(if_true, object if is_mixed else None), if_false)


def _subtract(left: Value, right: Value) -> Value:
    difference = left - right
    return select(abs(difference) < _ROUNDING * abs(left + right), ZERO, difference)


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    """RE2 takes linear time, where Python's own patterns could run for years."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern[1:-1], options)
    except re2.error as error:
        raise FormulaError(f"its pattern {pattern[:40]} is not understood") from error


def search(pattern: str, value: Value) -> Value:
    find = compiled(pattern).search
    return _each(lambda text: np.bool_(find(text) is not None), as_text(value), bool)


def element(table: NDArray[Any], index: Value) -> Value:
    """Past its ends, an array holds 0 or the empty text."""
    blank = "" if is_text(table) else ZERO
    is_inside = (index > -1) & (index < len(table))
    if isinstance(index, np.ndarray):
        return select(is_inside, table[np.where(is_inside, index, 0).astype(np.int64)], blank)
    item = table[int(index)] if is_inside else blank
    # An array that has texts too holds its numbers as Python's.
    return item if isinstance(item, str) else np.float64(item)


_lower = partial(_each, str.lower)
ON_NUMBERS: dict[tuple[str, int], Callable[..., Value]] = {
    ("+", 2): operator.add,
    ("-", 2): _subtract,
    ("-", 1): lambda value: ZERO - value,
    ("|", 1): abs,
    ("*", 2): operator.mul,
    ("/", 2): lambda left, right: select(right == 0, np.float64(np.nan), left / right),
    ("^", 2): operator.pow,
    ("==", 2): operator.eq,
    ("!=", 2): operator.ne,
    ("<", 2): operator.lt,
    ("<=", 2): operator.le,
    (">", 2): operator.gt,
    (">=", 2): operator.ge,
    ("and", 2): np.logical_and,
    ("or", 2): np.logical_or,
    ("xor", 2): np.logical_xor,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
    ("not", 1): np.logical_not,
    ("sgn", 1): np.sign,
    ("pos", 1): lambda value: np.maximum(value, 0),
    ("neg", 1): lambda value: np.minimum(value, 0),
    ("log", 1): lambda value: np.log(select(value == 0, np.float64(np.nan), value)),
    **{(name, 1): getattr(np, name) for name in ("abs", "sqrt", "exp", "floor", "ceil")},
    **{(name, 1): getattr(np, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
}
ON_TEXTS: dict[tuple[str, int], Callable[..., Value]] = {
    ("eq", 2): lambda left, right: np.asarray(left, object) == right,
    ("seq", 2): lambda left, right: np.asarray(_lower(left), object) == _lower(right),
    ("lowercase", 1): _lower,
    ("uppercase", 1): partial(_each, str.upper),
}
IN_CUBELIB: dict[tuple[str, int], Callable[..., Value]] = {
    **ON_NUMBERS,
    ("/", 2): lambda left, right: select(left == 0, ZERO, ON_NUMBERS["/", 2](left, right)),
    ("min", 2): lambda left, right: select(right < left, right, left),
    ("max", 2): lambda left, right: select(left < right, right, left),
    ("*", 2): lambda left, right: select(left == 0, ZERO, left * right),
    ("sgn", 1): lambda value: np.nan_to_num(np.sign(value)),
    ("pos", 1): lambda value: np.fmax(value, 0),
    ("neg", 1): lambda value: np.fmin(value, 0),
    ("sqrt", 1): lambda value: np.sqrt(np.fmax(value, 0)),
    ("log", 1): lambda value: select(value >= 0, ON_NUMBERS["log", 1](value), ZERO),
}
"""A file's formula often gives a number where arithmetic has none."""
