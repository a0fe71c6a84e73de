"""The one way in which this package compiles a loop."""

# mypy: allow-untyped-calls

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content, 1).to_bytes(4)


def _is_intact(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return content[-4:] == _checksum(content[:-4])


class _CheckedFiles(IndexDataCacheFile):
    """A damaged file counts as missing. Garbled machine code would load, and then crash or lie."""

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        content = io.BytesIO()
        yield content
        with super()._open_for_write(filepath) as file:
            # Unpickling stops before the checksum.
            file.write(content.getvalue() + _checksum(content.getvalue()))

    def _load_index(self) -> Any:
        return super()._load_index() if _is_intact(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_intact(self._data_path(name)) else None

    def save(self, key: Any, data: Any) -> None:
        super().save(key, ((self._source_stamp, key), data))

    def load(self, key: Any) -> Any:
        # The index is saved first, so after a full disk it can point to another kernel's code.
        saved_for, data = super().load(key) or (None, None)
        return data if saved_for == (self._source_stamp, key) else None


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load its whole compiler, and SciPy, which doubles the time to start.
        # Compiled code needs only the runtime, and imports the modules that it refers to.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        # A full disk or quota should cost only the next run's compile time.
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel(function: Function, **options: Any) -> Function:
    """Compiles on first call, runs without the GIL, and is cached on disk.

    Indexes are not checked (set NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of its own to test
    with checks), and division by zero gives what NumPy gives. The cache notices changes to a
    kernel's own file only: after editing a kernel or constant that another file's kernels use,
    delete that file's `__pycache__`.
    """
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Where neither the package nor the home folder is writable, each run compiles anew.
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def lean_kernel(function: Function) -> Function:
    """A kernel that, like an `inlined` helper, creates no arrays and counts no references."""
    return kernel(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A small helper for kernels, which costs no call. It cannot create arrays or return them."""
    # With its runtime on, Numba counts references to the arguments inside the caller's loop.
    options: Any = {"forceinline": True, "_nrt": False, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))
