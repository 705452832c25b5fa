"""Share work among threads, within the caller's `n_jobs`.

Our threads divide the work into pieces that don't depend on their number, and BLAS runs on one
thread inside each. So `n_jobs` bounds every thread, and never changes a result.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from robustpca.base.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowed: ContextVar[int | None] = ContextVar("allowed_threads", default=None)


@contextmanager
def limit_threads(n_jobs: int | None = None) -> Iterator[None]:
    """Run the block on at most `n_jobs` threads: None keeps an outer limit, -1 takes every core."""
    token = _allowed.set(thread_count() if n_jobs is None else _count(n_jobs))
    try:
        with _serial_blas.held():
            yield
    finally:
        _allowed.reset(token)


def thread_count() -> int:
    """The number of threads that the current call may use."""
    return _allowed.get() or _cores()


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item, in order. A nested call runs on its caller's thread alone."""
    pending = list(enumerate(items))[::-1]
    helpers = min(thread_count(), len(pending)) - 1
    if helpers < 1:
        return [work(item) for _, item in reversed(pending)]
    results: list[Any] = [None] * len(pending)
    taking = threading.Lock()

    def drain() -> None:
        token = _allowed.set(1)
        try:
            while True:
                with taking:
                    if not pending:
                        return
                    position, item = pending.pop()
                results[position] = work(item)
        finally:
            # After an error or Ctrl-C, the other threads stop at the end of their item.
            with taking:
                pending.clear()
            _allowed.reset(token)

    # A pool for each call: one that outlived the call would be dead after a fork.
    with ThreadPoolExecutor(helpers) as pool:
        running = [pool.submit(drain) for _ in range(helpers)]
        drain()
        for helper in running:
            helper.result()
    return results


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _count(n_jobs: int) -> int:
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of threads, or -1 for all cores, not {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(_cores() + 1 + int(n_jobs), 1)


@lru_cache(maxsize=1)
def _blas_libraries(_modules_loaded: int) -> ThreadpoolController:
    """Looking for libraries takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """BLAS has one thread count a process: the first caller lowers it, the last restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.callers = 0
        self.limits: list[tuple[ThreadpoolController, Any]] = []

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            libraries = _blas_libraries(len(sys.modules))
            if not self.limits or self.limits[-1][0] is not libraries:
                self.limits.append((libraries, libraries.limit(limits=1)))
            self.callers += 1
        try:
            yield
        finally:
            with self.lock:
                self.callers -= 1
                while self.limits and not self.callers:
                    self.limits.pop()[1].restore_original_limits()

    def renew_lock(self) -> None:
        """A fork copies the lock, but not the thread that may hold it."""
        self.lock = threading.Lock()


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_serial_blas.renew_lock)
