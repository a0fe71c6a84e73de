"""Runs the user's command without a shell, as often as needed, on the same standard input."""

import os
import select
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from cubetools.errors import InputError

_STANDARD_INPUT = 0
_CHUNK_BYTES = 1 << 16
_POLL_S, _GRACE_S = 0.05, 2


def forwarding(command: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    """Unlike MPICH and Slurm, Open MPI gives other nodes only the variables that `-x` names."""
    # It refuses `-x` beside a list of its own.
    has_list = "OMPI_MCA_mca_base_env_list" in os.environ or "mca_base_env_list" in command
    at = next((at for at, word in enumerate(command) if _is_open_mpi(word)), None)
    if at is None or has_list:
        return list(command)
    names = sorted({*variables, *(name for name in os.environ if name.startswith("SCOREP_"))})
    options = [word for name in names for word in ("-x", name)]
    words = list(command[: at + 1]) + options
    for word in command[at + 1 :]:
        # A colon starts another program, with options of its own.
        words += [word, *options] if word == ":" else [word]
    return words


def _is_open_mpi(word: str) -> bool:
    file = Path(shutil.which(word) or word).resolve()
    return file.name in ("orterun", "mpirun") and file.with_name("ompi_info").exists()


class Launcher(ExitStack):
    """Every run reads a redirected file from the same place, and what a pipe gave earlier runs."""

    def __init__(self, stdout: int | None) -> None:
        super().__init__()
        self._stdout = stdout
        mode = os.fstat(_STANDARD_INPUT).st_mode
        self._start = os.lseek(_STANDARD_INPUT, 0, os.SEEK_CUR) if stat.S_ISREG(mode) else None
        is_piped = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
        self._piped = self.enter_context(tempfile.TemporaryFile()) if is_piped else None  # noqa: SIM115

    def run(self, command: Sequence[str], variables: Mapping[str, str]) -> int:
        """The exit status, or minus the signal that ended the command."""
        if self._start is not None:
            os.lseek(_STANDARD_INPUT, self._start, os.SEEK_SET)
        try:
            process = subprocess.Popen(
                forwarding(command, variables),
                env={**os.environ, **variables},
                stdin=subprocess.PIPE if self._piped else None,
                stdout=self._stdout,
            )
        except OSError as error:
            raise InputError(f"Cannot run {command[0]}: {error.strerror}.") from error
        try:
            if self._piped:
                _feed(process, self._piped)
            return process.wait()
        finally:
            _stop(process)


def _feed(process: subprocess.Popen[bytes], earlier: IO[bytes]) -> None:
    """Never waits for the end of the input, which may not come."""
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin as pipe:
        earlier.seek(0)
        shutil.copyfileobj(earlier, pipe)
        while process.poll() is None:
            pipe.flush()
            if select.select([_STANDARD_INPUT], [], [], _POLL_S)[0]:
                if not (chunk := os.read(_STANDARD_INPUT, _CHUNK_BYTES)):
                    return
                earlier.write(chunk)
                pipe.write(chunk)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ctrl-C reaches the command too, and a second signal makes `mpirun` abandon its ranks."""
    for end, patience_s in ((process.terminate, _GRACE_S), (process.kill, 5 * _GRACE_S)):
        try:
            process.wait(patience_s)
        except subprocess.TimeoutExpired:
            end()
    process.wait()
