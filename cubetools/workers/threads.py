"""Folds on this machine's threads, which suits compiled loops."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

from cubetools.workers.progress import REDRAW_SECONDS, Abandoned, Meter, listening

Part = TypeVar("Part")
Fold = TypeVar("Fold")

_SECONDS_TO_STOP = 1.0


def fold(
    function: Callable[[Part], Fold], parts: Iterable[Part], count: int, meter: Meter
) -> Generator[Fold, None, None]:
    abandoned = threading.Event()

    def advance(number: int, size: int) -> None:
        if abandoned.is_set():
            raise Abandoned
        meter.read[number] += size

    def fold_one(number: int, part: Part) -> Fold:
        with listening(partial(advance, number)):
            folded = function(part)
        meter.finish(number)
        return folded

    calls = (partial(fold_one, number, part) for number, part in enumerate(parts))
    return in_order(calls, count, meter.show, abandoned.set)


def in_order(
    calls: Iterable[Callable[[], Fold]],
    count: int,
    while_waiting: Callable[[], None],
    stop: Callable[[], None],
) -> Generator[Fold, None, None]:
    """Makes `count` calls at once, and runs only a little ahead of whoever takes the results."""
    pool = ThreadPoolExecutor(count)
    running: deque[Future[Fold]] = deque()

    def oldest() -> Fold:
        while not wait([running[0]], REDRAW_SECONDS).done:
            while_waiting()
        return running.popleft().result()

    try:
        for call in calls:
            running.append(pool.submit(call))
            if len(running) > 2 * count:
                yield oldest()
        while running:
            yield oldest()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop()
        # The caller may be about to remove a folder that these write to.
        wait([each for each in running if not each.cancelled()], _SECONDS_TO_STOP)
