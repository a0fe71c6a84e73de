"""Reduces the many profiles of a study, side by side."""

from collections.abc import Sequence
from pathlib import Path

from cubetools.api.load import load
from cubetools.model.run_load import RunLoad, run_load
from cubetools.workers import Workers


def fold_run(path: Path) -> RunLoad:
    return run_load(load(path))


def load_runs(paths: Sequence[Path], workers: Workers) -> dict[Path, RunLoad]:
    distinct = list(dict.fromkeys(paths))
    loads = workers.map(fold_run, distinct, "Reading profiles", python_bound=True)
    return dict(zip(distinct, loads, strict=True))
