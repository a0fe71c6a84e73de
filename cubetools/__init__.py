"""Answers, with their evidence, from Score-P profiles and traces."""

from importlib import import_module
from typing import TYPE_CHECKING

from cubetools.errors import CubetoolsError, InputError, OutputError

if TYPE_CHECKING:
    from cubetools.api.contention import contention
    from cubetools.api.cutoff import cutoff
    from cubetools.api.diff import diff
    from cubetools.api.export import export
    from cubetools.api.filter import filter
    from cubetools.api.header import header
    from cubetools.api.load import load
    from cubetools.api.load_trace import load_trace
    from cubetools.api.phases import phases
    from cubetools.api.report import report
    from cubetools.api.scaling import scaling
    from cubetools.api.tas import tas
    from cubetools.api.tasks import tasks
    from cubetools.api.tree import tree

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
    if name not in __all__:
        raise AttributeError(f"module 'cubetools' has no attribute {name!r}")
    return getattr(import_module(f"cubetools.api.{name}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
