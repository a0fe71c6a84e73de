from cubetools.commands.section import WORKERS, Section, Tables
from cubetools.formats.tables.scaling import is_scaling_table

SECTION = Section(
    "It needs timed runs on several ranks or threads, or a table of their times.",
    options=("weak", "columns", *WORKERS),
    # Other tables may have columns for threads and time too.
    tables=Tables("times by number of workers", is_scaling_table, precedence=0),
)
