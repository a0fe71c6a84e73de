"""Runs a formula on many call paths and locations at once.

Where a condition holds for some of them only, both branches run, and `active` says for which
elements an assignment counts.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from lark import Tree
from numpy.typing import NDArray

from cubetools.profile.cubepl import operations, syntax
from cubetools.profile.cubepl.operations import ZERO, Value, as_number, element, is_text, select
from cubetools.profile.cubepl.syntax import FormulaError, Node, Reference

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
        value = self._value([node.data, *node.children])
        self.budget.spend(1 + _weight(value) // _VALUES_PER_STEP)
        return value

    def number(self, node: Node | None) -> Value:
        return ZERO if node is None else as_number(self.run(node))

    def _value(self, parts: list[Any]) -> Value:
        match parts:
            case "constant", value:
                return value
            case "variable", name, index:
                return self.read(name.value, self.number(index))
            case "call", name, *operands:
                return self._call(name.value, operands)
            case "reference", reference, call_path:
                return self.fetch(reference, self.number(call_path))
            case "search", operand, pattern:
                return operations.search(pattern.value, select(self.active, self.run(operand), ""))
            case "defined", name:
                return self.read(f"defined {name}", ZERO)
            case "size", name:
                return self.size(name.value)
            case ("otherwise",):
                return np.True_
            case "block" | "function", *statements if statements:
                return [self.run(each) for each in statements][-1]
            case "assignment", target, value:
                name, index = target.children
                self.write(name.value, self.number(index), self.run(value))
            case "choice", *branches:
                self._choose(branches[::2], branches[1::2])
            case "loop", condition, body:
                self._loop(condition, body)
            case "setting", metric, '"value"', '"VOID"':
                self.voided.add(metric.value)
        return ZERO

    def _call(self, name: str, operands: list[Node]) -> Value:
        key = name, len(operands)
        if key in operations.ON_TEXTS:
            return operations.ON_TEXTS[key](*map(operations.as_text, map(self.run, operands)))
        first = self.number(operands[0])
        # Most masks in Score-P's formulas are 0 throughout, and what they mask need not be read.
        if self.like_cubelib and name == "*" and not first.any():
            return ZERO
        functions = operations.IN_CUBELIB if self.like_cubelib else operations.ON_NUMBERS
        return functions[key](first, *map(self.number, operands[1:]))

    def _choose(self, conditions: list[Node], bodies: list[Node]) -> None:
        outer = self.active
        for condition, body in zip(conditions, bodies, strict=True):
            undecided, holds = self.active, self.number(condition) != 0
            self.active = undecided & holds
            if self.active.any():
                self.run(body)
            self.active = undecided & ~holds
            if not self.active.any():
                break
        self.active = outer

    def _loop(self, condition: Node, body: Node) -> None:
        if self.is_initialising and _ran_at_once(self, condition, body):
            return
        outer = self.active
        while (going_on := self.active & (self.number(condition) != 0)).any():
            self.active = going_on
            self.run(body)
        self.active = outer

    def size(self, name: str) -> Value:
        last = max(self.cells.get(name, ()), default=-1)
        return np.float64(max(last + 1, len(self.tables.get(name, ()))))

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


def _ran_at_once(outer: Interpreter, condition: Node, body: Node) -> bool:
    """Runs `while (${i} < N) { ...; ${i} = ${i} + 1; }` with `i` as an array.

    False, with nothing changed, unless the rounds are independent of each other.
    """
    if condition.data != "call" or condition.children[0] != "<" or not body.children:
        return False
    _, counter, bound = condition.children
    following = Tree("call", ["+", counter, Tree("constant", [1])])
    if body.children[-1] != Tree("assignment", [counter, following]) or counter.children[1]:
        return False
    name, rest = str(counter.children[0]), Tree("block", body.children[:-1])
    changed, uses = syntax.assigned_in(rest), syntax.found_in(rest, "variable")
    outer.budget.spend(len(uses))
    # What it changes is used either as `${x}` throughout, or as `${x}[${i}]`.
    plain = {str(each.children[0]) for each in uses if each.children[1] != counter}
    indexed = {str(each.children[0]) for each in uses if each.children[1] is not None}
    if (
        name in changed
        or changed & plain & indexed
        or syntax.names_in(bound, "variable", "size") & {name, *changed}
        or syntax.assigned_in(bound)
        or syntax.names_in(rest, "size")
    ):
        return False
    first, stop = outer.number(counter), outer.number(bound)
    if not 0 <= first < stop:
        return False
    outer.budget.spend((stop - first) / _STORED_VALUES_PER_STEP)
    inner = _AllRounds(outer, name, np.arange(first, stop), changed)
    try:
        inner.run(rest)
    except _DependentRounds:
        return False
    inner.finish(indexed)
    return True


class _DependentRounds(Exception):
    pass


class _AllRounds(Interpreter):
    """Has one element for each round of a loop, and passes the results to `outer` at the end."""

    def __init__(self, outer: Interpreter, counter: str, steps: Value, changed: set[str]) -> None:
        super().__init__({}, outer.fetch, outer.budget, {})
        self.outer, self.counter, self.steps, self.changed = outer, counter, steps, changed
        self.values: dict[str, Value] = {}
        self.is_set: dict[str, Value] = {}

    def read(self, name: str, index: Value) -> Value:
        if name == self.counter:
            return select(index == 0, self.steps, ZERO)
        if name not in self.changed:
            return self.outer.read(name, index)
        is_set = self.is_set.get(name, np.False_)
        if index is self.steps:
            return select(is_set, self.values.get(name, ZERO), self.outer.read(name, index))
        if (self.active & ~is_set).any():
            raise _DependentRounds
        return self.values[name]

    def write(self, name: str, index: Value, value: Value) -> None:
        self.values[name] = select(self.active, value, self.values.get(name, ZERO))
        self.is_set[name] = self.is_set.get(name, np.False_) | self.active

    def finish(self, arrays: set[str]) -> None:
        for name, value in self.values.items():
            is_set = np.broadcast_to(self.is_set[name], self.steps.shape)
            values = np.full(is_set.shape, value, object if is_text(value) else float)[is_set]
            if name in arrays:
                self.outer.table(name)
                self.outer.store(name, self.steps[is_set], values)
            else:
                self.outer.write(name, ZERO, element(values, len(values) - 1))
        self.outer.write(self.counter, ZERO, self.steps[-1] + 1)
        self.outer.voided |= self.voided
