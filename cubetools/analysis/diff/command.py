import click

from cubetools.commands.narrowing import narrowing_options_by_side
from cubetools.commands.options import jobs_option, prints_result, scheduler_option
from cubetools.commands.quantities import FRACTION


@click.command("diff", short_help="Say where the extra time went between two runs.")
@click.argument("base")
@click.argument("other")
@click.option(
    "--fail-above",
    type=FRACTION,
    metavar="FRACTION",
    help="Exit with 1 if wall time rose by more than this, such as 0.05 or 5%, beyond the noise.",
)
@click.option(
    "--metric",
    metavar="NAME|FORMULA",
    multiple=True,
    help="What to compare on call paths; by default, time. May be repeated.",
)
@click.option(
    "--top",
    type=click.IntRange(min=0),
    default=10,
    show_default=True,
    metavar="N",
    help="How many call paths to show.",
)
@narrowing_options_by_side
@jobs_option
@scheduler_option
@prints_result
def command() -> None:
    """Align two call trees, and say where the time went from BASE to OTHER.

    Each side is a scorep-* folder, a .cubex file, a trace, or a folder of repeats. With
    repeats on either side, change is told from noise. Give --root, --from, --to,
    --phase or --iteration once for both sides, or twice: for BASE, then for OTHER.
    """
