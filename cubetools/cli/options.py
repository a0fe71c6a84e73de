"""Options that several commands share, and the printing of a result."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from cubetools.analysis.result import Result

_THRESHOLD_PASSED = 1

jobs_option = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Use at most N cores. By default, all that this process may run on.",
)


def prints_result(analyse: Callable[..., Result]) -> Callable[..., None]:
    """Gives a command that returns a result its output options. It is the innermost decorator."""

    @click.option(
        "--format",
        "output_format",
        type=click.Choice(["table", "json", "csv", "markdown"], case_sensitive=False),
        default="table",
        show_default=True,
        help="How to print the result.",
    )
    @click.option("--table", "only_table", metavar="KEY", help="Print just this table, in full.")
    @functools.wraps(analyse)
    def command(output_format: str, only_table: str | None, **arguments: Any) -> None:
        from cubetools.reporters.terminal import wrap

        result = analyse(**arguments)
        click.echo(result.render(output_format, only_table), nl=False)
        for warning in result.warnings:
            click.echo(wrap(f"warning: {warning}"), err=True)
        if result.threshold_passed:
            raise click.exceptions.Exit(_THRESHOLD_PASSED)

    return command
