from collections.abc import Callable

import click

from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, prints_result, scheduler_option
from cubetools.commands.quantities import FRACTION, SECONDS


def goal_options(command: Callable[..., None]) -> Callable[..., None]:
    threads = click.option(
        "--threads",
        type=int,
        metavar="P",
        help="Advise for P threads per process. By default as measured; in tasks, 2 or more.",
    )
    target = click.option(
        "--target",
        type=FRACTION,
        default=0.05,
        show_default=True,
        help="The overhead, or loss against the best cut-off, that is acceptable: 0.05 or 5%.",
    )
    cost = click.option(
        "--creation-cost",
        type=SECONDS,
        help="The time to create one task, in place of the measured one: 0.85e-6 or 0.85us.",
    )
    return threads(target(cost(command)))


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
