"""Every command. The API, the command line, the option reference and `report` read it here.

A command's package has `api.py`, with a function of the command's name, and `command.py`, with its
options. With a `section.py`, it takes part in `report`. Each is imported on first use, so that a
command pays only for its own libraries.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import click

    from cubetools.commands.section import Section

# In the order of a report's sections.
COMMANDS = {
    "tree": "cubetools.analysis.tree",
    "tasks": "cubetools.analysis.tasks",
    "cutoff": "cubetools.analysis.tasks.cutoff",
    "diff": "cubetools.analysis.diff",
    "scaling": "cubetools.analysis.scaling",
    "phases": "cubetools.analysis.phases",
    "waits": "cubetools.analysis.waits",
    "contention": "cubetools.analysis.contention",
    "tas": "cubetools.analysis.tas",
    "report": "cubetools.analysis.report",
    "record": "cubetools.analysis.record",
    "filter": "cubetools.analysis.filter",
    "export": "cubetools.analysis.export",
    "header": "cubetools.analysis.tasks.header",
}
_LOADERS = {
    "load": "cubetools.analysis.inputs.profiles",
    "load_trace": "cubetools.analysis.inputs.traces",
}


def function_modules() -> dict[str, str]:
    return {name: f"{package}.api" for name, package in COMMANDS.items()} | _LOADERS


def function(name: str) -> Callable[..., Any]:
    found: Callable[..., Any] = getattr(import_module(function_modules()[name]), name)
    return found


def command(name: str) -> click.Command:
    found: click.Command = import_module(f"{COMMANDS[name]}.command").command
    return found


def sections() -> dict[str, Section]:
    modules = {name: f"{package}.section" for name, package in COMMANDS.items()}
    return {name: import_module(at).SECTION for name, at in modules.items() if find_spec(at)}
