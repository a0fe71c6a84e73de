"""Reads a table of placements."""

from cubetools.model.placement import PlacedRun, Placement
from cubetools.readers.experiment import StrPath
from cubetools.readers.table import Kind, Rows, Wanted, has_columns, read_table
from cubetools.readers.table_runs import RUN_COLUMNS, times_and_folders
from cubetools.readers.table_series import series_names

_RANKS = ("total ranks", "mpi ranks", "processes", "procs", "tasks", "ntasks", "np")
COLUMNS = (
    Wanted(
        "sockets", Kind.WHOLE, ("sockets per node", "sockets node", "socket", "s"), positive=True
    ),
    Wanted(
        "caches", Kind.WHOLE, ("caches per socket", "caches socket", "cache", "c"), positive=True
    ),
    Wanted("ranks_per_cache", Kind.WHOLE, ("ranks cache", "threads per cache", "r"), positive=True),
    *RUN_COLUMNS,
    Wanted(
        "application",
        Kind.LABEL,
        ("app", "program", "code", "benchmark", "series", "name"),
        required=False,
    ),
    Wanted("machine", Kind.LABEL, ("system", "platform", "cluster"), required=False),
    Wanted("ranks", Kind.WHOLE, _RANKS, required=False, positive=True, blanks=True),
    Wanted("nodes", Kind.WHOLE, required=False, positive=True, blanks=True),
)


def is_placement_table(path: StrPath) -> bool:
    """Whether `contention` is the command for this file."""
    return has_columns(path, COLUMNS)


def read_placements(path: StrPath) -> tuple[list[PlacedRun], Rows]:
    rows = read_table(path, COLUMNS)
    placements = list(map(Placement, rows["sockets"], rows["caches"], rows["ranks_per_cache"]))
    times, folders = times_and_folders(rows)
    machines, ranks, nodes = rows.get("machine", ""), rows.get("ranks"), rows.get("nodes")
    labels = ["application", "machine"] if len(set(machines)) > 1 else ["application"]
    names = series_names(rows, labels, placements, times, default=rows.path.stem)
    runs = [
        PlacedRun(
            line=rows.lines[row],
            application=names[row],
            machine=machines[row],
            placement=placement,
            ranks=ranks[row] or (nodes[row] and nodes[row] * placement.ranks_per_node),
            time_s=times[row],
            folder=folders[row],
        )
        for row, placement in enumerate(placements)
    ]
    return runs, rows
