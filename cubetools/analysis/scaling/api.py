from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.inputs.profiles import Measurement
from cubetools.analysis.runs.reading import add_transfer_efficiency, load_run, load_runs
from cubetools.analysis.runs.repeats import Repeats
from cubetools.analysis.runs.run_load import RunLoad
from cubetools.analysis.runs.run_name import RunName, read_run_name
from cubetools.analysis.scaling.findings import warnings_of
from cubetools.analysis.scaling.grouping import into_series
from cubetools.analysis.scaling.result import ScalingResult
from cubetools.analysis.scaling.run import Run
from cubetools.analysis.scaling.series import ScalingSeries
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
    if not sources:
        raise InputError("Give the runs of a study, a folder of them, or a table of times.")
    if not 0 < efficiency <= 1:
        raise InputError(f"The efficiency is a fraction, such as 0.8, not {efficiency:g}.")
    if serial_time is not None and not 0 < serial_time < math.inf:
        raise InputError(f"The serial time is in seconds and above 0, not {serial_time:g}.")
    if sizes and (len(sizes) != len(sources) or not all(0 < size < math.inf for size in sizes)):
        raise InputError(
            f"Give one size above 0 for each of the {len(sources)} inputs, in their order."
        )
    with Workers.open(jobs, scheduler) as workers:
        study = _Study(workers, narrow, columns)
        study.read(zip_longest(sources, sizes or ()))
    groups = into_series(study.runs, weak, size_parameter)
    if serial_time and len(groups) > 1:
        raise InputError(
            f"A serial time belongs to one series, and there are {len(groups)}. Give one at a time."
        )
    series = tuple(ScalingSeries(group, efficiency, serial_time) for group in groups)
    loads = [run.load for run in study.runs if run.load]
    of_profiles = (warning for load in loads for warning in load.warnings)
    return ScalingResult(
        series=series,
        efficiency=efficiency,
        narrowed=tuple(load.narrowing for load in loads),
        table_columns=tuple(study.table_columns),
        warnings=tuple(dict.fromkeys((*study.warnings, *of_profiles, *warnings_of(series)))),
    )


class _Study:
    """Gathers the runs of tables and of measurements."""

    def __init__(self, workers: Workers, narrow: Narrow, columns: Named | None) -> None:
        self._workers, self._narrow, self._columns = workers, narrow, columns
        self.runs: list[Run] = []
        self.table_columns: list[TableColumns] = []
        self.warnings: list[str] = []

    def read(self, sized: Iterable[tuple[Measurement, float | None]]) -> None:
        # A run that is named twice must not count as its own repeat.
        files: dict[Path, tuple[Path, float | None]] = {}
        for source, size in sized:
            if isinstance(source, Profile | Trace):
                self._add(load_run(self._workers, self._narrow, source), size)
            elif is_table(source):
                self._add_table(source, size)
            else:
                found = find_experiments(source)
                files |= {each.measurement.resolve(): (each.measurement, size) for each in found}
                crashed = crashed_runs(source) if found[0].path != user_path(source) else []
                self.warnings += [f"{path} has no profile, and is left out." for path in crashed]
        if self._columns and not self.table_columns:
            raise InputError("--column names the columns of a table, and no input is one.")
        loads = load_runs(self._workers, self._narrow, (path for path, _ in files.values()))
        for path, size in files.values():
            self._add(loads[path], size)

    def _add(self, load: RunLoad, size: float | None) -> None:
        add_transfer_efficiency(load, self._workers)
        layout = load.workers, load.ranks, load.threads
        name = read_run_name(load.path, layout)
        self.runs.append(Run(Repeats((load.time_s,)), *layout, name, size, load))

    def _add_table(self, path: StrPath, size: float | None) -> None:
        from cubetools.formats.tables.scaling import read_scaling_table

        Narrowing.of(**self._narrow).refuse_table(path)
        rows, used, remarks = read_scaling_table(path, self._columns)
        self.table_columns.append(used)
        self.warnings += remarks
        loads = load_runs(self._workers, {}, (row.folder for row in rows if row.folder))
        # Two tables may use the same names for different series.
        table = str(Path(path).with_suffix(""))
        for row in rows:
            load = loads[row.folder] if row.folder else None
            repeats = Repeats((load.time_s,) if load and not row.times_s else row.times_s)
            counts = load or row
            layout = counts.workers or 1, counts.ranks, counts.threads
            variant = f"{row.per_node:g} per node" if row.per_node else ""
            name = RunName(folder=table, variant=variant)
            self.runs.append(Run(repeats, *layout, name, row.size or size, load, row.series))
