from cubetools.commands.section import WORKERS, Section

SECTION = Section(
    "It needs a trace: measure with SCOREP_ENABLE_TRACING=true.", options=WORKERS, on_each="trace"
)
