"""Compile inner loops with numba, and keep the result for later processes.

Compiling takes seconds, so the same functions can also run as plain Python, for a small input.

numba's cache misses edits to a helper in another file, so a kernel calls only kernels of its own
file.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # Lets sums use vector instructions. Full fastmath would also assume that no NaN exists.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# Python takes about a millisecond for each cell of the input. So many cells cost what it does to
# load compiled code, and so many a good part of what it does to compile it.
_WORTH_LOADING, _WORTH_COMPILING = 500, 3000

# Tells whether a kernel is to run as Python.
_as_python: ContextVar[Callable[[Any], bool] | None] = ContextVar("as_python", default=None)
_spent = 0  # The cells of this process's small inputs so far.


def kernel(function: Function) -> Function:
    """Compile `function` on its first call. It releases the GIL, so threads can share the work."""

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        if (choose := _as_python.get()) and choose(call):
            return _interpreted(call, arguments, named)
        return compiled(call)(*arguments, **named)

    return cast(Function, _marked(call, cache=True))


def inner(function: Function) -> Function:
    """A step that only kernels call, and that makes no array.

    Without a Python entry or reference counts, it compiles faster and costs nothing to call.
    """
    return _marked(function, no_cpython_wrapper=True, _nrt=False)


def inlined(function: Function) -> Function:
    """A step with one caller and many callees. Compiled apart, it would recompile them all."""
    return _marked(function, inline="always")


@contextmanager
def sparing_the_compiler(shape: tuple[int, ...], dtype: Any, once: bool = False) -> Iterator[None]:
    """Run kernels as Python, if the input is so small that this is quicker.

    A process that works only `once`, as a command does, need not even load compiled code. In any
    other, small inputs wait for the compiler only when together they have become worth it.
    Single precision is always compiled, since Python would sum it as such.
    """
    global _spent
    cells, choose = int(np.prod(shape)) if dtype != np.float32 else sys.maxsize, _as_python.get()
    if not choose and once and cells <= _WORTH_LOADING:
        choose = callable  # which is true of every kernel
    elif not choose and _spent + cells <= _WORTH_COMPILING:
        _spent, choose = _spent + cells, cache(_was_never_compiled)
    token = _as_python.set(choose)
    try:
        yield
    finally:
        _as_python.reset(token)


def compiled(function: Any) -> Any:
    """numba's version of a kernel."""
    return _compiled_module(function.__module__)[function.__name__]


def _marked(function: Function, **options: Any) -> Function:
    vars(function)["numba_options"] = _OPTIONS | options
    return function


@cache
def _compiled_module(name: str) -> dict[str, Any]:
    """A copy of a module's names, in which its kernels find numba's versions of one another."""
    numba, names = _numba(), dict(vars(sys.modules[name]))
    for key, marked in list(names.items()):
        if isinstance(marked, FunctionType) and (options := vars(marked).get("numba_options")):
            plain = getattr(marked, "__wrapped__", marked)
            copy = FunctionType(plain.__code__, names, None, plain.__defaults__)
            try:
                names[key] = numba.njit(**options)(copy)
            except RuntimeError:  # Neither the install nor the user's cache folder can be written.
                names[key] = numba.njit(**options | {"cache": False})(copy)
    return names


def _was_never_compiled(function: Any) -> bool:
    version = compiled(function)
    if getattr(version, "signatures", True):  # A user may have switched numba off.
        return False
    stored = f"{function.__module__.rpartition('.')[2]}.{function.__name__}-*.nbi"
    return not (version.stats.cache_path and any(Path(version.stats.cache_path).glob(stored)))


def _interpreted(function: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """Python raises where compiled code goes on with NaN or infinity; then that takes over."""
    before = [(array, array.copy()) for array in _arrays_in((*arguments, *named.values()))]
    try:
        with np.errstate(all="ignore"):
            return _unboxed(function.__wrapped__(*arguments, **named))
    except (ArithmeticError, ValueError):
        for array, values in before:
            array[...] = values
    return compiled(function)(*arguments, **named)


def _unboxed(result: Any) -> Any:
    """numba returns Python's own numbers."""
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(map(_unboxed, result))
    return result.item() if isinstance(result, np.generic) else result


def _arrays_in(arguments: tuple[Any, ...]) -> Iterator[Any]:
    for argument in arguments:
        if isinstance(argument, tuple):
            yield from _arrays_in(argument)
        elif isinstance(argument, np.ndarray) and argument.flags.writeable:
            yield argument


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class CompileNotice(event.Listener):
        """Explains the first call's pause, once, to someone at a terminal."""

        shown = False

        def on_start(self, started: event.Event) -> None:
            ours = (started.data["dispatcher"].py_func.__module__ or "").startswith("robustpca")
            if ours and not self.shown and sys.stderr and sys.stderr.isatty():
                self.shown = True
                print("robustpca: compiling for this machine (first use only)...", file=sys.stderr)

        def on_end(self, ended: event.Event) -> None:
            pass

    event.register("numba:compile", CompileNotice())
    return numba
