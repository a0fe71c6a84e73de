"""A run's transfer efficiency, which only a replay of its trace can give."""

from dataclasses import replace

from cubetools.analysis.runs.run_load import RunLoad
from cubetools.errors import InputError
from cubetools.formats.experiment import is_named_like_trace
from cubetools.workers import Workers

_LARGEST_BYTES = 2_000_000_000
_LARGEST_BESIDE_A_PROFILE = 50_000_000
"""A trace that was not asked for must not make a study of profiles slow."""


def with_transfer(load: RunLoad, anywhere: Workers) -> RunLoad:
    is_traced = is_named_like_trace(load.path)
    path = load.path if is_traced else load.path.with_name("traces.otf2")
    is_beside = load.path.name == "profile.cubex" and path.exists()
    is_wanted = load.ranks > 1 and not load.narrowing.root and load.transfer_efficiency is None
    if not is_wanted or not (is_traced or is_beside):
        return load
    from cubetools.formats.traces import open_for
    from cubetools.trace.waits.analysis import find_dependences
    from cubetools.trace.window import narrow_trace

    try:
        trace, workers = open_for(anywhere, path)
        if trace.size > (_LARGEST_BYTES if is_traced else _LARGEST_BESIDE_A_PROFILE):
            return load
        window = narrow_trace(trace, load.narrowing, workers) if load.narrowing else trace
        return replace(
            load, transfer_efficiency=find_dependences(window, workers).transfer_efficiency
        )
    except InputError as error:
        return replace(load, warnings=(*load.warnings, f"No transfer efficiency: {error}"))
