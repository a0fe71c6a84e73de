"""Reduces the many profiles of a study, side by side."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from cubetools.analysis.inputs.profiles import Measurement, load, reads_trace
from cubetools.analysis.runs.run_load import RunLoad
from cubetools.errors import InputError
from cubetools.formats.experiment import find_experiment, is_named_like_trace
from cubetools.narrowing import Narrow
from cubetools.workers import Workers
from cubetools.workers.shared_file import SharedFile

_LARGEST_TRACE_BYTES = 2_000_000_000
_LARGEST_BESIDE_A_PROFILE = 50_000_000
"""A trace that was not asked for must not make a study of profiles slow."""


def load_run(workers: Workers, narrow: Narrow, run: Measurement) -> RunLoad:
    return RunLoad(load(run, jobs=workers.jobs, scheduler=workers.cluster, **narrow))


def load_runs(workers: Workers, narrow: Narrow, paths: Iterable[Path]) -> dict[Path, RunLoad]:
    distinct = dict.fromkeys(paths)
    # Traces take turns, since each keeps all workers busy.
    traced = {
        path: load_run(workers, narrow, path) for path in distinct if reads_trace(path, narrow)
    }
    rest = [path for path in distinct if path not in traced]
    if workers.cluster:
        files = (find_experiment(path).profile for path in rest)
        parts = [(file, SharedFile.of(file)) for file in files]
        fold_part = partial(_load_elsewhere, narrow)
        loads = workers.map(fold_part, parts, "Reading profiles", python_bound=True)
    else:
        fold = partial(load_run, workers if workers.takes_turns(len(rest)) else Workers(1), narrow)
        loads = workers.map(fold, rest, "Reading profiles", python_bound=True)
    return traced | dict(zip(rest, loads, strict=True))


def _load_elsewhere(narrow: Narrow, part: tuple[Path, SharedFile]) -> RunLoad:
    """A worker needs the absolute path, but the result names the run as the user did."""
    named, file = part
    file.check()
    run = load_run(Workers(1), narrow, file.path)
    run.path = named
    run.warnings = [each.replace(str(file.path), str(named)) for each in run.warnings]
    return run


def add_transfer_efficiency(run: RunLoad, anywhere: Workers) -> None:
    """Only a replay of the run's trace can give it."""
    if run.ranks == 1 or run.narrowing.root or run.transfer_efficiency is not None:
        return
    path, most_bytes = run.path, _LARGEST_TRACE_BYTES
    if not is_named_like_trace(path):
        path, most_bytes = path.with_name("traces.otf2"), _LARGEST_BESIDE_A_PROFILE
        if run.path.name != "profile.cubex" or not path.exists():
            return
    from cubetools.formats.traces import open_for
    from cubetools.trace.waits.analysis import find_dependences
    from cubetools.trace.window import narrow_trace

    try:
        trace, workers = open_for(anywhere, path)
        if trace.size <= most_bytes:
            window = narrow_trace(trace, run.narrowing, workers) if run.narrowing else trace
            run.transfer_efficiency = find_dependences(window, workers).transfer_efficiency
    except InputError as error:
        run.warnings.append(f"No transfer efficiency: {error}")
