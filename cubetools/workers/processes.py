"""Folds in forked processes, for functions that hold the interpreter's lock."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from cubetools.errors import CubetoolsError
from cubetools.workers.threads import Fold, Part

if TYPE_CHECKING:
    from multiprocessing.connection import Connection


_PARTS_PER_PROCESS = 8
_WORTH_PROCESSES = 2 * _PARTS_PER_PROCESS
_LARGEST_BATCH = 16


def can_help(cores: int, parts: int) -> bool:
    return cores > 1 and parts >= _WORTH_PROCESSES and _can_fork()


def batched(parts: Sequence[Part], workers: int) -> list[Sequence[Part]]:
    """Short folds travel together, in batches that are still many enough to share out evenly."""
    size = max(1, min(_LARGEST_BATCH, len(parts) // (8 * workers)))
    return [parts[start : start + size] for start in range(0, len(parts), size)]


def fold(
    function: Callable[[Part], Fold], parts: Sequence[Part], cores: int
) -> Generator[Fold, None, None]:
    """Each process has a pipe of its own.

    ProcessPoolExecutor shares one, and waits for ever on a worker that is killed while it sends.
    """
    import multiprocessing

    count = min(cores, len(parts) // _PARTS_PER_PROCESS)
    batches = batched(parts, count)
    # A forked process has every module loaded; a fresh one would spend longer on imports.
    context = multiprocessing.get_context("fork")
    pipes: list[Connection] = []
    with ExitStack() as cleanup:
        for number in range(count):
            pipe, far_end = context.Pipe(duplex=False)
            pipes.append(cleanup.enter_context(pipe))
            work = (function, batches[number::count], far_end, pipes)
            process = context.Process(target=_serve, args=work, daemon=True)
            with far_end, _holding_interrupts():
                process.start()
                cleanup.callback(process.join)
                cleanup.callback(process.kill)
        for number in range(len(batches)):
            yield from _received(pipes[number % count])


def _can_fork() -> bool:
    """A fork copies other threads' locks but not the threads, as in a notebook's kernel."""
    from multiprocessing import current_process

    return (
        sys.platform == "linux" and threading.active_count() == 1 and not current_process().daemon
    )


@contextmanager
def _holding_interrupts() -> Iterator[None]:
    """A process that is forked meanwhile never sees Ctrl-C. Its parent ends it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(
    function: Callable[[Part], Fold],
    batches: Sequence[Sequence[Part]],
    pipe: Connection,
    parents_ends: Sequence[Connection],
) -> None:
    # With these closed, the next send ends this process if its parent is gone.
    for end in parents_ends:
        end.close()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # The parent's handlers clean up after the parent.
    for each in signal.Signals:
        if callable(signal.getsignal(each)):
            signal.signal(each, signal.SIG_DFL)
    try:
        for batch in batches:
            pipe.send([function(part) for part in batch])
    except Exception as error:
        pipe.send(error)


def _received(pipe: Connection) -> list[Any]:
    try:
        folds: list[Any] | Exception = pipe.recv()
    except (EOFError, OSError) as error:
        raise CubetoolsError(
            "A worker was killed, probably for lack of memory. Try fewer --jobs."
        ) from error
    if isinstance(folds, Exception):
        raise folds
    return folds
