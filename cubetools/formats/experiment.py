"""Finds the profile and the trace that a path stands for."""

import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from cubetools.errors import InputError, cannot_read
from cubetools.file_names import user_path
from cubetools.formats.faults import no_result, packed, stand_in

StrPath = str | PathLike[str]

_PROFILE_ENDINGS = (".cubex", ".cubex.gz")
_TRACE_ENDINGS = (".otf2", ".prv", ".prv.gz")
_ENDINGS = _PROFILE_ENDINGS + _TRACE_ENDINGS
# Score-P's own profile is the measurement; Scalasca derives the others from it or from a trace.
_ANALYSIS_NAMES = [stem + end for stem in ("trace", "scout") for end in _PROFILE_ENDINGS]
_PROFILE_NAMES = [stem + end for stem in ("profile", "summary") for end in _PROFILE_ENDINGS]
_PROFILE_NAMES += _ANALYSIS_NAMES
_START_OF_RUN_FILES = ("scorep.cfg", "MANIFEST.md")
# What Score-P and Scalasca leave beside their results.
_NOTE_OF_RUN = re.compile(
    r"MANIFEST\.md|scorep\.(cfg|filter|log|score)|scout\.(log|err)|trace\.stat|.+\.\d+\.core"
)
_OTF2_LOCAL_FILE = re.compile(r"\d+\.(evt|def|snap)")
_OTF2_GLOBAL_FILE = re.compile(r"(.+?)(\.def|\.marker|\.\d+\.thumb)")


class NoMeasurementError(InputError):
    """A folder has no sign of a run."""


@dataclass(frozen=True)
class Experiment:
    """The candidates that one run's folder holds, or the one file that was named."""

    path: Path
    profiles: tuple[Path, ...] = ()
    traces: tuple[Path, ...] = ()

    @property
    def measurement(self) -> Path:
        """What a profile is made from. Where a folder has both, the profile is quicker to read."""
        return self.profile if self.profiles else self.trace

    @property
    def profile(self) -> Path:
        """Where a trace was named, it is the profile of the same run."""
        profiles = self.profiles or self.whole_run().profiles
        if not profiles:
            raise _packed_in(self.path, _PROFILE_ENDINGS) or InputError(
                f"{self.path} has a trace but no profile. Measure with Score-P and "
                "SCOREP_ENABLE_PROFILING=true."
            )
        by_name = {path.name: path for path in profiles}
        usual = [by_name[name] for name in _PROFILE_NAMES if name in by_name]
        return usual[0] if usual else self._only(profiles, "profiles")

    @property
    def trace(self) -> Path:
        """Where a profile was named, it is the trace of the same run."""
        if traces := self.traces or self.whole_run().traces:
            return self._only(traces, "traces")
        if not self.path.is_dir() and not is_named_like_measurement(self.path):
            raise stand_in(self.path) or InputError(
                f"{self.path} is not a trace. Give a scorep-* folder, "
                "or an .otf2, .prv or .prv.gz file."
            )
        raise _packed_in(self.path, _TRACE_ENDINGS) or InputError(
            f"{self.path} has a profile but no trace. Measure with SCOREP_ENABLE_TRACING=true."
        )

    @property
    def trace_analysis(self) -> Path | None:
        """The profile that may hold Scalasca's wait states: the one named, or one beside it."""
        is_usual = self.path.is_dir() or self.path.name.startswith(("profile.", "summary."))
        if self.profiles and not is_usual:
            return self.profile
        found = (each for each in self.whole_run().profiles if each.name in _ANALYSIS_NAMES)
        return max(found, default=None)

    @property
    def is_one_run(self) -> bool:
        """Whether a folder is a run's own, rather than one of runs."""
        return len(self.traces) == 1 or any(each.name in _PROFILE_NAMES for each in self.profiles)

    def whole_run(self) -> "Experiment":
        """With the named file's neighbours, if their names show that one run wrote them all."""
        if self.path.is_dir() or not self.path.name.endswith((*_PROFILE_ENDINGS, ".otf2")):
            return self
        folder = _in_folder(self.path.parent)
        traces = tuple(each for each in folder.traces if each.name == "traces.otf2")
        # SCOREP_PROFILING_BASE_NAME renames the one profile of a run.
        is_renamed = len(folder.profiles) == 1 and has_started(folder.path)
        profiles = tuple(
            each for each in folder.profiles if each.name in _PROFILE_NAMES or is_renamed
        )
        return Experiment(self.path, profiles, traces) if self.path in profiles + traces else self

    def _only(self, candidates: tuple[Path, ...], what: str) -> Path:
        if len(candidates) > 1:
            raise InputError(f"{self.path} holds several {what}. Name one: {_some(candidates)}.")
        return candidates[0]


def find_experiment(path: StrPath) -> Experiment:
    """The one run at a path. A file that is not named like a trace counts as a profile."""
    found = find_experiments(path)
    if len(found) > 1:
        names = _some([experiment.path for experiment in found])
        raise InputError(f"{path} holds {len(found)} runs. Name one: {names}.")
    return found[0]


def find_experiments(path: StrPath) -> list[Experiment]:
    """The run at a path or, for a folder of runs, each run in it. There is at least one."""
    place = user_path(path)
    try:
        mode = place.stat().st_mode
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{place} does not exist.") from error
    except OSError as error:
        raise cannot_read(place, error) from error
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise InputError(f"{place} is not a regular file. Give a run's folder or its file.")
    if whole := whole_of(place):
        return find_experiments(whole)
    if stat.S_ISREG(mode):
        if refusal := packed([place]):
            raise refusal
        if is_named_like_trace(place):
            return [Experiment(place, traces=(place,))]
        return [Experiment(place, profiles=(place,))]

    own = _in_folder(place)
    if own.is_one_run:
        return [own]
    if not (own.profiles or own.traces) and has_started(place):
        raise _packed_in(place, _ENDINGS) or no_result(place)
    found = [Experiment(profile, profiles=(profile,)) for profile in own.profiles]
    found += [Experiment(trace, traces=(trace,)) for trace in own.traces]
    found += [inner for inner in _subfolders(place) if inner.profiles or inner.traces]
    if found:
        return found
    if crashed := crashed_runs(place):
        raise no_result(crashed[0])
    advice = packed(_visible(place)) or (
        "Give a scorep-* folder, a .cubex profile, or an .otf2 or .prv trace."
    )
    raise NoMeasurementError(f"{place} holds no measurement. {advice}")


def crashed_runs(path: StrPath) -> list[Path]:
    """The runs in a folder of runs that left no result, and that `find_experiments` skips."""
    inner = _subfolders(user_path(path))
    return [run.path for run in inner if not (run.profiles or run.traces) and has_started(run.path)]


def is_named_like_measurement(path: Path) -> bool:
    return path.name.lower().endswith(_ENDINGS)


def is_named_like_trace(path: Path) -> bool:
    return path.name.lower().endswith(_TRACE_ENDINGS)


def has_started(folder: Path) -> bool:
    return any((folder / name).exists() for name in _START_OF_RUN_FILES)


def whole_of(part: Path) -> Path | None:
    """For a file or folder that is no use alone, the run or the trace that it belongs to."""
    if part.is_dir():
        anchor = Path(f"{part}.otf2" if part.name not in ("", "..") else f"{part.resolve()}.otf2")
        return _run_of(anchor) if anchor.is_file() and not _in_folder(part).is_one_run else None
    if _OTF2_LOCAL_FILE.fullmatch(part.name) and (whole := whole_of(part.parent)):
        return whole
    if found := _OTF2_GLOBAL_FILE.fullmatch(part.name):
        traces = [part.with_name(f"{found[1]}.otf2")]
    elif part.suffix in (".pcf", ".row"):
        traces = [part.with_suffix(".prv"), part.with_suffix(".prv.gz")]
    else:
        is_note = _NOTE_OF_RUN.fullmatch(part.name)
        is_in_run = is_note and (has_started(part.parent) or _in_folder(part.parent).is_one_run)
        return part.parent if is_in_run else None
    return next((_run_of(trace) for trace in traces if trace.is_file()), None)


def _run_of(trace: Path) -> Path:
    """Its folder, unless that holds other traces too."""
    return trace.parent if _in_folder(trace.parent).traces == (trace,) else trace


def _packed_in(folder: Path, endings: tuple[str, ...]) -> InputError | None:
    return packed(each for each in _visible(folder) if each.stem.lower().endswith(endings))


def _visible(folder: Path) -> list[Path]:
    """Nothing, for a file."""
    try:
        paths = folder.iterdir() if folder.is_dir() else ()
        return sorted(path for path in paths if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error


def _subfolders(folder: Path) -> list[Experiment]:
    return [_in_folder(each) for each in _visible(folder) if each.is_dir()]


def _in_folder(folder: Path) -> Experiment:
    listed = _visible(folder)
    # `gzip -k` leaves a second copy.
    copies = {f"{path.name}.gz" for path in listed}
    paths = [path for path in listed if path.name not in copies]
    return Experiment(
        folder,
        profiles=tuple(path for path in paths if path.name.lower().endswith(_PROFILE_ENDINGS)),
        traces=tuple(path for path in paths if path.name.lower().endswith(_TRACE_ENDINGS)),
    )


def _some(paths: Sequence[Path], most: int = 3) -> str:
    return ", ".join(path.name for path in paths[:most]) + (", ..." if len(paths) > most else "")
