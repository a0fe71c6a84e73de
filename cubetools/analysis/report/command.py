from typing import Any

import click

from cubetools.analysis.scaling.command import weak_option
from cubetools.analysis.tasks.options import goal_options
from cubetools.commands.narrowing import narrowing_options
from cubetools.commands.options import jobs_option, print_warnings, scheduler_option
from cubetools.commands.table_options import column_option
from cubetools.file_names import is_standard_output, output_path

_HEADLINES = 5


@click.command("report", short_help="Write one web page with every analysis that applies.")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("-o", "--output", required=True, metavar="FILE.html", help="The page to write.")
@goal_options
@weak_option
@column_option
@narrowing_options
@jobs_option
@scheduler_option
def command(inputs: tuple[str, ...], output: str, **options: Any) -> None:
    """Work out which analyses the inputs allow, and write one self-contained page.

    An INPUT is a run, a folder of runs, a trace, a table or a PETSc log. The page
    opens with the findings, ranked by the time at stake, and needs no network.
    """
    from cubetools.analysis.report.api import report
    from cubetools.results.renderers.terminal import wrap

    result = report(*inputs, output=output, **options)
    lines = [result.description.subject.removesuffix(".") + ".", ""]
    analyses = [part.analysis for part in result.parts]
    lines += [
        f"{part.label}: " * (analyses.count(part.analysis) > 1) + finding.headline
        for finding, part in result.leading[:_HEADLINES]
    ]
    if not is_standard_output(output_path(output)):
        click.echo("\n".join(map(wrap, [*lines, "", f"Wrote {output}."])))
    inner = [warning for part in result.parts for warning in part.result.warnings]
    print_warnings(dict.fromkeys([*result.warnings, *inner]))
