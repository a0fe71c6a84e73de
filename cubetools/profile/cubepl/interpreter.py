"""Runs a formula on many call paths and locations at once.

Where a condition holds for some of them only, both branches run, and `active` says for which
elements an assignment counts.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from lark import Token, Tree
from numpy.typing import NDArray

from cubetools.profile.cubepl import operations
from cubetools.profile.cubepl.operations import ZERO, Value, as_number, as_text, is_text, select
from cubetools.profile.cubepl.syntax import FormulaError, Node, Reference, found_in

Tables = Mapping[str, NDArray[Any]]
"""Every CubePL variable is an array, and without an index means its first element."""

_STEPS = 1_000_000
_STEPS_PER_ELEMENT = 100
_VALUES_PER_STEP = 2_000
_STORED_VALUES_PER_STEP = 50
_VALUES_PER_TEXT = 100


@dataclass
class Budget:
    """Stops what does not end. A step is one operation on up to 2,000 values."""

    most: int
    spent: float = 0

    @classmethod
    def for_elements(cls, call_paths_and_locations: int) -> "Budget":
        return cls(_STEPS + _STEPS_PER_ELEMENT * call_paths_and_locations)

    def spend(self, steps: float) -> None:
        self.spent += steps
        if not self.spent <= self.most:
            raise FormulaError(f"it does not end within {self.most:,} steps")


def _weight(value: Value) -> int:
    if isinstance(value, np.ndarray):
        return value.size * (_VALUES_PER_TEXT if is_text(value) else 1)
    return len(value) if isinstance(value, str) else 0


def _single(item: str | float) -> Value:
    """An array that has texts too holds its numbers as Python's."""
    return item if isinstance(item, str) else np.float64(item)


def element(table: NDArray[Any], index: Value) -> Value:
    """Past its ends, an array holds 0 or the empty text."""
    blank = "" if is_text(table) else ZERO
    is_inside = (index > -1) & (index < len(table))
    if not isinstance(index, np.ndarray):
        return _single(table[int(index)]) if is_inside else blank
    return select(is_inside, table[np.where(is_inside, index, 0).astype(np.int64)], blank)


class Interpreter:
    def __init__(
        self,
        tables: Tables,
        fetch: Callable[[Reference, Value], Value],
        budget: Budget,
        context: Mapping[str, Value] | None = None,
        like_cubelib: bool = True,
    ) -> None:
        """`fetch` gives a metric's values. Only an initialisation has no `context`."""
        self.tables, self.fetch, self.budget = dict(tables), fetch, budget
        self.like_cubelib, self.is_initialising = like_cubelib, context is None
        self.cells = {name: {0: value} for name, value in (context or {}).items()}
        """By variable and index, what was assigned. It hides what `tables` has there."""
        self.active: Value = np.True_
        self.voided: set[str] = set()

    def run(self, node: Node) -> Value:
        value = getattr(self, f"_{node.data}")(*node.children)
        self.budget.spend(1 + _weight(value) // _VALUES_PER_STEP)
        return value

    def number(self, node: Node) -> Value:
        return as_number(self.run(node))

    def read(self, name: str, index: Value) -> Value:
        cells = self.cells.get(name, {})
        if isinstance(index, np.ndarray):
            table = self.table(name)
            value = "" if table is None else element(table, index)
            for at, cell in cells.items():
                value = select(np.trunc(index) == at, cell, value)
                self.budget.spend(1 + value.size // _VALUES_PER_STEP)
            return value
        if (cell := cells.get(np.trunc(index))) is not None:
            return cell
        return element(self.tables[name], index) if name in self.tables else ""

    def write(self, name: str, index: Value, value: Value) -> None:
        cells, index = self.cells.setdefault(name, {}), np.trunc(index)
        is_spread = isinstance(index, np.ndarray)
        for at in np.unique(index[index >= 0]) if is_spread else [index] if index >= 0 else []:
            here = self.active & (index == at) if is_spread else self.active
            is_new, old = at not in cells, self.read(name, at)
            is_blank = isinstance(old, str) and not old and not is_text(value)
            cells[at] = cell = select(here, value, ZERO if is_blank else old)
            share = _STORED_VALUES_PER_STEP if is_new else _VALUES_PER_STEP
            self.budget.spend(_weight(cell) // share)

    def table(self, name: str) -> NDArray[Any] | None:
        """Moves the single values of a variable's cells into its table."""
        cells = self.cells.get(name, {})
        if single := [at for at, cell in cells.items() if not isinstance(cell, np.ndarray)]:
            values = [cells.pop(at) for at in single]
            dtype = object if any(map(is_text, values)) else float
            self.store(name, np.array(single, float), np.array(values, dtype))
        return self.tables.get(name)

    def store(self, name: str, indices: NDArray[Any], values: NDArray[Any]) -> None:
        old = self.tables.get(name, np.zeros(0))
        size = max(len(old), indices.max() + 1)
        self.budget.spend(size / _STORED_VALUES_PER_STEP)
        is_mixed = is_text(old) or is_text(values)
        table = np.full(int(size), "", object) if is_mixed else np.zeros(int(size))
        table[: len(old)] = old
        table[indices.astype(np.int64)] = values
        self.tables[name] = table

    def _constant(self, value: Value) -> Value:
        return value

    def _nothing(self, *_: Token) -> Value:
        return ZERO

    _global_variable = _nothing

    def _defined(self, name: Token) -> Value:
        return self.read(f"defined {name}", ZERO)

    def _size(self, name: Token) -> Value:
        last = max(self.cells.get(name, ()), default=-1)
        return np.float64(max(last + 1, len(self.tables.get(name, ()))))

    def _variable(self, name: Token, index: Node | None) -> Value:
        return self.read(name.value, ZERO if index is None else self.number(index))

    def _reference(self, reference: Reference, call_path: Node | None) -> Value:
        return self.fetch(reference, call_path and self.number(call_path))

    def _negation(self, operand: Node) -> Value:
        return ZERO - self.number(operand)

    def _absolute(self, operand: Node) -> Value:
        return abs(self.number(operand))

    def _operation(self, left: Node, sign: Token, right: Node) -> Value:
        return self._call(sign, left, right)

    def _call(self, name: Token, *operands: Node) -> Value:
        key = name.value, len(operands)
        if key in operations.ON_TEXTS:
            return operations.ON_TEXTS[key](*map(as_text, map(self.run, operands)))
        numbers = [self.number(operands[0])]
        # Most masks in Score-P's formulas are 0 throughout, and what they mask need not be read.
        if self.like_cubelib and name == "*" and not numbers[0].any():
            return ZERO
        numbers += map(self.number, operands[1:])
        return (operations.IN_CUBELIB if self.like_cubelib else operations.ON_NUMBERS)[key](
            *numbers
        )

    def _search(self, operand: Node, pattern: Token) -> Value:
        return operations.search(pattern.value, select(self.active, self.run(operand), ""))

    def _function(self, body: Node, result: Node) -> Value:
        self.run(body)
        return self.run(result)

    def _block(self, *statements: Node) -> None:
        for statement in statements:
            self.run(statement)

    def _assignment(self, target: Node, value: Node) -> None:
        name, index = target.children
        self.write(str(name), ZERO if index is None else self.number(index), self.run(value))

    def _setting(self, metric: Token, key: Token, value: Token) -> None:
        if (key, value) == ('"value"', '"VOID"'):
            self.voided.add(metric.value)

    def _choice(self, *parts: Node) -> None:
        """Conditions and their blocks in turn, and last the block of `else` or None."""
        outer = self.active
        for condition, body in zip(parts[:-1:2], parts[1::2], strict=True):
            undecided, holds = self.active, self.number(condition) != 0
            self.active = undecided & holds
            if self.active.any():
                self.run(body)
            self.active = undecided & ~holds
            if not self.active.any():
                break
        if parts[-1] is not None and self.active.any():
            self.run(parts[-1])
        self.active = outer

    def _loop(self, condition: Node, body: Node) -> None:
        if self.is_initialising and _AllIterations.ran(self, condition, body):
            return
        outer = self.active
        while (going_on := self.active & (self.number(condition) != 0)).any():
            self.active = going_on
            self.run(body)
        self.active = outer


class _DependentIterations(Exception):
    pass


class _AllIterations(Interpreter):
    """Runs `while (${i} < N) { ...; ${i} = ${i} + 1; }` with `i` as an array."""

    def __init__(self, outer: Interpreter, counter: str, steps: Value, changed: set[str]) -> None:
        super().__init__({}, outer.fetch, outer.budget, {})
        self.outer, self.counter, self.steps, self.changed = outer, counter, steps, changed
        self.values: dict[str, Value] = {}
        self.is_set: dict[str, Value] = {}

    @classmethod
    def ran(cls, outer: Interpreter, condition: Node, body: Node) -> bool:
        """False, with nothing changed, unless the iterations are independent of each other."""
        if condition.data != "operation" or condition.children[1] != "<" or not body.children:
            return False
        counter, _, bound = condition.children
        *statements, last = body.children
        following = Tree("operation", [counter, Token("PLUS", "+"), Tree("constant", [1])])
        if last != Tree("assignment", [counter, following]) or counter.children[1] is not None:
            return False
        rest = Tree("block", [*statements, bound])
        targets: list[Any] = [each.children[0].children for each in found_in(rest, "assignment")]
        indices = dict(targets)
        uses = [each.children for each in found_in(rest, "variable")]
        outer.budget.spend(len(uses))
        in_bound = {each.children[0] for each in found_in(bound, "variable")}
        if (
            counter.children[0] in indices.keys() | in_bound
            or in_bound & indices.keys()
            or found_in(Tree("block", statements), "size")
            or any(each.children[0] in indices for each in found_in(bound, "size"))
            or any(index not in (None, counter) for index in indices.values())
            or any(indices.get(name, index) != index for name, index in uses)
        ):
            return False
        first, stop = outer.number(counter), outer.number(bound)
        if not 0 <= first < stop:
            return False
        outer.budget.spend((stop - first) / _STORED_VALUES_PER_STEP)
        inner = cls(outer, str(counter.children[0]), np.arange(first, stop), set(map(str, indices)))
        try:
            inner.run(Tree("block", statements))
        except _DependentIterations:
            return False
        inner.finish({str(name) for name, index in indices.items() if index is not None})
        return True

    def finish(self, arrays: set[str]) -> None:
        for name, value in self.values.items():
            is_set = np.broadcast_to(self.is_set[name], self.steps.shape)
            values = np.broadcast_to(
                np.asarray(value, object if is_text(value) else float), is_set.shape
            )[is_set]
            if name in arrays:
                self.outer.table(name)
                self.outer.store(name, self.steps[is_set], values)
            else:
                self.outer.write(name, ZERO, _single(values[-1]))
        self.outer.write(self.counter, ZERO, self.steps[-1] + 1)
        self.outer.voided |= self.voided

    def read(self, name: str, index: Value) -> Value:
        if name == self.counter:
            return select(index == 0, self.steps, ZERO)
        if name not in self.changed:
            return self.outer.read(name, index)
        is_set = self.is_set.get(name, np.False_)
        if index is self.steps:
            return select(is_set, self.values.get(name, ZERO), self.outer.read(name, index))
        if (self.active & ~is_set).any():
            raise _DependentIterations
        return self.values[name]

    def write(self, name: str, index: Value, value: Value) -> None:
        self.values[name] = select(self.active, value, self.values.get(name, ZERO))
        self.is_set[name] = self.is_set.get(name, np.False_) | self.active
