from __future__ import annotations

from cubetools.analysis.contention.findings import noise_warnings
from cubetools.analysis.contention.penalties import compare_placements
from cubetools.analysis.contention.plan import ContentionPlan, plan_study
from cubetools.analysis.contention.resources import Architecture
from cubetools.analysis.contention.result import ContentionResult
from cubetools.analysis.runs.reading import load_runs
from cubetools.errors import InputError
from cubetools.formats.experiment import StrPath
from cubetools.formats.lscpu import read_node
from cubetools.formats.tables import Named
from cubetools.formats.tables.placements import read_placements
from cubetools.results.records import listed
from cubetools.workers import Scheduler, Workers


def contention(
    table: StrPath | None = None,
    *,
    plan: bool = False,
    lscpu: StrPath | None = None,
    ranks: int | None = None,
    architecture: Architecture | None = None,
    columns: Named | None = None,
    jobs: int | None = None,
    scheduler: Scheduler | None = None,
) -> ContentionResult | ContentionPlan:
    """The penalty for sharing a cache, a socket and a node, from a table of placements.

    With `plan`, it gives instead the placements to run with `ranks` ranks, on the node that the
    saved output of `lscpu -p` describes, or on this one. `architecture` picks the resources' names.
    `columns` names the table's columns, as in `{"seconds": "wall"}`.
    """
    if architecture not in (None, "uma", "numa"):
        raise InputError(f"The architecture is 'uma' or 'numa', not {architecture!r}.")
    if plan or (lscpu and not table):
        return plan_study(read_node(lscpu or table), ranks)
    if table is None:
        raise InputError("Give a table of placements, or ask for one with --plan.")
    if lscpu or ranks:
        raise InputError("--lscpu and --ranks belong to --plan. A table gives its own ranks.")
    runs, used, remarks = read_placements(table, columns)
    with Workers.open(jobs, scheduler) as workers:
        loads = load_runs(workers, {}, (run.folder for run in runs if run.folder))
    applications = tuple(compare_placements(used.path, runs, loads, architecture))
    of_profiles = (warning for load in loads.values() for warning in load.warnings)
    unfilled = [str(run.line) for run in runs if not (run.time_s or run.folder)]
    skipped = [f"{used.path} has no time on line {listed(unfilled)}."] if unfilled else []
    of_noise = (warning for each in applications for warning in noise_warnings(each))
    return ContentionResult(
        applications=applications,
        architecture=architecture,
        table_columns=(used,),
        warnings=tuple(dict.fromkeys((*remarks, *skipped, *of_profiles, *of_noise))),
    )
