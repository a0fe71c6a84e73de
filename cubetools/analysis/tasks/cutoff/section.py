from cubetools.commands.section import WORKERS, Section, Tables
from cubetools.formats.tables.depths import DEPTH_COLUMNS
from cubetools.formats.tables.reader import has_columns

SECTION = Section(
    "It needs a run with OpenMP tasks, or a table of tasks by depth.",
    options=("threads", "target", "creation_cost", "columns", *WORKERS),
    tables=Tables("tasks by depth", lambda file, named: has_columns(file, DEPTH_COLUMNS, named)),
)
