import click

from cubetools.analysis.tasks.command import goal_options
from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, prints_result, scheduler_option
from cubetools.commands.table_options import column_option


@click.command("cutoff")
@click.argument("inputs", metavar="RUN...|TABLE", nargs=-1, required=True)
@goal_options
@click.option(
    "--verify",
    metavar="COMMAND",
    help="Time this shell command, with {cutoff} or {size} filled in, around the advised cut-off.",
)
@click.option("--repeats", default=5, show_default=True, help="How often --verify runs each.")
@column_option
@narrowing_options
@jobs_option
@scheduler_option
@prints_result
def command() -> None:
    """Say at which depth or size to stop creating tasks.

    RUN is a scorep-* folder, a .cubex profile or an .otf2 trace. A folder's trace is
    used unless its profile has tags. TABLE is CSV with the columns depth, tasks and time_s,
    and needs --threads and --creation-cost.
    """
