"""Answers, with their evidence, from Score-P profiles and traces."""

from importlib import import_module
from typing import TYPE_CHECKING

from cubetools.commands.registry import FUNCTIONS
from cubetools.errors import CubetoolsError, InputError, OutputError

if TYPE_CHECKING:
    from cubetools.analysis.contention.api import contention
    from cubetools.analysis.diff.api import diff
    from cubetools.analysis.export.api import export
    from cubetools.analysis.filter.api import filter
    from cubetools.analysis.inputs.profiles import load
    from cubetools.analysis.inputs.traces import load_trace
    from cubetools.analysis.phases.api import phases
    from cubetools.analysis.report.api import report
    from cubetools.analysis.scaling.api import scaling
    from cubetools.analysis.tas.api import tas
    from cubetools.analysis.tasks.api import tasks
    from cubetools.analysis.tasks.cutoff.api import cutoff
    from cubetools.analysis.tasks.header.api import header
    from cubetools.analysis.tree.api import tree

__version__ = "0.1.0"

__all__ = [
    "CubetoolsError",
    "InputError",
    "OutputError",
    "contention",
    "cutoff",
    "diff",
    "export",
    "filter",
    "header",
    "load",
    "load_trace",
    "phases",
    "report",
    "scaling",
    "tas",
    "tasks",
    "tree",
]


def __getattr__(name: str) -> object:
    # Each function is imported on first use, so a command pays only for its own libraries.
    if name not in FUNCTIONS:
        raise AttributeError(f"module 'cubetools' has no attribute {name!r}")
    return getattr(import_module(FUNCTIONS[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
