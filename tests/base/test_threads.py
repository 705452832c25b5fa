import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import robustpca as rp
from benchmarks.cases import scattered
from robustpca.base import threads
from robustpca.base.threads import limit_threads, parallel_map


def blas_threads():
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    # OpenCV 4.10 brings a BLAS that was built without threads.
    return {pool["num_threads"] for pool in pools if pool.get("threading_layer") != "disabled"}


def split(seed):
    return rp.decompose(scattered(seed, 500, 400, noise=0.01)[0], n_jobs=2).low_rank


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_n_jobs_bounds_nested_work_too(n_jobs):
    def which_thread(_):
        time.sleep(0.002)
        return threading.get_ident()

    with limit_threads(n_jobs):
        used = parallel_map(lambda _: parallel_map(which_thread, range(4)), range(12))
    assert len({thread for group in used for thread in group}) <= n_jobs


def test_blas_has_one_thread_during_a_call_and_its_own_number_after():
    with threadpool_limits(2, "blas"):
        with limit_threads(), limit_threads(1):
            assert blas_threads() == {1}
        assert blas_threads() == {2}


@pytest.mark.parametrize("first_leaves_first", [False, True])
def test_overlapping_calls_from_user_threads_bound_blas_and_restore_it(first_leaves_first):
    # Each pool is one living thread, in which a call is entered and left step by step.
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
        calls = [(a, limit_threads(1)), (b, limit_threads(1))]
        for thread, call in calls:
            thread.submit(call.__enter__).result()
        for thread, call in calls if first_leaves_first else calls[::-1]:
            assert thread.submit(blas_threads).result() == {1}
            thread.submit(call.__exit__, None, None, None).result()
        assert blas_threads() == {2}
        with threadpool_limits(1, "blas"):
            assert blas_threads() == {1}


def test_a_limit_that_holds_for_one_thread_is_set_in_each(monkeypatch):
    class PerThread(threading.local):
        num_threads = 4

        def set_num_threads(self, count):
            self.num_threads = count

    def seen(_):
        time.sleep(0.002)
        return library.num_threads

    library = PerThread()
    monkeypatch.setattr(threads, "_blas_libraries", lambda _: ([], [library]))
    with limit_threads(3):
        assert {library.num_threads, *parallel_map(seen, range(12))} == {1}
    assert library.num_threads == 4


def test_an_error_in_one_item_reaches_the_caller():
    with limit_threads(2), pytest.raises(ZeroDivisionError):
        parallel_map(lambda number: 1 / (number - 5), range(100))


def test_calls_from_user_threads_agree_with_calls_in_turn():
    before = blas_threads()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(split, range(4)))
    np.testing.assert_array_equal(together, [split(seed) for seed in range(4)])
    assert blas_threads() == before


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_call_after_a_fork_works():
    here = split(0)

    def again():
        np.testing.assert_array_equal(split(0), here)

    child = multiprocessing.get_context("fork").Process(target=again, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
