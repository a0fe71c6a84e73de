"""What runs on a Dask worker."""

from __future__ import annotations

import pickle
import time
import traceback
import zlib
from dataclasses import dataclass
from pkgutil import resolve_name

from distributed import Reschedule, get_worker

from cubetools.errors import CubetoolsError
from cubetools.workers.progress import Abandoned, listening
from cubetools.workers.shared_file import SharedFile, out_of_reach, this_worker

VERSION = "cubetools:__version__"
PROGRESS_TOPIC = "cubetools-progress"
_SECONDS_BETWEEN_REPORTS = 1.0


def check_version(who: str, theirs: object, ours: str) -> None:
    if theirs != ours:
        has = f"has cubetools {theirs}" if isinstance(theirs, str) else "cannot import cubetools"
        raise CubetoolsError(
            f"{who} {has}, and this is cubetools {ours}. "
            "Start the cluster from the same Python environment as this command."
        )


def refusal(file: SharedFile) -> CubetoolsError | None:
    try:
        file.check()
    except CubetoolsError as error:
        return error
    return None


@dataclass(frozen=True)
class Job:
    """Folds a batch of parts. All that it carries is opaque, so the scheduler stays small."""

    version: str
    files: tuple[SharedFile, ...]
    function: bytes

    def __call__(self, batch: bytes) -> bytes:
        """The folds, or the error that the user is to see."""
        outcome: object
        try:
            # A worker may have joined since the client checked them all.
            check_version(this_worker(), resolve_name(VERSION), self.version)
            for file in self.files:
                file.check()
            function = pickle.loads(zlib.decompress(self.function))
            with listening(_Reporter()):
                outcome = [function(part) for part in pickle.loads(batch)]
        except Abandoned:
            # Should Dask want the task again before it has ended, it must start afresh.
            raise Reschedule from None
        except FileNotFoundError as error:
            outcome = out_of_reach(error.filename, error.strerror)
        except Exception as error:
            # Left to Dask, an error with a very deep traceback can leave the client waiting.
            error.add_note(f"{this_worker()} says:\n{traceback.format_exc()}")
            outcome = error
        return pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL)


class _Reporter:
    """Tells the client how far a task is, and ends it when the client has given it up."""

    def __init__(self) -> None:
        self._worker = get_worker()
        self._key = self._worker.get_current_task()
        self._read, self._reported = 0, time.monotonic()

    def __call__(self, size: int) -> None:
        task = self._worker.state.tasks.get(self._key)
        if task is None or task.state == "cancelled":
            raise Abandoned
        self._read += size
        if time.monotonic() > self._reported + _SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            self._worker.log_event(PROGRESS_TOPIC, [self._key, self._read])
