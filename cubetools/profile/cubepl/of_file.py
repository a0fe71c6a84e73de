"""Prepares the derived metrics of a file: checks them, and runs their initialisations."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.errors import InputError
from cubetools.profile.calltree import CallTree
from cubetools.profile.cubepl import checks, syntax
from cubetools.profile.cubepl.evaluation import RegionFields, evaluate, fetching, reserved_variables
from cubetools.profile.cubepl.interpreter import Budget, Interpreter
from cubetools.profile.cubepl.syntax import MOST_CHARACTERS, FormulaError, Node, names_in, parse
from cubetools.profile.metric import VOID, Metric, Rows
from cubetools.profile.profile import Profile

_MOST_REFERENCES = 2_000
_MOST_LEVELS = 20
_BUDGETS_PER_FILE = 3
_COMBINES_BY: dict[str, Literal["sum", "min", "max"]] = {
    **dict.fromkeys(("", "arg1+arg2", "arg2+arg1"), "sum"),
    **dict.fromkeys(("max(arg1,arg2)", "max(arg2,arg1)"), "max"),
    **dict.fromkeys(("min(arg1,arg2)", "min(arg2,arg1)"), "min"),
}
_WAYS = [("sum", "min"), ("sum", "max"), ("min", "min"), ("max", "max")]
"""Over call paths, and over locations."""


def with_formulas(stored: Profile, tree: CallTree, regions: RegionFields) -> Profile:
    """A derived metric becomes readable, or gets the reason why it is not.

    Formulas see the file's own call paths and regions, not those of the normal form.
    """
    try:
        variables = reserved_variables(tree, stored.locations, regions)
    except FormulaError:
        return stored
    return _Preparation(stored, variables).profile


class _Preparation:
    def __init__(self, stored: Profile, variables: dict[str, Any]) -> None:
        self._stored, self._metrics, self._variables = stored, dict(stored.metrics), variables
        self._formulas = {n: m.formula for n, m in stored.metrics.items() if m.formula}
        self._programs: dict[str, Node] = {}
        self._linear: set[str] = set()
        self._globals: set[str] = set()
        self._names = {*self._metrics, *variables}
        self._spoiled: dict[str, str] = {}
        """The variables of initialisations that failed, with the reason."""
        self._budget = Budget.for_elements(len(stored.tree) + len(stored.locations))
        self._steps_left = _BUDGETS_PER_FILE * self._budget.most
        self.profile = replace(stored, metrics=self._metrics, rows=self._rows, variables=variables)
        if sum(len(f.expression + f.init) for f in self._formulas.values()) > MOST_CHARACTERS:
            for name in self._formulas:
                self._change(name, unreadable=f"the formulas pass {MOST_CHARACTERS:,} characters")
            return
        self._for_each(self._formulas, self._parse)
        variables |= dict.fromkeys(
            (f"defined {n}" for n in self._names | self._globals), np.ones(1)
        )
        order = self._in_order()
        self._for_each(order, self._classify)
        self._for_each(
            (name for name, each in self._formulas.items() if each.init), self._initialise
        )
        self._for_each(order, self._try_out)

    def _for_each(self, names: Iterable[str], step: Callable[[str], None]) -> None:
        """A metric becomes unreadable if its step fails."""
        for name in names:
            self._budget = Budget(min(self._budget.most, self._steps_left))
            try:
                step(name)
            except (FormulaError, InputError) as error:
                cause = error.__cause__ if isinstance(error.__cause__, FormulaError) else error
                self._change(name, unreadable=f"its CubePL fails: {str(cause).rstrip('.')}")
            self._steps_left -= int(min(self._budget.most, self._budget.spent))

    def _change(self, name: str, **fields: Any) -> None:
        self._metrics[name] = replace(self._metrics[name], **fields)

    def _parse(self, name: str) -> None:
        self._change(name, unreadable=VOID if self._metrics[name].is_void else "")
        self._programs[name] = parse(self._formulas[name].expression)
        for tree in parse(self._formulas[name].init), self._programs[name]:
            self._globals |= names_in(tree, "global_variable")
            self._names |= names_in(tree, "variable")

    def _in_order(self) -> list[str]:
        """Each after those that it refers to. Bounds the work of evaluating one."""
        waiting = {name: syntax.metrics_in(program) for name, program in self._programs.items()}
        sizes: dict[str, int] = {}
        for _ in range(_MOST_LEVELS):
            for name in [n for n, used in waiting.items() if waiting.keys().isdisjoint(used)]:
                sizes[name] = 1 + sum(sizes.get(each, 1) for each in waiting.pop(name))
        order = [name for name, size in sizes.items() if size <= _MOST_REFERENCES]
        for name in self._programs.keys() - order:
            self._change(name, unreadable="its formula refers to itself, or to too many others")
        return order

    def _adds_up(self, name: str) -> bool:
        return name not in self._metrics or self._metrics[name].adds_up

    def _classify(self, name: str) -> None:
        program, metric, formula = self._programs[name], self._metrics[name], self._formulas[name]
        if not program.children:
            raise FormulaError("it is empty")
        checks.check(program, is_by_location=not metric.is_postderived)
        assigned, used = syntax.assigned_in(program), names_in(program, "variable")
        if shared := assigned & (self._globals | self._variables.keys()):
            raise FormulaError(f"it changes the global variable {min(shared)}")
        plus, minus, aggr = ("".join(each.split()) for each in formula[-3:])
        ways = _COMBINES_BY.get(plus), _COMBINES_BY.get(aggr)
        # Like `cube_dump`, a post-derived metric pays no heed to these.
        is_plain = metric.is_postderived or (ways == ("sum", "sum") and minus in ("", "arg1-arg2"))
        if not is_plain and (metric.stored_inclusive or ways not in _WAYS):
            raise FormulaError("its way to combine values is not supported")
        by_call_path = {"", *(each for each in used if not each.startswith(checks.OF_LOCATION))}
        is_exclusive = formula.type == "PREDERIVED_EXCLUSIVE"
        factors = by_call_path if is_exclusive and not assigned else set()
        if is_plain and checks.degree(program, self._adds_up, factors) == 1:
            self._linear.add(name)
        elif metric.is_postderived:
            self._change(name, combines_by="formula")
        elif not is_plain:
            self._change(name, combines_by=ways[0], locations_combine_by=ways[1])

    def _initialise(self, name: str) -> None:
        program = parse(self._formulas[name].init)
        changed = syntax.assigned_in(program) & self._globals
        try:
            checks.check(program, is_by_location=False)
            self._check_variables(program)
            nowhere = np.zeros((), np.int64)
            fetch = fetching(self.profile, Metric(name), False, nowhere, lambda *_: np.zeros(()))
            interpreter = Interpreter(self._variables, fetch, self._budget)
            with np.errstate(all="ignore"):
                interpreter.run(program)
            tables = {each: interpreter.table(each) for each in changed}
        except FormulaError as error:
            self._spoiled |= dict.fromkeys(changed, str(error))
            raise
        self._variables |= {each: table for each, table in tables.items() if table is not None}
        for each in interpreter.voided & self._metrics.keys():
            self._change(each, unreadable=VOID)

    def _check_variables(self, program: Node) -> None:
        if spoiled := sorted(names_in(program, "variable") & self._spoiled.keys()):
            raise FormulaError(f"{spoiled[0]} is not set, since {self._spoiled[spoiled[0]]}")

    def _try_out(self, name: str) -> None:
        if self._metrics[name].unreadable:
            return
        self._check_variables(self._programs[name])
        for each in map(self._metrics.get, syntax.metrics_in(self._programs[name])):
            if each and each.unreadable and not each.is_void:
                raise FormulaError(f"it needs {each.name}, which cannot be read")
        if syntax.found_in(self._programs[name], "loop"):
            self._read(self._metrics[name], np.zeros(1, np.int64), self._budget)

    def _rows(self, metric: Metric) -> Rows:
        if not metric.formula:
            return self._stored.rows(metric)
        everywhere, width = np.ones(len(self._stored.tree), bool), len(self._stored.locations)
        sums = partial(self._sums, metric) if metric.name in self._linear else None
        return Rows(everywhere, width, partial(self._read, metric), sums)

    def _read(self, metric: Metric, nodes: Ints, budget: Budget | None = None) -> Floats:
        def rows(operand: Metric, inclusive: bool) -> Floats:
            return self.profile.read(operand, nodes, inclusive)

        return evaluate(self.profile, metric, metric.stored_inclusive, nodes[:, None], rows, budget)

    def _sums(self, metric: Metric) -> Floats:
        """A row's sum follows from its operands' sums, if the formula is linear in them."""

        def totals(operand: Metric, inclusive: bool) -> Floats:
            return self.profile.totals(operand.name, inclusive)

        nodes = np.arange(len(self.profile.tree))
        return evaluate(self.profile, metric, metric.stored_inclusive, nodes, totals)
