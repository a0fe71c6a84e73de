from cubetools.commands.section import Section, Tables
from cubetools.formats.tables.convergence import is_convergence_study, read_refinements

SECTION = Section(
    "It needs PETSc logs, or a table of size, error and time.",
    options=("columns",),
    tables=Tables(
        "errors and times by problem size",
        is_convergence_study,
        precedence=3,
        kind="log",
        joined_after=read_refinements,
    ),
)
