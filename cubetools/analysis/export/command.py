from typing import Any

import click

from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, print_warnings, scheduler_option
from cubetools.commands.quantities import FRACTION


@click.command("export", short_help="Write a profile in another tool's format.")
@click.argument("run")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    help="Its ending picks the format: .csv, .parquet, .graphml, .dot or .speedscope.json.",
)
@click.option(
    "--format",
    type=click.Choice(["csv", "parquet", "graphml", "dot", "speedscope"], case_sensitive=False),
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
@narrowing_options
@jobs_option
@scheduler_option
def command(
    run: str,
    output: str,
    format: str | None,
    metric: tuple[str, ...],
    by_location: bool,
    min_share: float,
    jobs: int | None,
    scheduler: str | None,
    **narrow: Any,
) -> None:
    """Write a profile's call tree and values as a table, a graph or a flame graph.

    RUN is a scorep-* folder, a .cubex file, or an OTF2 or Paraver trace.
    """
    from cubetools.analysis.export.api import export
    from cubetools.analysis.inputs.profiles import load

    profile = load(run, jobs=jobs, scheduler=scheduler, **narrow)
    export(
        profile, output, format=format, metric=metric, by_location=by_location, min_share=min_share
    )
    unreadable = [
        f"{each.name} is left out: {each.unreadable}."
        for each in profile.metrics.values()
        if each.unreadable and not metric
    ]
    print_warnings([*profile.warnings, *unreadable])
