"""Runs passes over a graph at once. They share its memory, so they stay on this machine."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cubetools.runtime.workers import Workers


def side_by_side(workers: Workers, *passes: Callable[[], Any]) -> list[Any]:
    with ThreadPoolExecutor(min(workers.cores, len(passes))) as pool:
        return [running.result() for running in [pool.submit(each) for each in passes]]
