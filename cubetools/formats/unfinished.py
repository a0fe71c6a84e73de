"""Says why a run left no profile and no trace, as far as its folder shows."""

from pathlib import Path

from cubetools.errors import InputError

_LOG_BYTES = 1 << 16


def no_result(folder: Path) -> InputError:
    return InputError(f"{folder} has no profile and no trace: {_cause(folder)}.")


def _cause(folder: Path) -> str:
    lines = _end_of(folder / "scorep.cfg").replace("'", "").splitlines()
    profiles = "SCOREP_ENABLE_PROFILING=false" not in lines
    if not profiles and "SCOREP_ENABLE_TRACING=false" in lines:
        return "both were switched off. Measure with SCOREP_ENABLE_PROFILING=true"
    for format in ("tau_snapshot", "none"):
        if profiles and f"SCOREP_PROFILING_FORMAT={format}" in lines:
            return f"its format was {format}. Measure with SCOREP_PROFILING_FORMAT=cube4"
    # Scalasca keeps the run's output.
    if "Please increase SCOREP_TOTAL_MEMORY" in _end_of(folder / "scorep.log"):
        return "scorep.log says that Score-P ran out of memory. Raise SCOREP_TOTAL_MEMORY"
    return (
        "the run has not ended, was killed or crashed. Its error output says which. With tasks, "
        "Score-P aborts on a `taskgroup` unless it measures with OMPT"
    )


def _end_of(path: Path) -> str:
    if not path.is_file():
        return ""
    try:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - _LOG_BYTES, 0))
            return file.read().decode(errors="replace")
    except OSError:
        return ""
