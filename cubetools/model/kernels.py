"""The one way in which this package compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load its whole compiler, and SciPy, which doubles the time to start.
        # Compiled code needs only the runtime, and imports the modules that it refers to.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]

    def save_overload(self, sig: Any, data: Any) -> None:
        # A full disk or quota should cost only the next run's compile time.
        with suppress(OSError):
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]


def kernel(function: Function) -> Function:
    """Compiles on first call, runs without the GIL, and is cached on disk.

    Indexes are not checked (set NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of its own to test
    with checks), and division by zero gives what NumPy gives. The cache notices changes to a
    kernel's own file only: after editing a kernel or constant that another file's kernels use,
    delete that file's `__pycache__`.
    """
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    # Where neither the package nor the home folder is writable, each run compiles anew.
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small helper for kernels, which costs no call. It cannot create arrays or return them."""
    # With its runtime on, Numba counts references to the arguments inside the caller's loop.
    options: Any = {"forceinline": True, "_nrt": False, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))
