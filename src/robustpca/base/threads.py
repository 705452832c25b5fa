"""Share work among threads, within the caller's `n_jobs`.

Our threads divide the work into pieces that don't depend on their number, and BLAS runs on one
thread inside each. So `n_jobs` bounds every thread, and never changes a result.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import lru_cache
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController, get_cached_controller

from robustpca.base.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowed: ContextVar[int | None] = ContextVar("allowed_threads", default=None)


@contextmanager
def limit_threads(n_jobs: int | None = None) -> Iterator[None]:
    """Run the block on a limited number of threads, with BLAS on one inside each.

    Parameters
    ----------
    n_jobs
        The most threads. None keeps an outer limit, and -1 takes every core.

    Returns
    -------
    A context manager, which any number of the user's threads may be in at once.

    Examples
    --------
    >>> with limit_threads(3):
    ...     thread_count()
    3
    """
    token = _allowed.set(thread_count() if n_jobs is None else _count(n_jobs))
    try:
        with _serial_blas.held(), _serial_in_this_thread():
            yield
    finally:
        _allowed.reset(token)


def thread_count() -> int:
    """The number of threads that the current call may use."""
    return _allowed.get() or _cores()


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `work` to each item. A nested call runs on its caller's thread alone.

    Parameters
    ----------
    work
        A function of one item that releases the GIL for most of its time.
    items
        The pieces of the job.

    Returns
    -------
    The results, in the items' order.

    Examples
    --------
    >>> parallel_map(abs, [-2, 3])
    [2, 3]
    """
    # ThreadPoolExecutor.map leaves the caller idle and makes a future for each item. On two cores
    # it took 2.2 ms for 64 empty items against 0.4 ms, and 3% to 9% longer on whole fits.
    pending = deque(enumerate(items))
    helpers = min(thread_count(), len(pending)) - 1
    if helpers < 1:
        return [work(item) for _, item in pending]
    results: list[Any] = [None] * len(pending)

    def drain() -> None:
        token = _allowed.set(1)
        try:
            with _serial_in_this_thread():
                while taken := _next_of(pending):
                    results[taken[0]] = work(taken[1])
        finally:
            pending.clear()  # After an error or Ctrl-C, the others stop at the end of their item.
            _allowed.reset(token)

    # A pool for each call: one that outlived the call would be dead after a fork.
    with ThreadPoolExecutor(helpers) as pool:
        running = [pool.submit(copy_context().run, drain) for _ in range(helpers)]
        drain()
        for helper in running:
            helper.result()
    return results


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _next_of(pending: deque[Item]) -> Item | None:
    try:
        return pending.popleft()
    except IndexError:
        return None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _count(n_jobs: int) -> int:
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of threads, or -1 for all cores, not {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(_cores() + 1 + int(n_jobs), 1)


@lru_cache(maxsize=1)
def _blas_libraries(controller: ThreadpoolController) -> tuple[list[Any], list[Any]]:
    """The libraries with one limit for the whole process, and those with one for each thread."""
    libraries = controller.select(user_api="blas").lib_controllers
    own = [
        library
        for library in libraries
        if library.internal_api == "mkl"
        or (library.internal_api == "openblas" and library.threading_layer == "openmp")
    ]
    return [library for library in libraries if library not in own], own


@contextmanager
def _serial_in_this_thread() -> Iterator[None]:
    _, libraries = _blas_libraries(get_cached_controller())
    before = [library.num_threads for library in libraries]
    try:
        for library in libraries:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in zip(libraries, before, strict=True):
            library.set_num_threads(count)


class _SerialBlas:
    """Where a limit holds for the process, the first caller lowers it and the last restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.callers = 0
        self.before: dict[str, tuple[Any, int]] = {}

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            for library in _blas_libraries(get_cached_controller())[0]:
                if library.filepath not in self.before:
                    self.before[library.filepath] = library, library.num_threads
                    self._set(library, 1)
            self.callers += 1
        try:
            yield
        finally:
            with self.lock:
                self.callers -= 1
                while self.before and not self.callers:
                    self._set(*self.before.popitem()[1])

    @staticmethod
    def _set(library: Any, count: int) -> None:
        """threadpoolctl obeys only the thread that set OpenBLAS's limit last, until it is told."""
        OpenBLASController.clear_controlling_thread(force=True)
        library.set_num_threads(count)
        OpenBLASController.clear_controlling_thread()

    def renew_lock(self) -> None:
        """A fork copies the lock, but not the thread that may hold it."""
        self.lock = threading.Lock()


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_serial_blas.renew_lock)
