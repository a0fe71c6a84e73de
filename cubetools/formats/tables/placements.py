"""Reads a table of placements."""

from cubetools.formats.experiment import StrPath
from cubetools.formats.placement import PlacedRun, Placement
from cubetools.formats.tables import Named
from cubetools.formats.tables.columns import ValueType, Wanted
from cubetools.formats.tables.reader import TableColumns, has_columns, read_table
from cubetools.formats.tables.runs import RUN_COLUMNS, run_folders
from cubetools.formats.tables.series import find_series

_RANKS = "mpi ranks, processes, procs, tasks, np"
_APPLICATION = "app, program, code, benchmark, series, name"
COLUMNS = (
    Wanted("sockets", ValueType.WHOLE, "sockets per node, sockets node, socket, s", positive=True),
    Wanted("caches", ValueType.WHOLE, "caches per socket, caches socket, cache, c", positive=True),
    Wanted("ranks_per_cache", ValueType.WHOLE, "ranks cache, threads per cache, r", positive=True),
    *RUN_COLUMNS,
    Wanted("application", ValueType.LABEL, _APPLICATION, required=False),
    Wanted("machine", ValueType.LABEL, "system, platform, cluster", required=False),
    Wanted("ranks", ValueType.WHOLE, _RANKS, required=False, positive=True, blanks=True),
    Wanted("nodes", ValueType.WHOLE, required=False, positive=True, blanks=True),
)


def is_placement_table(path: StrPath, named: Named | None = None) -> bool:
    """Whether `contention` is the command for this file."""
    return has_columns(path, COLUMNS, named)


def read_placements(
    path: StrPath, named: Named | None = None
) -> tuple[list[PlacedRun], TableColumns, list[str]]:
    """The runs, the columns that gave them, and warnings."""
    rows = read_table(path, COLUMNS, named)
    placements = list(map(Placement, rows["sockets"], rows["caches"], rows["ranks_per_cache"]))
    times, folders = rows.get("seconds"), run_folders(rows)
    machines, ranks, nodes = rows.get("machine", ""), rows.get("ranks"), rows.get("nodes")
    labels = ["application", "machine"] if len(set(machines)) > 1 else ["application"]
    settings = rows.codes(*Placement._fields)
    series, columns = find_series(rows, labels, settings, default=rows.path.stem)
    runs = [
        PlacedRun(
            line=int(rows.lines[row]),
            application=series.text(row),
            machine=machines[row],
            placement=placement,
            ranks=ranks[row] or (nodes[row] and nodes[row] * placement.ranks_per_node),
            time_s=times[row],
            folder=folders.get(row),
        )
        for row, placement in enumerate(placements)
    ]
    return runs, columns, rows.warnings
