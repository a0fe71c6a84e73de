from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import cubetools
from cubetools.analysis.tasks.options import goal_options
from cubetools.commands.options import jobs_option, prints_result, scheduler_option

if TYPE_CHECKING:
    from cubetools.results.result import Result


@click.command("tasks")
@click.argument("run")
@click.option("--by", default="depth", show_default=True, help="The tag to group tasks by.")
@goal_options
@jobs_option
@scheduler_option
@prints_result
def command(run: str, **options: Any) -> Result:
    """Say which OpenMP tasks are too small or too few.

    RUN is a scorep-* folder, a .cubex profile or an .otf2 trace. A folder's trace is
    used unless its profile has depths.
    """
    return cubetools.tasks(run, **options)
