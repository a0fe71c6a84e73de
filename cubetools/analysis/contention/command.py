import click

from cubetools.commands.options import jobs_option, prints_result, scheduler_option
from cubetools.commands.table_options import column_option


@click.command("contention", short_help="Measure what sharing a cache, socket or node costs.")
@click.argument("table", required=False)
@click.option("--plan", is_flag=True, help="Print the placements to run, and the table to fill in.")
@click.option(
    "--lscpu",
    metavar="FILE",
    help="Plan for the node whose `lscpu -p` is saved here. By default, for this machine.",
)
@click.option(
    "--ranks",
    type=click.IntRange(min=1),
    metavar="N",
    help="Plan for N ranks in all. By default, as many as fill one node.",
)
@click.option(
    "--architecture",
    type=click.Choice(["uma", "numa"], case_sensitive=False),
    help="Name the resources for this kind of node. By default, both names are given.",
)
@column_option
@jobs_option
@scheduler_option
@prints_result
def command() -> None:
    """Say which shared resource slows a program down, and by how much.

    TABLE has the columns application, sockets, caches, ranks_per_cache and seconds.
    In place of its seconds, a row may name a Score-P folder.
    """
