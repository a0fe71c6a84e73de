from copy import copy
from typing import Unpack

from cubetools.errors import InputError
from cubetools.formats.cube.profile import read_profile
from cubetools.formats.experiment import StrPath, find_experiment
from cubetools.narrowing import Narrow, Narrowing
from cubetools.profile.profile import Profile
from cubetools.runtime.workers import Workers


def load(
    run: StrPath | Profile,
    *,
    iterations: bool = False,
    jobs: int | None = None,
    **narrow: Unpack[Narrow],
) -> Profile:
    """Opens a `scorep-*` folder or a `.cubex` file. Values are read when they are asked for.

    `iterations` lists clustered iterations one by one. `jobs` bounds the cores that read values.
    """
    asked = Narrowing.of(**narrow)
    if asked.needs_trace:
        trace = find_experiment(run.path if isinstance(run, Profile) else run).trace
        raise InputError(f"Only phases, tasks and cutoff take a window of {trace}.")
    profile = run if isinstance(run, Profile) else read_profile(find_experiment(run).profile)
    if jobs is not None and jobs != profile.jobs:
        # Unlike `replace`, a copy keeps the sums that have been read.
        profile = copy(profile)
        object.__setattr__(profile, "jobs", Workers(jobs).cores)
    if iterations and profile.attributes.get("CLUSTERING") != "LISTED":
        from cubetools.profile.iterations import list_iterations

        profile = list_iterations(profile)
    if asked.root is not None:
        from cubetools.profile.subtrees import only_calls

        profile = only_calls(profile, asked.root)
    return profile
