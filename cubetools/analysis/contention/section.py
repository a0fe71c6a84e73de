from cubetools.commands.section import WORKERS, Section, Tables
from cubetools.formats.tables.placements import is_placement_table

SECTION = Section(
    "It needs a table of placements: see cubetools contention --plan.",
    options=("columns", *WORKERS),
    tables=Tables("times by placement", is_placement_table, precedence=2),
)
