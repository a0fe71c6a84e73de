import click

from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, prints_result, scheduler_option


@click.command("phases", short_help="Find a trace's loops, and the iterations that stand for them.")
@click.argument("trace")
@click.option(
    "--cut",
    metavar="DIR",
    help="Write the representative iterations to this new folder, as a trace of the same format.",
)
@click.option(
    "--method",
    type=click.Choice(["calls", "signal"]),
    help="Search only the order of calls, or only the signals. By default, both in turn.",
)
@narrowing_options
@jobs_option
@scheduler_option
@prints_result
def command() -> None:
    """Tell the structure of a traced run: set-up, loops, loops inside loops, output.

    TRACE is a scorep-* folder, an .otf2 anchor file, or a .prv or .prv.gz file.
    Further tables for --table are slow_iterations, iterations, simpoints,
    intervals (for multiplexing) and signals.
    """
