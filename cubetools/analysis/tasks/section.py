from cubetools.commands.section import WORKERS, Section

SECTION = Section(
    "It needs a profile or a trace with OpenMP tasks.",
    options=("threads", "target", "creation_cost", *WORKERS),
)
