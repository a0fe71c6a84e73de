from cubetools.commands.section import Section

SECTION = Section("It needs a profile or a trace.", options=("jobs",), on_each="profile")
