from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import Unpack

from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.inputs.profiles import Measurement
from cubetools.analysis.tasks.advice.choice import Advice
from cubetools.analysis.tasks.cutoff.result import CutoffResult, analyse_runs, analyse_table
from cubetools.analysis.tasks.cutoff.verify import Verification, depths_to_time, sizes_to_time
from cubetools.analysis.tasks.goal import DEFAULT_TARGET, Goal
from cubetools.analysis.tasks.inputs import task_statistics
from cubetools.errors import InputError
from cubetools.formats.experiment import crashed_runs, find_experiments
from cubetools.formats.tables import Named, is_table
from cubetools.narrowing import Narrow, Narrowing
from cubetools.quantities import as_fraction, as_seconds
from cubetools.workers import Scheduler, Workers, usable_cores

_DEPTH, _SIZE = "{cutoff}", "{size}"


def cutoff(
    *inputs: Measurement | Iterable[Measurement],
    threads: int | None = None,
    target: float | str = DEFAULT_TARGET,
    creation_cost: float | str | None = None,
    verify: str | None = None,
    repeats: int = 5,
    columns: Named | None = None,
    jobs: int | None = None,
    scheduler: Scheduler | None = None,
    **narrow: Unpack[Narrow],
) -> CutoffResult:
    """Says at which depth each recursion should stop creating tasks.

    The inputs are profiles and traces, or one table of tasks by depth. `verify` is a command with
    `{cutoff}` or `{size}` in it, which is timed `repeats` times at the advice and its neighbours.
    `columns` names a table's columns, as in `{"depth": "d"}`.
    """
    goal = Goal(threads, as_fraction(target), as_seconds(creation_cost))
    given: list[Measurement] = flattened(inputs)
    paths = [each for each in given if isinstance(each, str | PathLike)]
    if tables := [path for path in paths if is_table(path)]:
        if len(given) > 1:
            raise InputError(f"{tables[0]} is a table. Give either one table, or runs.")
        Narrowing.of(**narrow).refuse_table(tables[0])
        from cubetools.formats.tables.depths import read_depth_table

        result = analyse_table(read_depth_table(tables[0], columns), goal)
    elif given:
        runs: list[Measurement] = [each for each in given if not isinstance(each, str | PathLike)]
        runs += [experiment.path for path in paths for experiment in find_experiments(path)]
        with Workers.open(jobs, scheduler) as workers:
            all_stats = [task_statistics(run, workers, **narrow) for run in runs]
        result = analyse_runs(all_stats, goal, [run for at in paths for run in crashed_runs(at)])
    else:
        raise InputError("Give a run, or a table of tasks by depth.")
    return result if verify is None else _verified(result, verify, repeats)


def _verified(result: CutoffResult, command: str, repeats: int) -> CutoffResult:
    from cubetools.runtime.stopwatch import time_command

    if (_DEPTH in command) == (_SIZE in command):
        raise InputError(
            f"The command to verify needs either {_DEPTH} where the depth goes, as in "
            f"'./program {_DEPTH}', or {_SIZE} where the size threshold goes."
        )
    if repeats < 1:
        raise InputError(f"repeats must be 1 or more, not {repeats}.")
    first, warnings = next(iter(result.recommendations), None), list(result.warnings)
    if not isinstance(first, Advice):
        return replace(result, warnings=(*warnings, "There is no cut-off to verify."))
    is_depth = _DEPTH in command
    if not (choice := first.by_depth if is_depth else first.by_size):
        tag, other = ("DEPTH", _SIZE) if is_depth else ("SIZE", _DEPTH)
        raise InputError(
            f"The run has no {tag.lower()}s to fill in. Profile it with CUBETOOLS_{tag} "
            f"(`cubetools header`), or verify {other}."
        )
    if not is_depth and not choice.chosen:
        return replace(result, warnings=(*warnings, "There is no threshold to verify."))
    if len(result.recommendations) > 1:
        warnings.append(f"Only the cut-off at {first.place} was verified.")
    if first.threads > usable_cores():
        warnings.append(
            f"The command was given {first.threads} threads, more than the {usable_cores()} cores "
            "here. Unless it runs elsewhere, its timings do not show the larger machine."
        )
    values = depths_to_time(choice) if is_depth else sizes_to_time(choice)
    timings = time_command(command, _DEPTH if is_depth else _SIZE, values, repeats, first.threads)
    verification = Verification(choice, timings, "depth" if is_depth else "threshold")
    return replace(result, verification=verification, warnings=tuple(warnings))
