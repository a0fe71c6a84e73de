"""Reduces the many profiles of a study, side by side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from cubetools.analysis.inputs.profiles import load, reads_trace
from cubetools.analysis.runs.run_load import RunLoad, run_load
from cubetools.formats.experiment import find_experiment
from cubetools.narrowing import Narrow
from cubetools.workers import Workers
from cubetools.workers.shared_file import SharedFile


def fold_run(path: Path, jobs: int = 1, **narrow: Unpack[Narrow]) -> RunLoad:
    return run_load(load(path, jobs=jobs, **narrow))


def load_runs(
    paths: Sequence[Path], workers: Workers, **narrow: Unpack[Narrow]
) -> dict[Path, RunLoad]:
    # Traces take turns, since each keeps all workers busy.
    traced = {
        path: run_load(load(path, jobs=workers.jobs, scheduler=workers.cluster, **narrow))
        for path in dict.fromkeys(paths)
        if reads_trace(path, narrow)
    }
    distinct = [path for path in dict.fromkeys(paths) if path not in traced]
    if workers.cluster:
        files = [find_experiment(path).profile for path in distinct]
        parts = [(file, SharedFile.of(file)) for file in files]
        loads = workers.map(
            partial(_fold_elsewhere, narrow), parts, "Reading profiles", python_bound=True
        )
    else:
        fold = partial(
            fold_run, jobs=workers.cores if workers.takes_turns(len(distinct)) else 1, **narrow
        )
        loads = workers.map(fold, distinct, "Reading profiles", python_bound=True)
    return traced | dict(zip(distinct, loads, strict=True))


def _fold_elsewhere(narrow: Narrow, part: tuple[Path, SharedFile]) -> RunLoad:
    """A worker needs the absolute path, but the result names the run as the user did."""
    named, file = part
    file.check()
    run = fold_run(file.path, **narrow)
    warnings = tuple(each.replace(str(file.path), str(named)) for each in run.warnings)
    return replace(run, path=named, warnings=warnings)
