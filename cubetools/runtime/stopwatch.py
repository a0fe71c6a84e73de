"""Times a command that the user gave, at several cut-offs."""

import os
import subprocess
import time
from collections.abc import Sequence

from tqdm import tqdm

from cubetools.errors import InputError


def time_command(
    command: str, placeholder: str, cutoffs: Sequence[int], repeats: int, threads: int
) -> dict[int, list[float]]:
    """The cut-offs take turns, so that a change in the machine's load hits them alike."""
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    timings: dict[int, list[float]] = {cutoff: [] for cutoff in cutoffs}
    for cutoff in tqdm([*cutoffs] * repeats, "Timing", delay=2, leave=False, disable=None):
        line = command.replace(placeholder, str(cutoff))
        start = time.perf_counter()
        finished = subprocess.run(
            line,
            shell=True,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
        )
        timings[cutoff].append(time.perf_counter() - start)
        if finished.returncode:
            last_words = "".join(finished.stderr.strip().splitlines()[-1:])[:200]
            raise InputError(
                f"`{line}` failed with status {finished.returncode}, so it cannot be timed. "
                f"{last_words}".strip()
            )
    return timings
