import click

from cubetools.commands.narrowing import window_options
from cubetools.commands.options import jobs_option, prints_result, scheduler_option


@click.command("waits", short_help="Find who waits for whom, why, and what a fix would win.")
@click.argument("trace")
@window_options
@jobs_option
@scheduler_option
@prints_result
def command() -> None:
    """Trace the waiting of ranks and threads back to the functions that cause it.

    TRACE is a scorep-* folder, an OTF2 or Paraver trace, or Scalasca's scout.cubex or trace.cubex.
    Further tables for --table are totals, places, partners, sizes and bytes.
    """
