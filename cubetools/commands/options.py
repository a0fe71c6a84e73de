"""Options that several commands share, and the printing of a result."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import click

from cubetools.commands import registry

_THRESHOLD_PASSED = 1
_LIBRARY_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")


def _bound_libraries(_: click.Context, __: click.Parameter, jobs: int | None) -> int | None:
    """NumPy, SciPy and Arrow would each start threads of their own, and have not loaded yet."""
    if jobs is not None:
        for name in _LIBRARY_THREADS:
            # This leaves `os.environ` alone, which the user's own commands inherit.
            os.putenv(name, "1")
    return jobs


def _silence_dask(ctx: click.Context, _: click.Parameter, scheduler: str | None) -> str | None:
    """It logs a traceback for each failure that our own message explains."""
    if scheduler is not None:
        import logging

        logging.disable()
        ctx.call_on_close(lambda: logging.disable(logging.NOTSET))
    return scheduler


jobs_option = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    callback=_bound_libraries,
    metavar="N",
    help="Use at most N cores. By default, all that this process may run on.",
)
scheduler_option = click.option(
    "--scheduler",
    callback=_silence_dask,
    metavar="ADDRESS",
    help="Read on the Dask cluster with this address or scheduler file.",
)


def prints_result(documented: Callable[[], None]) -> Callable[..., None]:
    """The innermost decorator of an analysis's command, whose body is just its help text.

    It calls the function of the command's name, with options as keywords, and prints the result.
    """

    @click.option(
        "--format",
        "output_format",
        type=click.Choice(["table", "json", "csv", "markdown", "html"], case_sensitive=False),
        default="table",
        show_default=True,
        help="How to print the result.",
    )
    @click.option(
        "--table",
        "only_table",
        metavar="KEY",
        help="Print just this table, in full. A wrong key lists the right ones.",
    )
    @click.option("--plot", metavar="FILE", help="Also draw the figures: .svg, .png or .pdf.")
    @click.option("--figure", metavar="KEY", help="With --plot, draw just this figure.")
    @functools.wraps(documented)
    def command(
        output_format: str,
        only_table: str | None,
        plot: str | None,
        figure: str | None,
        **options: Any,
    ) -> None:
        from cubetools.results.renderers import picture_format, render_pieces

        if plot is not None:
            # Before the analysis, which may take minutes.
            picture_format(plot)
        elif figure is not None:
            raise click.UsageError("--figure picks what --plot FILE draws. Give both.")
        called = click.get_current_context().command
        inputs = [
            options.pop(str(each.name))
            for each in called.params
            if isinstance(each, click.Argument)
        ]
        result = registry.function(str(called.name))(*inputs, **options)
        if result.took_standard_output:
            print_warnings(result.warnings)
            return
        pieces = render_pieces(result, output_format, only_table)
        first = next(pieces)
        if plot is not None:
            result.plot(plot, figure, _paths([*inputs, *options.values()]))
        # What programs read is UTF-8, whatever the terminal's encoding.
        for_people = output_format == "table" and not result.description.verbatim
        for piece in chain([first], pieces):
            click.echo(piece if for_people else piece.encode(errors="backslashreplace"), nl=False)
        print_warnings(result.warnings)
        if result.threshold_passed:
            raise click.exceptions.Exit(_THRESHOLD_PASSED)

    return command


def print_warnings(warnings: Iterable[str]) -> None:
    from cubetools.results.renderers.terminal import wrap

    for warning in warnings:
        click.echo(wrap(f"warning: {warning}"), err=True)


def _paths(values: Iterable[object]) -> Iterator[Path]:
    """Each argument that names a file."""
    for value in values:
        if isinstance(value, tuple):
            yield from _paths(value)
        elif isinstance(value, str | Path) and os.path.isfile(value):  # noqa: PTH113
            yield Path(value)
