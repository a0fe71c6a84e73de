from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from cubetools.analysis.record.measuring import Measuring, say
from cubetools.analysis.record.program import find_program
from cubetools.analysis.record.script import Script
from cubetools.analysis.record.study import Study, free_folder
from cubetools.analysis.report.api import page_path, report
from cubetools.analysis.report.result import Report
from cubetools.errors import InputError
from cubetools.formats.experiment import StrPath
from cubetools.quantities import as_bytes
from cubetools.runtime.launch import Launcher


def record(
    command: str | Sequence[StrPath],
    *,
    folder: StrPath | None = None,
    output: StrPath | None = None,
    threads: int | Iterable[int] = (),
    repeats: int = 1,
    max_size: float | str = "1GB",
    dry_run: bool = False,
    stdout: int | None = None,
) -> Report | Script:
    """Measures a program that was built with Score-P, and gives the `report` on it.

    `command` is a list of words, or a line that is split into them; no shell runs it. It is
    profiled `repeats` times for each count of `threads`, with a filter if it needs one, and traced
    if that tells more and takes at most `max_size` bytes. The runs go to the new `folder`, the page
    to `output`, and the program's output to the file descriptor `stdout`. A `dry_run` runs nothing,
    and its result's `text` is a shell script.
    """
    words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
    counts = sorted({threads} if isinstance(threads, int) else set(threads), reverse=True)
    if min([*counts, repeats]) < 1 or not as_bytes(max_size) >= 0:
        raise InputError("Threads and repeats must be at least 1, and the size at least 0.")
    page = page_path(output)
    program = find_program(words, may_be_elsewhere=dry_run)
    place = free_folder(folder, program.name)
    study = Study(words, place, counts or [None], repeats, as_bytes(max_size))
    if dry_run:
        return Script(study=study, page=page)

    place.mkdir(parents=True, exist_ok=folder is not None)
    with Launcher(stdout) as launcher:
        measuring = Measuring(study, program, launcher)
        try:
            if page and not page.parent.is_dir():
                raise InputError(f"Cannot write {page}: there is no folder {page.parent}.")
            measuring.carry_out()
        except InputError as error:
            raise InputError(f"{error} {measuring.what_is_kept}".strip()) from error
        except KeyboardInterrupt:
            say(f"Stopped. {measuring.what_is_kept}")
            raise
        finally:
            with suppress(OSError):
                place.rmdir()  # Only if it is empty.
    say(measuring.what_is_kept)
    result = report(place, output=output)
    return replace(result, warnings=(*dict.fromkeys(measuring.warnings), *result.warnings))
