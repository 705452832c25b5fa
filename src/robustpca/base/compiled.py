"""Compile inner loops with numba, and keep the result for later processes.

numba's cache misses edits to a helper in another file, so a kernel calls only kernels of its own
file.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # Lets sums use vector instructions. Full fastmath would also assume that no NaN exists.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call. It releases the GIL, so threads can share the work."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        return numba.njit(**_OPTIONS)(function)


def inner(function: Function) -> Function:
    """A step that only kernels call, and that makes no array.

    Without a Python entry or reference counts, it compiles faster and costs nothing to call.
    """
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(**options)(function)


def inlined(function: Function) -> Function:
    """A step with one caller and many callees. Compiled apart, it would recompile them all."""
    return numba.njit(inline="always", **_OPTIONS)(function)


class _CompileNotice(event.Listener):
    """Explains the first call's pause, once, to someone at a terminal."""

    shown = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.shown and module.startswith("robustpca") and sys.stderr and sys.stderr.isatty():
            self.shown = True
            print("robustpca: compiling for this machine (first use only)...", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
