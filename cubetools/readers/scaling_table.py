"""Reads a table of run times."""

from dataclasses import dataclass
from pathlib import Path

from cubetools.errors import InputError
from cubetools.readers.experiment import StrPath
from cubetools.readers.table import Kind, Wanted, has_columns, read_table
from cubetools.readers.table_runs import RUN_COLUMNS, times_and_folders
from cubetools.readers.table_series import series_names

_WORKERS = ("cores", "cpus", "processors", "nprocs", "ncores", "ncpus", "pes", "gpus", "p")
_RANKS = ("mpi ranks", "nranks", "processes", "mpi processes", "procs", "np", "ntasks")
_THREADS = ("threads per rank", "omp threads", "omp num threads", "nthreads", "nt")
_SERIES = ("name", "application", "app", "program", "case", "variant", "version", "label")
_PER_NODE = ("ppn", "processes per node", "tasks per node", "ntasks per node", "cores per node")
_COUNTS = {
    "workers": _WORKERS,
    "ranks": _RANKS,
    "threads": _THREADS,
    "nodes": ("nnodes",),
    "ranks per node": _PER_NODE,
}
COLUMNS = (
    *(
        Wanted(name, Kind.WHOLE, aliases, required=False, positive=True)
        for name, aliases in _COUNTS.items()
    ),
    *RUN_COLUMNS,
    Wanted("series", Kind.LABEL, _SERIES, required=False),
    Wanted("size", Kind.NUMBER, ("problem size", "n"), required=False, positive=True),
)


@dataclass(frozen=True)
class TimedRow:
    series: str
    workers: int | None
    """Unknown only where there is a folder."""
    ranks: int | None
    threads: int | None
    size: float | None
    per_node: float | None
    time_s: float | None
    folder: Path | None


def is_scaling_table(path: StrPath) -> bool:
    """Whether a table has times and workers. Ask after ruling out a table of placements."""
    workers = Wanted(
        "workers", Kind.WHOLE, (*_WORKERS, "ranks", *_RANKS, "threads", *_THREADS, "nodes")
    )
    time, folder = (Wanted(each.name, each.kind, each.aliases) for each in RUN_COLUMNS)
    return has_columns(path, [workers, time]) or has_columns(path, [folder])


def read_scaling_table(path: StrPath) -> tuple[list[TimedRow], list[str]]:
    """The rows that have a time or a folder, and warnings."""
    rows = read_table(path, COLUMNS)
    times, folders = times_and_folders(rows)
    counts = zip(*(rows.get(name) for name in (*_COUNTS, "size")), strict=True)
    settings = [_setting(*each) for each in counts]
    names = series_names(rows, ["series"], settings, times, default=rows.path.stem)
    found, warnings = [], list(rows.warnings)
    for row, setting in enumerate(settings):
        if not times[row] and not folders[row]:
            warnings.append(f"{rows.where(row)} has no time, and is left out.")
        elif not setting[0] and not folders[row]:
            raise InputError(
                f"{rows.path} has no column 'workers'. The header must name workers,seconds, "
                "or ranks,threads,seconds."
            )
        else:
            found.append(TimedRow(names[row], *setting, times[row], folders[row]))
    return found, warnings


def _setting(
    workers: int | None,
    ranks: int | None,
    threads: int | None,
    nodes: int | None,
    per_node: int | None,
    size: float | None,
) -> tuple[int | None, int | None, int | None, float | None, float | None]:
    """Workers, ranks, threads, size and ranks per node, from whichever counts a row has."""
    placed = ranks or workers
    density = per_node or (placed / nodes if placed and nodes else None)
    if not placed and (nodes or per_node):
        ranks = (nodes or 1) * (per_node or 1)
    if not workers and (ranks or threads):
        workers = (ranks or 1) * (threads or 1)
    return workers, ranks, threads, size, density
