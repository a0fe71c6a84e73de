import click

from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, prints_result, scheduler_option
from cubetools.commands.quantities import FRACTION, SECONDS
from cubetools.commands.table_options import column_option

weak_option = click.option(
    "--weak/--strong",
    default=None,
    help="Whether the problem grows with the workers. By default, the sizes decide.",
)


def _numbers(text: str) -> list[float]:
    return [float(each) for each in text.split(",")]


@click.command("scaling", short_help="Say how far a program scales, and why no further.")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...|TABLE")
@weak_option
@click.option(
    "--efficiency",
    type=FRACTION,
    default="0.8",
    show_default=True,
    metavar="FRACTION",
    help="Find the most workers that keep this efficiency.",
)
@click.option(
    "--serial-time",
    type=SECONDS,
    metavar="SECONDS",
    help="The time of the best serial program, for the serial efficiency.",
)
@click.option("--sizes", type=_numbers, metavar="N,N,...", help="The problem size of each RUN.")
@click.option(
    "--size-parameter",
    metavar="NAME",
    help="The problem size in folder names, such as rows in app.p4.rows100.r1.",
)
@column_option
@narrowing_options
@jobs_option
@scheduler_option
@prints_result
def command() -> None:
    """Say how far a program scales, and which regions hold it back.

    Give Score-P folders in any order, a folder of them, or a TABLE with the columns
    workers and seconds. One run alone gets its load imbalance and POP efficiencies.
    """
