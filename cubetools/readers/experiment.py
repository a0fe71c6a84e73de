"""Finds the profile and the trace that a path stands for."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from cubetools.errors import InputError
from cubetools.file_names import user_path

StrPath = str | PathLike[str]

# Score-P's own profile is the measurement; Scalasca derives the others from it or from a trace.
_PROFILE_NAMES = ("profile.cubex", "summary.cubex", "trace.cubex", "scout.cubex")
_PROFILE_ENDINGS = (".cubex",)
_TRACE_ENDINGS = (".otf2", ".prv", ".prv.gz")
_START_OF_RUN_FILES = ("scorep.cfg", "MANIFEST.md")


class NoMeasurementError(InputError):
    """A folder has no sign of a run."""


@dataclass(frozen=True)
class Experiment:
    """The candidates that one run's folder holds, or the one file that was named."""

    path: Path
    profiles: tuple[Path, ...] = ()
    traces: tuple[Path, ...] = ()

    @property
    def profile(self) -> Path:
        if not self.profiles:
            raise InputError(
                f"{self.path} has a trace but no profile. Measure with "
                "SCOREP_ENABLE_PROFILING=true, or analyse the trace with `cubetools phases`."
            )
        by_name = {path.name: path for path in self.profiles}
        usual = [by_name[name] for name in _PROFILE_NAMES if name in by_name]
        return usual[0] if usual else self._only(self.profiles, "profiles")

    @property
    def trace(self) -> Path:
        if not self.traces:
            raise InputError(
                f"{self.path} has a profile but no trace. Measure with SCOREP_ENABLE_TRACING=true."
            )
        return self._only(self.traces, "traces")

    def _only(self, candidates: tuple[Path, ...], what: str) -> Path:
        if len(candidates) > 1:
            raise InputError(f"{self.path} holds several {what}. Name one: {_some(candidates)}.")
        return candidates[0]


def find_experiment(path: StrPath) -> Experiment:
    """The one run at a path. A file that is not named like a trace counts as a profile."""
    found = find_experiments(path)
    if len(found) > 1:
        names = _some(tuple(experiment.path for experiment in found))
        raise InputError(f"{path} holds {len(found)} runs. Name one: {names}.")
    return found[0]


def find_experiments(path: StrPath) -> list[Experiment]:
    """The run at a path or, for a folder of runs, each run in it. There is at least one."""
    place = user_path(path)
    if not place.exists():
        raise InputError(f"{place} does not exist.")
    if not place.is_dir():
        if not place.is_file():
            raise InputError(f"{place} is not a regular file. Give a run's folder or its file.")
        if place.name.lower().endswith(_TRACE_ENDINGS):
            return [Experiment(place, traces=(place,))]
        return [Experiment(place, profiles=(place,))]

    own = _in_folder(place)
    if own.traces or any(profile.name in _PROFILE_NAMES for profile in own.profiles):
        return [own]
    if not own.profiles and has_started(place):
        raise InputError(_crashed(place))
    folders = [folder for folder in _visible(place) if folder.is_dir()]
    found = [Experiment(profile, profiles=(profile,)) for profile in own.profiles]
    found += [inner for inner in map(_in_folder, folders) if inner.profiles or inner.traces]
    if found:
        return found
    if crashed := crashed_runs(place):
        raise InputError(_crashed(crashed[0]))
    raise NoMeasurementError(
        f"{place} holds no measurement. Give a scorep-* folder, a .cubex profile, "
        "or an .otf2 or .prv trace."
    )


def crashed_runs(path: StrPath) -> list[Path]:
    """The runs in a folder of runs that left no result, and that `find_experiments` skips."""
    place = user_path(path)
    inner = (
        [_in_folder(each) for each in _visible(place) if each.is_dir()] if place.is_dir() else []
    )
    return [run.path for run in inner if not (run.profiles or run.traces) and has_started(run.path)]


def is_named_like_measurement(path: Path) -> bool:
    return path.name.lower().endswith(_PROFILE_ENDINGS + _TRACE_ENDINGS)


def has_started(folder: Path) -> bool:
    return any((folder / name).exists() for name in _START_OF_RUN_FILES)


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error


def _in_folder(folder: Path) -> Experiment:
    paths = _visible(folder)
    return Experiment(
        folder,
        profiles=tuple(path for path in paths if path.name.lower().endswith(_PROFILE_ENDINGS)),
        traces=tuple(path for path in paths if path.name.lower().endswith(_TRACE_ENDINGS)),
    )


def _crashed(folder: Path) -> str:
    return (
        f"{folder} has no profile and no trace: the run crashed or has not ended. Measure again "
        "with SCOREP_TOTAL_MEMORY=3900M, and tag depths with `cubetools header`: a parameter "
        "on a task itself crashes Score-P."
    )


def _some(paths: tuple[Path, ...], most: int = 3) -> str:
    return ", ".join(path.name for path in paths[:most]) + (", ..." if len(paths) > most else "")
