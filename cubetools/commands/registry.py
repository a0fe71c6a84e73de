"""Every command. Its package has `api.py` with the function, and `command.py` with the options."""

COMMANDS = {
    "contention": "cubetools.analysis.contention",
    "cutoff": "cubetools.analysis.tasks.cutoff",
    "diff": "cubetools.analysis.diff",
    "export": "cubetools.analysis.export",
    "filter": "cubetools.analysis.filter",
    "header": "cubetools.analysis.tasks.header",
    "phases": "cubetools.analysis.phases",
    "report": "cubetools.analysis.report",
    "scaling": "cubetools.analysis.scaling",
    "tas": "cubetools.analysis.tas",
    "tasks": "cubetools.analysis.tasks",
    "tree": "cubetools.analysis.tree",
}
FUNCTIONS = {name: f"{package}.api" for name, package in COMMANDS.items()} | {
    "load": "cubetools.analysis.inputs.profiles",
    "load_trace": "cubetools.analysis.inputs.traces",
}
