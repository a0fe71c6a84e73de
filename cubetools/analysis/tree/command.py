import click

from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, prints_result, scheduler_option
from cubetools.commands.quantities import FRACTION


@click.command("tree")
@click.argument("run")
@click.option(
    "--metric",
    metavar="NAME|FORMULA",
    multiple=True,
    help="By default time, or else the first. --table metrics lists them. May be repeated.",
)
@click.option(
    "--exclusive/--inclusive",
    default=None,
    help="Rank by a call path's own value, or by that with its callees "
    "(the default, but for --flat).",
)
@click.option("--ranks", "--rank", metavar="LIST", help="Only these ranks, such as 0,4-7.")
@click.option(
    "--threads", "--thread", metavar="LIST", help="Only these threads of each rank, counted from 0."
)
@click.option(
    "--flat",
    is_flag=True,
    help="One row for each region. A recursion's inclusive value is that of its outermost calls.",
)
@click.option(
    "--hot-path",
    is_flag=True,
    help="Follow the heaviest callee while it outweighs its caller's own value, also into tasks.",
)
@click.option("--spread", is_flag=True, help="Minimum, mean and maximum over the locations.")
@click.option("--by-rank", is_flag=True, help="One row for each rank, of the run or of --root.")
@click.option("--iterations", is_flag=True, help="List clustered iterations one by one.")
@click.option(
    "--threshold",
    type=FRACTION,
    metavar="FRACTION",
    help="Show every row with at least this share, such as 0.5%. By default, one screen.",
)
@narrowing_options
@jobs_option
@scheduler_option
@prints_result
def command() -> None:
    """Show where the time of a run went.

    RUN is a scorep-* folder, a .cubex file, or an OTF2 or Paraver trace.
    """
