from typing import Any

import click

from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, print_warnings, scheduler_option
from cubetools.commands.quantities import FRACTION


@click.command("export", short_help="Write a profile or a trace in another tool's format.")
@click.argument("run", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    help="Its ending picks the format: .csv, .parquet, .graphml, .dot, .speedscope.json, .cubex "
    "or .perfetto.json.gz.",
)
@click.option(
    "--format",
    type=click.Choice(
        ["csv", "parquet", "graphml", "dot", "speedscope", "cubex", "perfetto"],
        case_sensitive=False,
    ),
    help="For an output with no such ending, as is - for standard output.",
)
@click.option(
    "--metric",
    multiple=True,
    help="Write only these; may be repeated. The first (time) sizes a DOT or flame graph.",
)
@click.option(
    "--by-location", is_flag=True, help="In CSV or Parquet, a row for each rank and thread."
)
@click.option(
    "--min-share",
    type=FRACTION,
    default="0",
    metavar="FRACTION",
    help="Leave out the subtrees that hold less than this of the first metric.",
)
@click.option("--ranks", metavar="LIST", help="Only these ranks, as 0-3,8.")
@click.option("--mean", is_flag=True, help="Write the mean of repeats: several runs, or a folder.")
@click.option(
    "--minus",
    multiple=True,
    metavar="BASE",
    help="Write RUN less this run. With --mean, it may be a folder, or repeated.",
)
@click.option("--waits", is_flag=True, help="Analyse the trace, and add the metrics of `waits`.")
@narrowing_options
@jobs_option
@scheduler_option
def command(**given: Any) -> None:
    """Write a profile as a table, a graph, a flame graph or CUBE, or a trace as a timeline.

    RUN is a scorep-* folder, a .cubex file, or an OTF2 or Paraver trace.
    """
    from cubetools.analysis.export.api import export

    export(**given, warn=lambda warning: print_warnings([warning]))
