from cubetools.commands.section import Section

SECTION = Section(
    "It needs a profile: measure with SCOREP_ENABLE_PROFILING=true.",
    options=("jobs",),
    on_each="profile",
)
