import click

from cubetools.commands.options import prints_result
from cubetools.commands.table_options import column_option


@click.command("tas", short_help="Compare solvers by time, accuracy and size.")
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@click.option(
    "--dim",
    type=click.IntRange(min=1),
    metavar="D",
    help="The mesh's dimension, which gives the order of convergence.",
)
@click.option(
    "--accuracy",
    type=float,
    metavar="ERROR",
    help="The error to reach, such as 1e-6. By default, the smallest that all methods reach.",
)
@column_option
@prints_result
def command() -> None:
    """Say how fast each solver converges, and which reaches an accuracy first.

    A LOG is what PETSc writes with -log_view :log.csv:ascii_csv or
    :log.py:ascii_info_detail, or a table with the columns dofs, error and time_s.
    """
