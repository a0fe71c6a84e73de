"""Repeats of one run, given as a list or as a folder."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.inputs.profiles import Measurement
from cubetools.errors import InputError
from cubetools.formats.experiment import crashed_runs, find_experiments
from cubetools.model.trace import Trace
from cubetools.profile.profile import Profile

Runs: TypeAlias = Measurement | Iterable[Measurement]


def runs_of(side: Runs, warnings: list[str]) -> list[Measurement]:
    found: dict[object, Measurement] = {}
    given: list[Measurement] = flattened([side])
    for run in given:
        if isinstance(run, Profile | Trace):
            # Several windows of one trace are repeats.
            path = run.path.resolve()
            found[(path, run.narrowing) if run.narrowing else path] = run
            continue
        found |= {each.measurement.resolve(): each.measurement for each in find_experiments(run)}
        warnings += [f"{each} has no profile, and is left out." for each in crashed_runs(run)]
    if not found:
        raise InputError("Give at least one run on each side.")
    return list(found.values())


def check_repeats(side: Sequence[Profile]) -> None:
    for run in side:
        if run.subject != side[0].subject:
            raise InputError(
                f"{side[0].path} ({side[0].subject}) and {run.path} ({run.subject}) are not "
                "repeats of one run. Name one run, or see `cubetools scaling` for a study."
            )
