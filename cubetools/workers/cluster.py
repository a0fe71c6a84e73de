"""Folds on the workers of a Dask cluster that shares this machine's file system."""

from __future__ import annotations

import json
import os
import pickle
import time
import warnings
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import cloudpickle  # type: ignore[import-untyped]
from distributed import Client, KilledWorker
from distributed.comm.core import CommClosedError

from cubetools.errors import CubetoolsError
from cubetools.file_names import user_path
from cubetools.workers.processes import batched
from cubetools.workers.progress import Meter
from cubetools.workers.remote import PROGRESS_TOPIC, VERSION, Job, check_version, refusal
from cubetools.workers.shared_file import SharedFile
from cubetools.workers.threads import Fold, Part, in_order

if TYPE_CHECKING:
    from cubetools.workers import Scheduler


CONNECT_SECONDS = 4.0
FIRST_WORKER_SECONDS = 3.0
# Long enough for Dask to restart a worker that ran out of memory.
NEXT_WORKER_SECONDS = 30.0
_SECONDS_BETWEEN_LOOKS = 1.0
_FETCHES_AT_ONCE = 2


@contextmanager
def connected(scheduler: Scheduler) -> Iterator[Cluster]:
    if isinstance(scheduler, Cluster):
        yield scheduler
        return
    with ExitStack() as cleanup:
        if isinstance(scheduler, Client):
            client = scheduler
        elif isinstance(scheduler, str | os.PathLike):
            client = own = _connect(_address(os.fspath(scheduler).strip()))
            cleanup.callback(own.leave)
        else:
            raise CubetoolsError(
                f"The scheduler is an address or a Dask Client, not a {type(scheduler).__name__}."
            )
        if client.status != "running" or client.asynchronous:
            raise CubetoolsError("The Dask Client is closed or asynchronous. Give a blocking one.")
        yield Cluster.checked(client)


def _address(given: str) -> str:
    file = user_path(given)
    with suppress(OSError, ValueError, LookupError, TypeError):
        given = str(json.loads(file.read_bytes())["address"])
    if not given.rpartition(":")[2].isdecimal():
        raise CubetoolsError(
            f"{given!r} is neither an address such as tcp://node1:8786, "
            "nor a file that `dask scheduler --scheduler-file` has written."
        )
    return given


class _OwnClient(Client):
    def start(self, **options: Any) -> None:
        # Dask would wait for ever on a port that is open but silent, such as its dashboard's.
        try:
            super().start(callback_timeout=CONNECT_SECONDS + 1, **options)  # type: ignore[no-untyped-call]
        except BaseException:
            # Left half open, it stalls the interpreter's exit.
            self.leave()
            raise

    def leave(self) -> None:
        with suppress(TimeoutError):
            self.close()  # type: ignore[no-untyped-call]


def _connect(address: str) -> _OwnClient:
    try:
        return _OwnClient(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except Exception as error:
        raise CubetoolsError(
            f"No Dask scheduler answers at {address} ({_cause(error)}). "
            "Give the address that `dask scheduler` printed, and check that it still runs."
        ) from error


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return getattr(error, "strerror", None) or str(error).rstrip(".") or "no reply"


@dataclass(frozen=True)
class Cluster:
    client: Any
    address: str
    threads: int
    files: tuple[SharedFile, ...] = ()
    """Each task makes sure that it sees these."""

    @classmethod
    def checked(cls, client: Any) -> Cluster:
        cluster = cls(client, client.scheduler.address, threads=0)
        with cluster._explaining_failures():
            deadline = time.monotonic() + FIRST_WORKER_SECONDS
            while not (threads := sum(client.nthreads().values())):
                if time.monotonic() > deadline:
                    raise cluster._without_workers("has no workers")
                time.sleep(0.1)
            cluster._check_versions()
        return replace(cluster, threads=threads)

    def reading(self, path: Path) -> Cluster:
        file = SharedFile.of(path)
        with self._explaining_failures():
            for answer in self._ask_workers(refusal, file).values():
                if isinstance(answer, CubetoolsError):
                    raise answer
        return replace(self, files=(*self.files, file))

    def fold(
        self,
        function: Callable[[Part], Fold],
        parts: Sequence[Part],
        meter: Meter,
        in_batches: bool,
    ) -> Generator[Fold, None, None]:
        """Finished folds wait on their workers, and the client fetches a few at a time.

        Dask runs a task again if its worker dies, before or after it has finished.
        """
        batches = batched(parts, self.threads) if in_batches else [[part] for part in parts]
        job = Job(resolve_name(VERSION), self.files, zlib.compress(cloudpickle.dumps(function), 1))
        name = uuid4().hex
        keys = [f"cubetools-{name}-{number}" for number in range(len(batches))]
        with self._explaining_failures():
            with warnings.catch_warnings():
                # Scattering the job, as Dask advises, would lose it with the worker that held it.
                warnings.filterwarnings("ignore", "Sending large graph")
                futures = self.client.map(job, list(map(cloudpickle.dumps, batches)), key=keys)
            watch = _Watch(self, [] if in_batches else keys, meter)
            fetches = (partial(_fetch, future) for future in futures)
            cancel = partial(_cancel, futures)
            with closing(in_order(fetches, _FETCHES_AT_ONCE, watch, cancel)) as outcomes:
                for outcome in outcomes:
                    if isinstance(outcome, Exception):
                        raise outcome
                    yield from outcome

    def _check_versions(self) -> None:
        """It asks with a function of the standard library, which they have in any case."""
        ours = resolve_name(VERSION)
        for worker, theirs in self._ask_workers(resolve_name, VERSION).items():
            check_version(f"The worker at {worker}", theirs, ours)
        try:
            theirs = self.client.run_on_scheduler(resolve_name, VERSION)
        except (ImportError, AttributeError) as error:
            theirs = error
        check_version(f"The scheduler at {self.address}", theirs, ours)

    def _ask_workers(self, question: Callable[[Any], object], about: object) -> dict[str, object]:
        """The answers or exceptions of all but those that have just gone."""
        answers = self.client.run(question, about, on_error="return")
        return {who: each for who, each in answers.items() if not isinstance(each, OSError)}

    def _without_workers(self, how: str) -> CubetoolsError:
        return CubetoolsError(
            f"The Dask scheduler at {self.address} {how}. Start some with "
            f"`dask worker {self.address}`, or wait until their batch job runs."
        )

    def _lost(self) -> CubetoolsError:
        return CubetoolsError(
            f"The Dask scheduler at {self.address} is gone, or has cancelled the work. "
            "Check its log and the time limit of its batch job."
        )

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise CubetoolsError(
                "One worker after another died on the same part, probably for lack of memory. "
                "Give each `dask worker` a higher --memory-limit or fewer threads."
            ) from error
        except CancelledError as error:
            raise self._lost() from error
        except Exception as error:
            if isinstance(error, CommClosedError) or self.client.status != "running":
                raise self._lost() from error
            raise


def _fetch(future: Any) -> Any:
    outcome = pickle.loads(future.result())
    future.release()
    return outcome


def _cancel(futures: list[Any]) -> None:
    # Releasing sends a message and waits for no answer, which a lost scheduler would not give.
    for future in futures:
        future.release()


class _Watch:
    """Keeps the progress bar moving, and ends a wait that nothing else would end."""

    def __init__(self, cluster: Cluster, keys: list[str], meter: Meter) -> None:
        self._cluster, self._meter = cluster, meter
        self._numbers = {key: number for number, key in enumerate(keys)}
        self._looked = self._had_workers = time.monotonic()

    def __call__(self) -> None:
        if time.monotonic() > self._looked + _SECONDS_BETWEEN_LOOKS:
            self._look(self._cluster.client)
            self._looked = time.monotonic()
        self._meter.show()

    def _look(self, client: Any) -> None:
        if client.status != "running":
            raise self._cluster._lost()
        if client.nthreads():
            self._had_workers = time.monotonic()
        elif time.monotonic() > self._had_workers + NEXT_WORKER_SECONDS:
            raise self._cluster._without_workers("has lost all its workers")
        for _, (key, read) in client.get_events(PROGRESS_TOPIC):
            if key in self._numbers:
                self._meter.read[self._numbers[key]] = read
