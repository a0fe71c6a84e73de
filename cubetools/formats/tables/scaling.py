"""Reads a table of run times."""

from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from cubetools.arrays import Floats
from cubetools.formats.experiment import StrPath
from cubetools.formats.tables import Named
from cubetools.formats.tables.choice import no_column
from cubetools.formats.tables.columns import Match, ValueType, Wanted, words
from cubetools.formats.tables.grid import Indices, combined, groups
from cubetools.formats.tables.reader import InputTable, TableColumns, column_names, read_table
from cubetools.formats.tables.runs import RUN_COLUMNS, run_folders
from cubetools.formats.tables.series import find_series, is_setting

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
_MOST_WARNINGS = 10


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
    rows = read_table(path, COLUMNS, named)
    folders = run_folders(rows)
    _settle_columns(rows)
    if "cpu" in words(heading := rows.heading("seconds")):
        rows.warnings.append(
            f"{rows.path}: {heading!r} is taken for the wall time. That is wrong if it is a sum "
            "over ranks or threads."
        )
    times = rows.arrays.get("seconds", np.full(len(rows), np.nan))
    # A row with a folder is a run of its own, and its profile may be all that gives its workers.
    own = np.zeros(len(rows), np.intp)
    own[list(folders)] = np.arange(1, len(folders) + 1)
    counts = rows.codes(*_COUNTS)
    if not counts and not rows.varies("size") and (np.isfinite(times) & (own == 0)).any():
        raise no_column(rows.path, rows.header, COLUMNS[0], "workers, ranks, threads or nodes")
    sizes = rows.codes("size", *_AXES)
    series, columns = find_series(rows, ["series"], (counts or [own]) + sizes, rows.path.stem)
    untimed = np.flatnonzero(np.isnan(times) & (own == 0))
    rows.warnings.extend(
        f"{rows.where(row)} has no time, and is left out." for row in untimed[:_MOST_WARNINGS]
    )
    if len(untimed) > _MOST_WARNINGS:
        rows.warnings.append(f"{len(untimed) - _MOST_WARNINGS} more rows have no time.")

    repeats = groups(combined([series.codes, own, *counts, *sizes]))
    firsts = np.array([each[0] for each in repeats])
    layouts = map(_layout, *(rows.at(name, firsts) for name in _COUNTS))
    extents = zip(*(rows.at(name, firsts) for name in ("size", *_AXES)), strict=True)
    settings = [
        TimedSetting(
            series.text(each[0]),
            *layout,
            size=extent[0] and prod(filter(None, extent)),
            times_s=_finite(times[each]),
            folder=folders.get(each[0]),
        )
        for each, layout, extent in zip(repeats, layouts, extents, strict=True)
    ]
    if not rows.varies("size"):
        _hint_at_size(rows, columns, firsts, [each.workers or 0 for each in settings])
    return [each for each in settings if each.times_s or each.folder], columns, rows.warnings


def _finite(times: Floats) -> tuple[float, ...]:
    """Equal times share one object, which matters among millions."""
    distinct, counts = np.unique(times[np.isfinite(times)], return_counts=True)
    return tuple(distinct.astype(object).repeat(counts).tolist())


def _settle_columns(rows: InputTable) -> None:
    """Drops the counts that describe the machine or the problem, and not the run's workers."""

    def matches(name: str, level: Match) -> bool:
        return any(each.match <= level for each in rows.header.headings.get(name, []))

    has_edges = any("edges" in words(each) for each in rows.header.cells)
    if has_edges and not matches("nodes", Match.TYPED):
        rows.drop("nodes")  # They are a graph's.
    if "workers" in rows and not matches("workers", Match.NAME):
        heading = words(rows.heading("workers"))
        if "threads" in rows and "ranks" not in rows and heading[-1:] in (("p",), ("pes",)):
            rows.rename("workers", "ranks")
        elif not rows.varies("workers") and any(map(rows.varies, _COUNTS)):
            rows.drop("workers")
    is_pair = rows.arrays.keys() & _COUNTS.keys() == {"threads", "nodes"} and rows.varies("nodes")
    if is_pair and len(set(rows.arrays["threads"] / rows.arrays["nodes"])) == 1:
        # The threads of one node do not grow with the number of nodes, so these are all nodes'.
        rows.rename("threads", "workers")
    others = [name for name in _COUNTS if name not in ("gpus", "nodes")]
    counts_workers = "gpus" in rows and (rows.arrays["gpus"] > 0).all()
    if not matches("gpus", Match.TYPED) and (
        not counts_workers
        or any(map(rows.varies, others))
        or (not rows.varies("gpus") and any(name in rows for name in (*others, "nodes")))
    ):
        rows.drop("gpus")
    size = words(rows.heading("size")) or ("",)
    for axis in _AXES if size[-1] not in ("nx", "rows", "width") else ():
        rows.drop(axis)


def _layout(
    workers: int | None,
    ranks: int | None,
    threads: int | None,
    nodes: int | None,
    per_node: int | None,
    gpus: int | None,
) -> tuple[int | None, int | None, int | None, float | None]:
    """Workers, ranks, threads and ranks per node, from whichever counts a row has."""
    workers = gpus or workers
    placed = ranks or workers
    density = per_node or (placed / nodes if placed and nodes else None)
    if not placed and (nodes or per_node):
        ranks = (nodes or 1) * (per_node or 1)
    if not workers and (ranks or threads):
        workers = (ranks or 1) * (threads or 1)
    return workers, ranks, threads, density


def _hint_at_size(
    rows: InputTable, columns: TableColumns, firsts: Indices, workers: list[int]
) -> None:
    """Points out an ignored column that grows as a weak study's size does."""
    for heading, cells in zip(rows.header.cells, rows.cells, strict=True):
        if heading in columns.ignored and is_setting(heading, cells) and cells.is_whole:
            shares = np.array([float(cells.text(row) or 0) for row in firsts])
            shares /= np.maximum(workers, 1)
            if 1 < shares.min() > 0.9 * shares.max() and len(set(workers)) > 1:
                rows.warnings.append(
                    f"{rows.path}: {heading!r} grows with the workers. If it is the problem's "
                    f"size, give --weak or --column size={heading!r}."
                )
