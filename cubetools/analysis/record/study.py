"""The runs to make: their folders and their variables."""

import os
import resource
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path

from cubetools.analysis.filter.cost import CHUNK_BYTES, MOST_BUFFER_BYTES
from cubetools.errors import OutputError
from cubetools.file_names import user_path
from cubetools.formats.experiment import StrPath

# Score-P searches for a free page, so small ones slow a profile of millions of tasks several times.
# Large ones can crash a trace.
_PROFILE_PAGE, _TRACE_PAGE = "256k", "8k"


@dataclass(frozen=True)
class Run:
    folder: Path
    threads: int | None
    is_traced: bool = False
    filter_file: Path | None = None
    memory_bytes: int | None = None

    @property
    def variables(self) -> dict[str, str]:
        """Paths are absolute, since a launcher or a script may change directory."""
        variables = {
            "SCOREP_EXPERIMENT_DIRECTORY": str(self.folder.absolute()),
            "SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY": "false",
            "SCOREP_ENABLE_PROFILING": str(not self.is_traced).lower(),
            "SCOREP_ENABLE_TRACING": str(self.is_traced).lower(),
            "SCOREP_PROFILING_FORMAT": "cube4",
        }
        if self.is_traced or "SCOREP_TOTAL_MEMORY" not in os.environ:
            megabytes = (self.memory_bytes or ample_memory()) // CHUNK_BYTES
            variables["SCOREP_TOTAL_MEMORY"] = f"{megabytes}M"
            variables["SCOREP_PAGE_SIZE"] = _TRACE_PAGE if self.is_traced else _PROFILE_PAGE
        if filter_file := self.filter_file or os.environ.get("SCOREP_FILTERING_FILE"):
            variables["SCOREP_FILTERING_FILE"] = str(Path(filter_file).absolute())
        if self.threads:
            variables["OMP_NUM_THREADS"] = str(self.threads)
        return variables


def ample_memory() -> int:
    """The default overflows at 350,000 tasks. Memory that Score-P does not touch costs nothing."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(MOST_BUFFER_BYTES, *(each // 4 for each in (installed, *limits) if each > 0))


@dataclass(frozen=True)
class Study:
    command: Sequence[str]
    folder: Path
    threads: Sequence[int | None]
    """The most come first: that run is the quickest, and shows the most waiting."""
    repeats: int
    max_size: float

    @property
    def profiles(self) -> list[Run]:
        """The thread counts take turns, so that a change in the machine's load hits them alike."""
        return [
            Run(self._place("profile", threads, repeat * (self.repeats > 1)), threads)
            for repeat, threads in product(range(1, self.repeats + 1), self.threads)
        ]

    @property
    def trace(self) -> Run:
        return Run(self._place("trace", self.threads[0]), self.threads[0], is_traced=True)

    @property
    def unfiltered(self) -> Path:
        """One level down, so that a report on the whole folder leaves it out."""
        return self.folder / "superseded" / "unfiltered"

    @property
    def profile_filter(self) -> Path:
        return self.folder / "profile.filter"

    @property
    def trace_filter(self) -> Path:
        return self.folder / "trace.filter"

    def _place(self, kind: str, threads: int | None, repeat: int = 0) -> Path:
        return self.folder / (kind + f"-{threads}t" * bool(threads) + f"-r{repeat}" * bool(repeat))


def free_folder(given: StrPath | None, program: str) -> Path:
    if given is None:
        names = (f"record-{program}" + f"-{number}" * (number > 1) for number in count(1))
        return Path(next(name for name in names if not os.path.lexists(name)))
    folder = user_path(given)
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise OutputError(f"{folder} exists, and nothing is overwritten. Name a new folder.")
    return folder
