from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.report.inputs import Inputs, Source
from cubetools.analysis.report.plan import Plan
from cubetools.analysis.report.result import Report
from cubetools.analysis.report.summary import summarise
from cubetools.analysis.tasks.goal import DEFAULT_TARGET, Goal
from cubetools.errors import InputError, OutputError
from cubetools.file_names import output_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.output import is_stream, output_file
from cubetools.formats.tables import Named
from cubetools.narrowing import Narrow, Narrowing
from cubetools.quantities import as_fraction, as_seconds
from cubetools.results.description import Builder
from cubetools.workers import Scheduler, Workers


def report(
    *inputs: Source | Iterable[Source],
    output: StrPath | None = None,
    threads: int | None = None,
    target: float | str = DEFAULT_TARGET,
    creation_cost: float | str | None = None,
    weak: bool | None = None,
    columns: Named | None = None,
    jobs: int | None = None,
    scheduler: Scheduler | None = None,
    **narrow: Unpack[Narrow],
) -> Report:
    """Says where the runs lose time, why, and what to change. `output` gets that as a web page.

    The inputs are runs, folders of runs, traces, tables and PETSc logs, in any mix. `threads`,
    `target` and `creation_cost` go to `tasks` and `cutoff`, `weak` to `scaling`, and `columns`
    to the analysis of each table.
    """
    page = page_path(output)
    goal, usual = Goal(threads, as_fraction(target), as_seconds(creation_cost)), Goal()
    options = {name: value for name, value in vars(goal).items() if value != getattr(usual, name)}
    if weak is not None:
        options["weak"] = weak
    sources: list[Source] = flattened(inputs)
    with Workers.open(jobs, scheduler) as workers:
        found = Inputs(workers, columns, narrow)
        for source in sources:
            found.add(source)
        if not found.argument_of:
            raise InputError("Give at least one run, trace, table or log.")
        if columns and not found.tables:
            raise InputError("--column names the columns of a table, and no input is one.")
        for table in found.tables:
            Narrowing.of(**narrow).refuse_table(table)
        found.fold_traces()
        plan = Plan(found, options)
        plan.carry_out()
    _check_each_input_was_used(plan)
    summary = summarise(plan)
    result = Report(
        programs=list(dict.fromkeys(run.program for run in found.profiles + found.folded)),
        inputs=list(found.listing()),
        timelines=[_timeline(each, plan.parts, jobs, scheduler) for each in found.traces],
        parts=summary.parts,
        page=page,
        runs=summary.runs,
        ranked=summary.ranked,
        narrowed=tuple(each.narrowing for each in (found.profiles or found.traces)),
        left_out=[*found.unusable, *plan.left_out],
        warnings=(
            *(f"Left out: {each.reason}" for each in found.unusable),
            *dict.fromkeys(f"Left out: {error}" for _, error in plan.failures),
            *dict.fromkeys(each for part in plan.parts for each in part.result.warnings),
        ),
    )
    if page:
        with output_file(page, found.argument_of) as file:
            file.write(result.render("html").encode(errors="replace"))
    return result


def _timeline(*arguments: Any) -> Builder:
    from cubetools.analysis.report.timeline import timeline

    return partial(timeline, *arguments)


def page_path(output: StrPath | None) -> Path | None:
    page = None if output is None else output_path(output)
    if page and page.suffix.lower() not in (".html", ".htm") and not is_stream(page):
        raise OutputError(f"{page}: the report is a web page. Give a name that ends in .html.")
    return page


def _check_each_input_was_used(plan: Plan) -> None:
    """One run in a folder may be left out, but not all that the user named."""
    named = plan.inputs.argument_of
    used = {named[file] for file in plan.used}
    for files, error in plan.failures:
        if not used.issuperset(named[file] for file in files):
            raise error
