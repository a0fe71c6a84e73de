import click

from cubetools.analysis.tasks.options import goal_options
from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, prints_result, scheduler_option


@click.command("tasks")
@click.argument("run")
@click.option(
    "--by",
    default="depth",
    show_default=True,
    help="The Score-P parameter, or the TAG of user regions named TAG=value, to group tasks by.",
)
@goal_options
@narrowing_options
@jobs_option
@scheduler_option
@prints_result
def command() -> None:
    """Say which OpenMP tasks are too small or too few.

    RUN is a scorep-* folder, a .cubex profile or an .otf2 trace. A folder's trace is
    used unless its profile has depths.
    """
