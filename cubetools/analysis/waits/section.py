from cubetools.commands.section import WORKERS, Section

SECTION = Section(
    "It needs a trace, or Scalasca's analysis of one.", options=WORKERS, on_each="trace"
)
