"""Reads a table of run times."""

from dataclasses import dataclass
from pathlib import Path

from cubetools.errors import InputError
from cubetools.readers.experiment import StrPath
from cubetools.readers.table import Kind, Rows, Wanted, has_columns, read_table
from cubetools.readers.table_runs import RUN_COLUMNS, times_and_folders
from cubetools.readers.table_series import series_names

_WORKERS = ("cores", "cpus", "processors", "nprocs", "ncores", "ncpus", "pes", "gpus", "p")
_RANKS = ("mpi ranks", "nranks", "processes", "mpi processes", "procs", "np", "ntasks", "nodes")
_THREADS = ("threads per rank", "omp threads", "omp num threads", "nthreads", "nt")
_SERIES = ("name", "application", "app", "program", "case", "variant", "version", "label")
_COUNTS = {"workers": _WORKERS, "ranks": _RANKS, "threads": _THREADS}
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
    time_s: float | None
    folder: Path | None


def is_scaling_table(path: StrPath) -> bool:
    """Whether a table has times and workers. Ask after ruling out a table of placements."""
    workers = Wanted("workers", Kind.WHOLE, (*_WORKERS, "ranks", *_RANKS, "threads", *_THREADS))
    time, folder = (Wanted(each.name, each.kind, each.aliases) for each in RUN_COLUMNS)
    return has_columns(path, [workers, time]) or has_columns(path, [folder])


def read_scaling_table(path: StrPath) -> tuple[list[TimedRow], list[str]]:
    """The rows that have a time or a folder, and warnings."""
    rows = read_table(path, COLUMNS)
    times, folders = times_and_folders(rows)
    ranks, threads, sizes = rows.get("ranks"), rows.get("threads"), rows.get("size")
    workers = _workers(rows)
    settings = list(zip(workers, ranks, threads, sizes, strict=True))
    names = series_names(rows, ["series"], settings, times, default=rows.path.stem)
    found, warnings = [], list(rows.warnings)
    for row, setting in enumerate(settings):
        if not times[row] and not folders[row]:
            warnings.append(f"{rows.where(row)} has no time, and is left out.")
        elif not workers[row] and not folders[row]:
            raise InputError(
                f"{rows.path} has no column 'workers'. The header must name workers,seconds, "
                "or ranks,threads,seconds."
            )
        else:
            found.append(TimedRow(names[row], *setting, times[row], folders[row]))
    return found, warnings


def _workers(rows: Rows) -> list[int | None]:
    if "workers" in rows or not ("ranks" in rows or "threads" in rows):
        return rows.get("workers")
    layouts = zip(rows.get("ranks", 1), rows.get("threads", 1), strict=True)
    return [ranks * threads for ranks, threads in layouts]
