"""The one way in which this package compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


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
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small helper for kernels, which costs no call. It cannot create arrays or return them."""
    # With its runtime on, Numba counts references to the arguments inside the caller's loop.
    options: Any = {"forceinline": True, "_nrt": False, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))
