from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.inputs.profiles import Measurement, load
from cubetools.analysis.runs.reading import load_runs
from cubetools.analysis.runs.repeats import Repeats
from cubetools.analysis.runs.run import Run, RunName
from cubetools.analysis.runs.run_load import RunLoad, run_load
from cubetools.analysis.runs.run_name import read_run_name
from cubetools.analysis.runs.transfer import with_transfer
from cubetools.analysis.scaling.grouping import into_series
from cubetools.analysis.scaling.result import ScalingResult, series_warnings
from cubetools.analysis.scaling.series import analyse_series
from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.formats.experiment import StrPath, crashed_runs, find_experiments
from cubetools.formats.tables import Named, is_table
from cubetools.model.trace import Trace
from cubetools.narrowing import Narrow, Narrowing
from cubetools.profile.profile import Profile
from cubetools.quantities import as_fraction, as_seconds
from cubetools.workers import Scheduler, Workers

if TYPE_CHECKING:
    from cubetools.formats.tables.reader import TableColumns
    from cubetools.formats.tables.scaling import TimedSetting


def scaling(
    *runs: Measurement | Iterable[Measurement],
    weak: bool | None = None,
    efficiency: float | str = 0.8,
    serial_time: float | str | None = None,
    sizes: Sequence[float] | None = None,
    size_parameter: str | None = None,
    columns: Named | None = None,
    jobs: int | None = None,
    scheduler: Scheduler | None = None,
    **narrow: Unpack[Narrow],
) -> ScalingResult:
    """How far a program scales and why no further, from runs, folders of runs or tables of times.

    A series is `weak` by default where its size grows with its workers. `sizes` gives one problem
    size for each of `runs`; `size_parameter` names it in folder names. `efficiency` is the one to
    keep, and `serial_time` the seconds of the best serial program. `columns` names a table's
    columns, as in `{"seconds": "wall", "ignore": ["host"]}`.
    """
    efficiency, serial_time = as_fraction(efficiency), as_seconds(serial_time)
    sources: list[Measurement] = flattened(runs)
    _check_options(len(sources), efficiency, serial_time, sizes)
    warnings: list[str] = []
    sized = [(source, sizes[at] if sizes else None) for at, source in enumerate(sources)]
    with Workers.open(jobs, scheduler) as workers:
        study, used = _read_study(sized, columns, workers, warnings, narrow)
    groups = into_series(study, weak, size_parameter)
    if serial_time and len(groups) > 1:
        raise InputError(
            f"A serial time belongs to one series, and there are {len(groups)}. Give one at a time."
        )
    series = tuple(analyse_series(group, serial_time) for group in groups)
    warnings += [warning for run in study if run.load for warning in run.load.warnings]
    warnings += series_warnings(series)
    return ScalingResult(
        series=series,
        efficiency=efficiency,
        narrowed=tuple(run.load.narrowing for run in study if run.load),
        table_columns=tuple(used),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _check_options(
    sources: int, efficiency: float, serial_time: float | None, sizes: Sequence[float] | None
) -> None:
    if not sources:
        raise InputError("Give the runs of a study, a folder of them, or a table of times.")
    if not 0 < efficiency <= 1:
        raise InputError(f"The efficiency is a fraction, such as 0.8, not {efficiency:g}.")
    if serial_time is not None and not 0 < serial_time < math.inf:
        raise InputError(f"The serial time is in seconds and above 0, not {serial_time:g}.")
    if sizes and (len(sizes) != sources or not all(0 < size < math.inf for size in sizes)):
        raise InputError(f"Give one size above 0 for each of the {sources} inputs, in their order.")


def _read_study(
    sources: list[tuple[Measurement, float | None]],
    columns: Named | None,
    workers: Workers,
    warnings: list[str],
    narrow: Narrow,
) -> tuple[list[Run], list[TableColumns]]:
    study: list[Run] = []
    used = []
    # A run that is named twice must not count as its own repeat.
    profiles: dict[Path, tuple[Path, float | None]] = {}
    for source, size in sources:
        if isinstance(source, Profile | Trace):
            profile = load(source, jobs=workers.jobs, scheduler=workers.cluster, **narrow)
            study.append(_named(with_transfer(run_load(profile), workers), size))
        elif is_table(source):
            from cubetools.formats.tables.scaling import read_scaling_table

            Narrowing.of(**narrow).refuse_table(source)
            settings, use, remarks = read_scaling_table(source, columns)
            study += _from_table(source, settings, size, workers)
            used.append(use)
            warnings += remarks
        else:
            profiles |= {path.resolve(): (path, size) for path in _profiles(source, warnings)}
    if columns and not used:
        raise InputError("--column names the columns of a table, and no input is one.")
    loads = load_runs([path for path, _ in profiles.values()], workers, **narrow)
    loads = {path: with_transfer(each, workers) for path, each in loads.items()}
    return study + [_named(loads[path], size) for path, size in profiles.values()], used


def _profiles(source: StrPath, warnings: list[str]) -> list[Path]:
    found = find_experiments(source)
    if found[0].path != user_path(source):
        warnings += [f"{path} has no profile, and is left out." for path in crashed_runs(source)]
    return [each.measurement for each in found]


def _named(run: RunLoad, size: float | None) -> Run:
    name = read_run_name(run.path, {run.ranks, run.threads, run.workers})
    return replace(Run.of(run), name=name, size=size)


def _from_table(
    path: StrPath, rows: list[TimedSetting], size: float | None, workers: Workers
) -> list[Run]:
    loads = load_runs([row.folder for row in rows if row.folder], workers)
    # Two tables may use the same names for different series.
    table = str(Path(path).with_suffix(""))
    runs = []
    for row in rows:
        time_s = Repeats(row.times_s).median_s if row.times_s else None
        if row.folder:
            run = Run.of(loads[row.folder])
        else:
            assert time_s
            run = Run(time_s, row.workers or 1, row.ranks, row.threads, times_s=row.times_s)
        name = RunName(folder=table, variant=f"{row.per_node:g} per node" if row.per_node else "")
        time_s = time_s or run.time_s
        runs.append(
            replace(run, series=row.series, name=name, size=row.size or size, time_s=time_s)
        )
    return runs
