"""Says why a measurement cannot be read. Damage is only one of the causes."""

import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cubetools.errors import InputError

_LOG_BYTES = 1 << 16
_TAR_ENDINGS = (".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst")
_UNPACKERS = {".zip": "unzip", ".7z": "7z x", ".bz2": "bunzip2", ".xz": "unxz", ".zst": "unzstd"}
_STAND_INS = {
    b"version https://git-lfs.": "is a Git LFS pointer. Fetch the file with `git lfs pull`",
    b"/annex/objects/": "is a git-annex pointer. Fetch the file with `git annex get`",
    b"<!doctype html": "is a web page. Download the raw file instead",
    b"<html": "is a web page. Download the raw file instead",
}


def damaged(path: Path | str, cause: str) -> InputError:
    return InputError(f"{path} is damaged: {cause}. Copy it again, or measure again.")


def incomplete(path: Path | str, cause: str = "it is cut short") -> InputError:
    return InputError(
        f"{path} is incomplete: {cause}. If it is still being written or copied, wait. "
        "If not, check the disk quota, then copy it again or repeat the run."
    )


def stand_in(path: Path | str) -> InputError | None:
    """The error for a file that a clone or a download left in place of the real one."""
    with suppress(OSError), Path(path).open("rb") as file:
        start = file.read(64).lstrip().lower()
        for mark, what in _STAND_INS.items():
            if start.startswith(mark):
                return InputError(f"{path} {what}.")
    return None


def packed(paths: Iterable[Path]) -> InputError | None:
    """The error for the first that is named like an archive or a compressed file."""
    for path in paths:
        name = Path(path.name.lower())
        is_compressed_tar = name.stem.endswith(".tar") and name.suffix in (".gz", *_UNPACKERS)
        if name.suffix in _TAR_ENDINGS or is_compressed_tar:
            return unpack_first(path, "tar -xf")
        if name.suffix in _UNPACKERS:
            return unpack_first(path, _UNPACKERS[name.suffix])
        if name.suffix == ".gz" and name.stem.endswith((".csv", ".tsv", ".txt")):
            return unpack_first(path, "gunzip")
        if name.suffixes[-2:] == [".otf2", ".gz"]:
            return unpack_first(path.parent, "gunzip -r")
    return None


def unpack_first(path: Path, command: str) -> InputError:
    return InputError(f"{path} is packed. Unpack it first: {command} {shlex.quote(str(path))}")


def no_result(folder: Path) -> InputError:
    return InputError(f"{folder} has no profile and no trace: {_cause(folder)}.")


def _cause(folder: Path) -> str:
    """Why a run left nothing, as far as its folder shows."""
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
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - _LOG_BYTES, 0))
                return file.read().decode(errors="replace")
    return ""
