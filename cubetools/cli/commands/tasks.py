from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import cubetools
from cubetools.cli.options import prints_result
from cubetools.cli.task_options import goal_options

if TYPE_CHECKING:
    from cubetools.analysis.result import Result


@click.command("tasks")
@click.argument("run")
@click.option("--by", default="depth", show_default=True, help="The tag to group tasks by.")
@goal_options
@prints_result
def command(run: str, **options: Any) -> Result:
    """Say which OpenMP tasks are too small or too few.

    RUN is a scorep-* folder or a .cubex file.
    """
    return cubetools.tasks(run, **options)
