from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from cubetools.commands.options import jobs_option, prints_result, scheduler_option

if TYPE_CHECKING:
    from cubetools.results.result import Result


@click.command("phases", short_help="Find a trace's loops, and the iterations that stand for them.")
@click.argument("trace")
@click.option(
    "--cut",
    metavar="DIR",
    help="Write the representative iterations to this new folder, as a trace of the same format.",
)
@jobs_option
@scheduler_option
@prints_result
def command(trace: str, **options: Any) -> Result:
    """Tell the structure of a traced run: set-up, loops, loops inside loops, output.

    TRACE is a scorep-* folder, an .otf2 anchor file, or a .prv or .prv.gz file.
    Further tables for --table are slow_iterations, iterations, simpoints,
    intervals and signals.
    """
    from cubetools.analysis.phases.api import phases

    return phases(trace, **options)
