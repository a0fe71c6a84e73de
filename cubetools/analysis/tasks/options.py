"""The options that `tasks` and `cutoff` share."""

from collections.abc import Callable

import click

from cubetools.commands.quantities import FRACTION, SECONDS


def goal_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option(
            "--threads",
            type=int,
            metavar="P",
            help="Advise for P threads per process. By default as measured; in tasks, 2 or more.",
        ),
        click.option(
            "--target",
            type=FRACTION,
            default=0.05,
            show_default=True,
            help="The overhead, or loss against the best cut-off, that is acceptable: 0.05 or 5%.",
        ),
        click.option(
            "--creation-cost",
            type=SECONDS,
            help="The time to create one task, in place of the measured one: 0.85e-6 or 0.85us.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command
