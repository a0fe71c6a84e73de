"""Prepares the derived metrics of a file: checks them, and runs their initialisations."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cubetools.errors import InputError
from cubetools.profile.cubepl import checks
from cubetools.profile.cubepl.evaluation import evaluate, fetching, references, rows_of
from cubetools.profile.cubepl.interpreter import Budget, Interpreter
from cubetools.profile.cubepl.syntax import MOST_CHARACTERS, FormulaError, Node, found_in, parse
from cubetools.profile.metric import VOID, Formula, Metric, Rows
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


def with_formulas(stored: Profile, reserved: dict[str, NDArray[Any]]) -> Profile:
    """A derived metric becomes readable, or gets the reason why it is not."""
    return _Preparation(stored, reserved).profile


class _Preparation:
    def __init__(self, stored: Profile, variables: dict[str, NDArray[Any]]) -> None:
        self._stored, self._variables = stored, variables
        self._metrics = dict(stored.metrics)
        self._formulas = {n: m.formula for n, m in stored.metrics.items() if m.formula}
        for name in self._formulas:
            self._change(name, unreadable=VOID if self._metrics[name].is_void else "")
        self._programs: dict[str, Node] = {}
        self._is_linear: dict[str, bool] = {}
        self._globals: set[str] = set()
        self._spoiled: dict[str, str] = {}
        """The variables of initialisations that failed, with the reason."""
        self._budget = Budget.for_elements(len(stored.tree) + len(stored.locations))
        self._steps_left = _BUDGETS_PER_FILE * self._budget.most
        self.profile = replace(stored, metrics=self._metrics, rows=self._rows, variables=variables)
        if sum(len(f.expression + f.init) for f in self._formulas.values()) > MOST_CHARACTERS:
            for name in self._formulas:
                self._change(name, unreadable=f"the formulas pass {MOST_CHARACTERS:,} characters")
            return
        self._parse()
        order = self._in_order()
        for name in order:
            with self._naming_failure(name):
                self._classify(name, self._formulas[name])
        for name, formula in self._formulas.items():
            if formula.init:
                with self._naming_failure(name):
                    self._initialise(formula.init)
        for name in order:
            with self._naming_failure(name):
                self._try_out(name)

    def _rows(self, metric: Metric) -> Rows:
        if not metric.formula:
            return self._stored.rows(metric)
        return rows_of(self.profile, metric, self._is_linear[metric.name])

    def _change(self, name: str, **fields: Any) -> None:
        self._metrics[name] = replace(self._metrics[name], **fields)

    @contextmanager
    def _naming_failure(self, name: str) -> Iterator[None]:
        self._budget = Budget(min(self._budget.most, self._steps_left))
        try:
            yield
        except (FormulaError, InputError) as error:
            cause = error.__cause__ if isinstance(error.__cause__, FormulaError) else error
            self._change(name, unreadable=f"its CubePL fails: {str(cause).rstrip('.')}")
        self._steps_left -= int(min(self._budget.most, self._budget.spent))

    def _parse(self) -> None:
        known = set(self._metrics) | set(self._variables)
        asked: set[str] = set()
        for name, formula in self._formulas.items():
            with self._naming_failure(name):
                self._programs[name] = parse(formula.expression)
                for tree in parse(formula.init), self._programs[name]:
                    self._globals |= {str(n.children[0]) for n in found_in(tree, "global_variable")}
                    asked |= {str(each.children[0]) for each in found_in(tree, "defined")}
                    known |= checks.variables_in(tree)
        self._variables |= {f"defined {n}": np.ones(1) for n in asked & (known | self._globals)}

    def _operands(self, name: str) -> list[str]:
        return [each.name for each in references(self._programs[name])]

    def _in_order(self) -> list[str]:
        """Each after those that it refers to. Bounds the work of evaluating one."""
        graph = {name: self._programs.keys() & self._operands(name) for name in self._programs}
        sorter, order = TopologicalSorter(graph), []
        with suppress(CycleError):
            sorter.prepare()
        sizes: dict[str, int] = {}
        for _ in range(_MOST_LEVELS):
            ready = sorter.get_ready()
            sizes |= {n: 1 + sum(sizes.get(each, 1) for each in self._operands(n)) for n in ready}
            order += [name for name in ready if sizes[name] <= _MOST_REFERENCES]
            sorter.done(*ready)
        for name in graph.keys() - set(order):
            self._change(name, unreadable="its formula refers to itself, or to too many others")
        return order

    def _adds_up(self, name: str) -> bool:
        return name not in self._metrics or self._metrics[name].adds_up

    def _classify(self, name: str, formula: Formula) -> None:
        program, metric = self._programs[name], self._metrics[name]
        if not program.children:
            raise FormulaError("it is empty")
        checks.check(program, is_by_location=not metric.is_postderived)
        assigned, used = checks.assigned_in(program), checks.variables_in(program)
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
        self._is_linear[name] = is_plain and checks.degree(program, self._adds_up, factors) == 1
        if metric.is_postderived and not self._is_linear[name]:
            self._change(name, combines_by="formula")
        elif not is_plain:
            self._change(name, combines_by=ways[0], locations_combine_by=ways[1])

    def _initialise(self, text: str) -> None:
        program = parse(text)
        changed = checks.assigned_in(program) & self._globals
        try:
            checks.check(program, is_by_location=False)
            self._check_variables(program)
            nowhere = np.zeros((), np.int64)
            fetch = fetching(self.profile, None, False, nowhere, lambda *_: np.zeros(()))
            interpreter = Interpreter(self._variables, fetch, self._budget)
            with np.errstate(all="ignore"):
                interpreter.run(program)
            tables = {name: interpreter.table(name) for name in changed}
        except FormulaError as error:
            self._spoiled |= dict.fromkeys(changed, str(error))
            raise
        self._variables |= {name: each for name, each in tables.items() if each is not None}
        for name in interpreter.voided & self._metrics.keys():
            self._change(name, unreadable=VOID)

    def _check_variables(self, program: Node) -> None:
        if spoiled := sorted(checks.variables_in(program) & self._spoiled.keys()):
            raise FormulaError(f"{spoiled[0]} is not set, since {self._spoiled[spoiled[0]]}")

    def _try_out(self, name: str) -> None:
        if self._metrics[name].unreadable:
            return
        self._check_variables(self._programs[name])
        for each in map(self._metrics.get, self._operands(name)):
            if each and each.unreadable and not each.is_void:
                raise FormulaError(f"it needs {each.name}, which cannot be read")
        if found_in(self._programs[name], "loop"):
            root, metric = np.zeros((1, 1), np.int64), self._metrics[name]

            def row(operand: Metric, inclusive: bool) -> NDArray[Any]:
                return self.profile.read(operand, root[0], inclusive)

            evaluate(self.profile, metric, metric.stored_inclusive, root, row, self._budget)
