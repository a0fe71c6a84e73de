import click

from cubetools.analysis.scaling.command import weak_option
from cubetools.analysis.tasks.command import goal_options
from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, prints_result, scheduler_option
from cubetools.commands.table_options import column_option


@click.command("report", short_help="Say where a run loses time, why, and what to change.")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("-o", "--output", metavar="FILE.html", help="Also write a web page.")
@goal_options
@weak_option
@column_option
@narrowing_options
@jobs_option
@scheduler_option
@prints_result
def command() -> None:
    """Run every analysis that the inputs allow, and give one diagnosis.

    An INPUT is a run, a folder of runs, a trace, a table or a PETSc log. The page
    opens with the diagnosis, holds all evidence, and needs no network.
    """
