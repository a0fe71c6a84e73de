"""Reads a table of run times."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from cubetools.arrays import Floats
from cubetools.formats.experiment import StrPath
from cubetools.formats.tables import Named
from cubetools.formats.tables.columns import InputTable, Match, ValueType, Wanted
from cubetools.formats.tables.headings import words
from cubetools.formats.tables.layout import MOST_WARNINGS
from cubetools.formats.tables.reader import TableColumns, column_names, no_column, read_table
from cubetools.formats.tables.runs import RUN_COLUMNS, times_and_folders
from cubetools.formats.tables.series import combined, find_series, is_setting

_COUNTS = {
    "workers": "worker, cores, core, cpus, ncpu, num cpu, cpu cores, processors, processor, "
    "pes, p, total threads, parallelism",
    "ranks": "mpi ranks, processes, process, procs, proc, np, ntasks, mpi processes, "
    "mpi procs, mpi tasks, mpi, mpi np, mpi size, world size, comm size",
    "threads": "thread, nt, nth, omp, omp threads, cpu threads, threads per rank, "
    "threads per process, threads per proc, threads per task, cpus per task",
    "nodes": "nnode, num node, machines, hosts",
    "ranks per node": "ppn, processes per node, procs per node, tasks per node, cores per node, "
    "gpus per node, threads per node",
    "gpus": "gpu, devices, tasks",
}
_SERIES = "name, application, app, program, case, variant, version, label"
_SIZES = (
    "problem size, n, dofs, unknowns, elements, cells, points, particles, atoms, bodies, vertices, "
    "items, samples, grid, mesh, resolution, dimension, dim, length, nx, rows, width"
)
_FIRST_AXES = (("nx",), ("rows",), ("width",))
_AXES = {"ny": "cols, columns, height", "nz": "layers"}
COLUMNS = (
    *(
        Wanted(name, ValueType.WHOLE, aliases, required=False, positive=True)
        for name, aliases in _COUNTS.items()
        if name != "gpus"
    ),
    Wanted("gpus", ValueType.WHOLE, _COUNTS["gpus"], required=False, blanks=True),
    *RUN_COLUMNS,
    Wanted("series", ValueType.LABEL, _SERIES, required=False),
    Wanted("size", ValueType.SIZE, _SIZES, required=False, positive=True),
    *(Wanted(name, ValueType.NUMBER, more, required=False) for name, more in _AXES.items()),
)


@dataclass(frozen=True)
class TimedSetting:
    """The rows that repeat one run."""

    series: str
    workers: int | None
    """Unknown only where there is a folder, or in a table over size alone."""
    ranks: int | None
    threads: int | None
    per_node: float | None
    size: float | None
    times_s: tuple[float, ...]
    folder: Path | None


def is_scaling_table(path: StrPath, named: Named | None = None) -> bool:
    """Whether a table has times and workers. Ask after ruling out placements and depths."""
    names = column_names(path, COLUMNS, named)
    return "folder" in names or ("seconds" in names and not names.isdisjoint(_COUNTS))


def read_scaling_table(
    path: StrPath, named: Named | None = None
) -> tuple[list[TimedSetting], TableColumns, list[str]]:
    """The settings that have a time or a folder, the columns that gave them, and warnings."""
    table = read_table(path, COLUMNS, named)
    path, warnings = table.path, table.warnings
    times, folders = times_and_folders(table)
    _settle_columns(table)
    if "seconds" in table.used and "cpu" in words(heading := table.used["seconds"].heading):
        warnings.append(
            f"{path}: {heading!r} is taken for the wall time. That is wrong if it is a sum "
            "over ranks or threads."
        )
    # A row with a folder is a run of its own, and its profile may be all that gives its workers.
    folder = np.zeros(len(times), np.int64)
    folder[list(folders)] = np.arange(1, len(folders) + 1)
    counts, sizes = table.codes(*_COUNTS), table.codes("size", *_AXES)
    if not counts and not table.varies("size") and np.isfinite(times[folder == 0]).any():
        raise no_column(table, COLUMNS[0], "workers, ranks, threads or nodes")
    series, names, columns = find_series(table, ["series"], (counts or [folder]) + sizes, path.stem)
    untimed = np.flatnonzero(np.isnan(times) & (folder == 0))
    for row in untimed[:MOST_WARNINGS]:
        warnings.append(f"{path}, line {table.lines[row]} has no time, and is left out.")
    if len(untimed) > MOST_WARNINGS:
        warnings.append(f"{len(untimed) - MOST_WARNINGS} more rows have no time.")

    run = combined(series, folder, *counts, *sizes)
    repeats = np.split(np.argsort(run), np.bincount(run).cumsum()[:-1])
    by_first_row = {int(rows.min()): times[rows] for rows in repeats}
    settings = {
        row: _setting(table.row(row), names[series[row]], by_first_row[row], folders.get(row))
        for row in sorted(by_first_row)
    }
    if not table.varies("size"):
        _hint_at_size(table, columns, {row: each.workers or 0 for row, each in settings.items()})
    return [each for each in settings.values() if each.times_s or each.folder], columns, warnings


def _settle_columns(table: InputTable) -> None:
    """Drops the counts that describe the machine or the problem, and not the run's workers."""
    used = table.used
    by_user = {each.role for each in table.columns if each.match is Match.BY_USER}
    if "nodes" not in by_user and any("edges" in words(each) for each in table.headings):
        used.pop("nodes", None)  # They are a graph's.
    if "workers" in used and table.offered("workers")[0].match > Match.NAME:
        is_p = words(used["workers"].heading)[-1:] in (("p",), ("pes",))
        if is_p and "threads" in used and "ranks" not in used:
            used["ranks"] = used.pop("workers")
        elif not table.varies("workers") and any(map(table.varies, _COUNTS)):
            del used["workers"]
    is_pair = used.keys() & _COUNTS.keys() == {"threads", "nodes"} and table.varies("nodes")
    if is_pair and len(set(used["threads"].numbers / used["nodes"].numbers)) == 1:
        # The threads of one node do not grow with the number of nodes, so these are all nodes'.
        used["workers"] = used.pop("threads")
    if "gpus" in used and "gpus" not in by_user:
        others = used.keys() & _COUNTS.keys() - {"gpus"}
        is_constant = others and not table.varies("gpus")
        has_gaps = not (used["gpus"].numbers > 0).all()
        if is_constant or has_gaps or any(map(table.varies, others - {"nodes"})):
            del used["gpus"]
    if "size" not in used or words(used["size"].heading)[-1:] not in _FIRST_AXES:
        for axis in _AXES:
            used.pop(axis, None)


def _setting(row: dict[str, Any], series: str, times: Floats, folder: Path | None) -> TimedSetting:
    """From whichever counts the row has."""
    workers, ranks, threads, nodes, per_node, gpus = map(row.get, _COUNTS)
    workers = gpus or workers
    placed = ranks or workers
    density = per_node or (placed / nodes if placed and nodes else None)
    if not placed and (nodes or per_node):
        ranks = (nodes or 1) * (per_node or 1)
    if not workers and (ranks or threads):
        workers = (ranks or 1) * (threads or 1)
    size = row.get("size") and prod(row.get(name) or 1 for name in ("size", *_AXES))
    times_s = tuple(np.sort(times[np.isfinite(times)]).tolist())
    return TimedSetting(series, workers, ranks, threads, density, size, times_s, folder)


def _hint_at_size(table: InputTable, columns: TableColumns, workers: dict[int, int]) -> None:
    """Points out an ignored column that grows as a weak study's size does. `workers` is by row."""
    for column in table.columns:
        if column.heading in columns.ignored and is_setting(column) and column.is_whole:
            shares = [float(column.cells[row] or 0) / max(n, 1) for row, n in workers.items()]
            if 1 < min(shares) > 0.9 * max(shares) and len(set(workers.values())) > 1:
                table.warnings.append(
                    f"{table.path}: {column.heading!r} grows with the workers. If it is the "
                    f"problem's size, give --weak or --column size={column.heading!r}."
                )
