"""A small input needs no compiled code, and gets the same result without it."""

import math
import os
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import robustpca as rp
from robustpca.base.compiled import kernel, sparing_the_compiler


def small(kind, seed, shape=(40, 6)):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1]))
    X += rng.normal(50, 0 if kind == "exact" else 0.1, shape)
    X[3, 2], X[7, 1] = X[3, 2] + 20, np.nan
    X = rng.poisson(np.nan_to_num(X) / 20) if kind == "counts" else X
    return pd.DataFrame(X, pd.date_range("2024", periods=len(X)) if kind == "log" else None)


@pytest.mark.parametrize("kind", ["exact", "noisy", "counts", "log"])
@pytest.mark.parametrize("seed", range(2))
def test_python_gives_what_compiled_code_gives(kind, seed):
    X = small(kind, seed, (30 + 10 * seed, 6))
    with warnings.catch_warnings(action="ignore", category=rp.UnreliableWarning):
        with sparing_the_compiler(X.shape, float, once=True):
            plain = rp.decompose(X)
        fast = rp.decompose(X)
    assert (plain.verdict, plain.rank, plain.n_outliers) == (
        fast.verdict,
        fast.rank,
        fast.n_outliers,
    )
    assert type(plain.n_outliers) is type(fast.n_outliers)
    np.testing.assert_allclose(plain.repaired, fast.repaired, atol=1e-6)


@kernel
def add_logarithms(totals, values):
    for i in range(len(values)):
        totals[i] += math.log(values[i])


def test_where_python_would_raise_the_result_is_still_that_of_compiled_code():
    totals = np.ones(2)
    with sparing_the_compiler((2,), float, once=True):
        add_logarithms(totals, np.array([math.e, 0]))
    assert totals.tolist() == [2, -math.inf]


@pytest.mark.parametrize("way", ["matrix", "table", "library"])
def test_a_small_table_compiles_nothing_after_an_install(tmp_path, way):
    small("noisy", 0).add_prefix("x").to_csv(tmp_path / "in.csv", index=False)
    call = ["-c", "import robustpca as rp; rp.decompose(rp.read_table('in.csv')).findings()"]
    words = call if way == "library" else ["-m", "robustpca", way, "in.csv", "-o", "out"]
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, *words], cwd=tmp_path, env=fresh, check=True)
    assert not list(tmp_path.rglob("*.nbi"))
