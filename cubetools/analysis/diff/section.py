from cubetools.commands.section import Section

SECTION = Section(
    "It needs two runs of one program, with the same problem size.", options=("jobs",)
)
