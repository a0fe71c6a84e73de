"""The options that narrow an analysis. They arrive as the keywords of `narrowing.Narrow`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from cubetools.commands.quantities import SECONDS

Command = TypeVar("Command", bound=Callable[..., Any])

_OPTIONS: dict[tuple[str, ...], tuple[Any, str, str]] = {
    ("--root", "--subtree"): (str, "REGION", "Only the calls of this region, with their callees."),
    ("--from", "from_"): (SECONDS, "TIME", "Only a trace's events from this time on, as 1.5s."),
    ("--to",): (SECONDS, "TIME", "Only a trace's events before this time."),
    ("--phase",): (str, "N", "Only this phase of a trace, as `phases` numbers them."),
    ("--iteration",): (int, "N", "Only this iteration of --phase, or of the longest loop."),
}


def narrowing_options(command: Command, multiple: bool = False, has_root: bool = True) -> Command:
    for names, (kind, metavar, text) in reversed([*_OPTIONS.items()][not has_root :]):
        option = click.option(*names, type=kind, metavar=metavar, help=text, multiple=multiple)
        command = option(command)
    return command


def window_options(command: Command) -> Command:
    return narrowing_options(command, has_root=False)


def narrowing_options_by_side(command: Command) -> Command:
    """Each can be given once for both inputs, or once for each."""
    return narrowing_options(command, multiple=True)
