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
            help="Advise for P threads per process. By default, for as many as were measured.",
        ),
        click.option(
            "--target",
            type=FRACTION,
            default=0.05,
            show_default=True,
            help="The share of time that tasks may cost.",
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
