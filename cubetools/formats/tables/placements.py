"""Reads a table of placements."""

from cubetools.formats.experiment import StrPath
from cubetools.formats.placement import PlacedRun, Placement
from cubetools.formats.tables import Named
from cubetools.formats.tables.columns import ValueType, Wanted
from cubetools.formats.tables.reader import TableColumns, has_columns, read_table
from cubetools.formats.tables.runs import RUN_COLUMNS, times_and_folders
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
    table = read_table(path, COLUMNS, named)
    _, folders = times_and_folders(table)
    labels = ["application", "machine"] if table.varies("machine") else ["application"]
    settings = table.codes(*Placement._fields)
    series, names, columns = find_series(table, labels, settings, table.path.stem)
    runs = []
    for at, row in enumerate(table.rows()):
        placement = Placement(row["sockets"], row["caches"], row["ranks_per_cache"])
        ranks = row.get("ranks") or (row.get("nodes") and row["nodes"] * placement.ranks_per_node)
        where = names[series[at]], row.get("machine", ""), placement
        runs.append(PlacedRun(row["line"], *where, ranks, row.get("seconds"), folders.get(at)))
    return runs, columns, table.warnings
