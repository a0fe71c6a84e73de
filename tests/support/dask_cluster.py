"""A real `dask scheduler` and `dask worker` processes, on loopback only."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(is_done, seconds=120):
    deadline = time.monotonic() + seconds
    while not is_done():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class DaskCluster:
    def __init__(self, folder):
        self.folder, self.file, self._processes = folder, folder / "scheduler.json", []

    def __enter__(self):
        distributed = pytest.importorskip("distributed")
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", self.file)
        try:
            wait_until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
            self.address = json.loads(self.file.read_text())["address"]
            self.client = distributed.Client(self.address, set_as_default=False)
        except BaseException:
            self._stop(self._processes)
            raise
        return self

    def __exit__(self, *_):
        try:
            self.client.close()
        finally:
            self._stop(self._processes)

    def add_workers(self, count, preload="pass"):
        """`preload` is code that each runs first."""
        before = len(self.client.nthreads())
        script = self.folder / f"preload{len(self._processes)}.py"
        script.write_text(f"def dask_setup(worker): exec({preload!r}, {{}})")
        options = ["--nthreads", "1", "--no-nanny", "--preload", script]
        options += ["--local-directory", self.folder]
        workers = [self._start("worker", self.address, *options) for _ in range(count)]
        wait_until(lambda: len(self.client.nthreads()) == before + count)
        return workers

    @contextmanager
    def extra_worker(self, preload):
        before = len(self.client.nthreads())
        workers = self.add_workers(1, preload)
        try:
            yield workers[0]
        finally:
            self._stop(workers)
            wait_until(lambda: len(self.client.nthreads()) == before)

    def _start(self, role, *words):
        command = [sys.executable, "-m", "dask", role, *LOOPBACK, *map(str, words)]
        with (self.folder / f"{role}{len(self._processes)}.log").open("w") as log:
            self._processes.append(
                subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
            )
        return self._processes[-1]

    def _stop(self, processes):
        for process in processes:
            process.kill()
            process.wait()
