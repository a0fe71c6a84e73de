"""`tasks` and `cutoff` on a large trace, and on an ordinary profile."""

from functools import partial
from pathlib import Path

from benchmarks.case import Case, Scratch, cubetools, python
from benchmarks.peers import otf2_print

_PROFILE = Path(__file__).parents[2] / "fixtures" / "tasks" / "scorep-queens-2t"
_TASKS = 10_000_000
_MB_A_TASK = 60e-6


def trace(scratch: Scratch) -> Case:
    from benchmarks.task_inputs import write_tasks

    tasks = scratch.scaled(_TASKS)
    anchor = scratch.made("task-trace", partial(write_tasks, tasks=tasks)) / "traces.otf2"
    return Case(
        f"a trace of {tasks:,} tasks on 2 threads",
        [cubetools("cutoff", anchor), cubetools("tasks", anchor)],
        [otf2_print(anchor)],
        # At a smaller scale, the interpreter's own memory outweighs the tasks'.
        most_mb=_MB_A_TASK * max(tasks, _TASKS),
    )


def profile(_: Scratch) -> Case:
    return Case(
        "an ordinary profile",
        [cubetools("cutoff", _PROFILE), cubetools("tasks", _PROFILE)],
        [python("import NumPy, pandas, networkx", "import numpy, pandas, networkx", target=1)],
    )


CASES = {"tasks-trace": trace, "tasks-profile": profile}
