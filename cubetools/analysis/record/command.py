import functools
import re
from collections.abc import Callable
from typing import Any

import click

from cubetools.commands.options import prints_result
from cubetools.commands.quantities import BYTES

_STANDARD_ERROR = 2


def _counts(_: click.Context, __: click.Parameter, text: str | None) -> list[int]:
    if text is not None and not re.fullmatch(r"[0-9]{1,6}(, ?[0-9]{1,6})*", text):
        raise click.BadParameter("Give numbers with commas between them, as 1,2,4.")
    return [int(each) for each in text.split(",")] if text else []


def _keeps_data_clean(prints: Callable[..., None]) -> Callable[..., None]:
    """Where a program reads our standard output, the measured one writes to standard error."""

    @functools.wraps(prints)
    def command(**options: Any) -> None:
        is_for_people = options["output_format"] == "table" and options["output"] != "-"
        prints(stdout=None if is_for_people else _STANDARD_ERROR, **options)

    return command


@click.command(
    "record",
    short_help="Measure a program with Score-P, and report on it.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--folder", metavar="DIR", help="A new folder for the runs (record-PROGRAM).")
@click.option("-o", "--output", metavar="FILE.html", help="Also write the report's page.")
@click.option(
    "--threads", callback=_counts, metavar="N,N,...", help="Profile with each OMP_NUM_THREADS."
)
@click.option(
    "--repeats", type=click.IntRange(1, 1000), default=1, metavar="N", help="Profile N times each."
)
@click.option(
    "--max-size",
    type=BYTES,
    default="1GB",
    show_default=True,
    metavar="SIZE",
    help="The largest trace to record; 0 for none.",
)
@click.option("--dry-run", is_flag=True, help="Run nothing; print the steps for a batch script.")
@_keeps_data_clean
@prints_result
def command() -> None:
    """Profile a command, filter and trace it where that helps, and print the diagnosis.

    COMMAND is a program built with Score-P, with its launcher and arguments, as
    `mpirun -n 4 ./app input`. It runs several times, without a shell.
    """
