import click

from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, prints_result, scheduler_option
from cubetools.commands.quantities import BYTES, FRACTION, SECONDS
from cubetools.file_names import is_standard_output, output_path


def _unless_printed(_: click.Context, __: click.Parameter, output: str | None) -> str | None:
    """Advice that followed the filter there would make it unreadable to Score-P."""
    return None if output is None or is_standard_output(output_path(output)) else output


@click.command("filter", short_help="Write a Score-P filter for short, frequent functions.")
@click.argument("run")
@click.option(
    "-o",
    "--output",
    callback=_unless_printed,
    metavar="FILE",
    help="Write the filter there, and print a summary in its place.",
)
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
@click.option(
    "--max-size",
    type=BYTES,
    metavar="SIZE",
    help="Exclude more, until the whole trace fits, as 2GB.",
)
@click.option(
    "--max-memory", type=BYTES, metavar="SIZE", help="Likewise for SCOREP_TOTAL_MEMORY, as 500M."
)
@narrowing_options
@jobs_option
@scheduler_option
@prints_result
def command() -> None:
    """Write a Score-P filter for short, frequent functions, and estimate a trace.

    RUN is a scorep-* folder, a .cubex file, or an OTF2 or Paraver trace.
    """
