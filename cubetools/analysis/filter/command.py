from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from cubetools.commands.options import jobs_option, prints_result
from cubetools.commands.quantities import FRACTION, SECONDS
from cubetools.file_names import is_standard_output, output_path

if TYPE_CHECKING:
    from cubetools.results.result import Result


@click.command()
@click.argument("run")
@click.option("-o", "--output", metavar="FILE", help="By default, the filter is printed.")
@click.option(
    "--max-time",
    type=SECONDS,
    metavar="SECONDS",
    help="Exclude by fixed limits: at most this much own time per visit (1us).",
)
@click.option(
    "--min-share",
    type=FRACTION,
    metavar="FRACTION",
    help="Exclude by fixed limits: at least this share of the busiest process's visits (1%).",
)
@jobs_option
@prints_result
def command(run: str, output: str | None, **options: Any) -> Result:
    """Write a Score-P filter for short, frequent functions.

    RUN is a scorep-* folder or a .cubex file.
    """
    from cubetools.analysis.filter.api import filter

    # Advice that followed it there would make the filter unreadable to Score-P.
    is_printed = output is None or is_standard_output(output_path(output))
    return filter(run, None if is_printed else output, **options)
