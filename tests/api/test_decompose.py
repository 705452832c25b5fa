import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import robustpca as rp
from benchmarks.cases import error, scattered

pytestmark = pytest.mark.filterwarnings("error")

A = np.outer(np.arange(11, 31), np.arange(11, 26))


@pytest.fixture
def B():
    spiked = A.astype(float)
    spiked[2, 3] += 500
    return spiked


def flagged(parts):
    return np.argwhere(parts.outliers).tolist()


def test_one_spike_in_integers_is_found_and_the_input_is_unchanged(B):
    X = B.astype(int)
    parts = rp.decompose(X)
    assert (parts.rank, parts.verdict, flagged(parts)) == (1, "exact", [[2, 3]])
    np.testing.assert_allclose(parts.low_rank, A, rtol=1e-12)
    assert parts.sparse.sum() == parts.sparse[2, 3] == pytest.approx(500)
    np.testing.assert_array_equal(X, B)
    assert repr(parts) == "<Decomposition: 20 × 15, rank 1, exact, 1 outlier (0.33%)>"


@pytest.mark.parametrize("factor", [1e-4, 1e150, 1e-150])
def test_the_split_scales_with_the_data(B, factor):
    parts = rp.decompose(B * factor)
    np.testing.assert_allclose(parts.low_rank, A * factor, rtol=1e-12)
    assert flagged(parts) == [[2, 3]]


def test_one_huge_cell_does_not_cost_precision(B):
    B[2, 3] = 1e12
    np.testing.assert_allclose(rp.decompose(B).low_rank, A, atol=1e-9, rtol=0)


@pytest.mark.parametrize("kind", ["nan", "masked", "nullable"])
def test_a_missing_cell_is_filled_and_not_flagged(B, kind):
    B[5, 5] = np.nan
    X = {"nan": B, "masked": np.ma.masked_invalid(B), "nullable": pd.DataFrame(B, dtype="Int64")}
    parts = rp.decompose(X[kind])
    assert np.asarray(parts.low_rank)[5, 5] == pytest.approx(256)
    assert flagged(parts) == [[2, 3]]


@pytest.mark.parametrize(("line", "name"), [(np.s_[6], "row 6"), (np.s_[:, 7], "column 7")])
def test_a_line_with_no_values_stays_missing_and_is_named(B, line, name):
    B[line] = np.nan
    with pytest.warns(rp.UnreliableWarning, match=f"{name} has no values") as caught:
        parts = rp.decompose(B)
    assert caught[0].filename == __file__
    np.testing.assert_allclose(parts.low_rank, np.where(np.isnan(B), np.nan, A))
    assert (parts.verdict, flagged(parts)) == ("exact", [[2, 3]])


def test_zeros_give_zeros(B):
    B[:, 1] = 0
    np.testing.assert_allclose(rp.decompose(B).low_rank, A * (np.arange(15) != 1))
    nothing = rp.decompose(np.zeros((20, 15)))
    assert (nothing.rank, nothing.verdict) == (0, "exact")
    assert not nothing.low_rank.any() and not nothing.sparse.any()
    assert nothing.anomalies().empty


def test_a_tall_matrix_needs_little_memory_beyond_its_parts():
    X, truth = scattered(0, 200000, 10, 1, 0.02)
    rp.decompose(X[:500])  # loads the kernels
    tracemalloc.start()
    parts = rp.decompose(X, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert error(parts.low_rank, truth) < 1e-9
    assert peak < (2 + 1 / 8 + 0.5) * X.nbytes


def test_a_frame_keeps_its_labels(B):
    frame = pd.DataFrame(B, pd.date_range("2024-01-01", periods=20), list("abcdefghijklmno"))
    parts = rp.decompose(frame)
    for part in (parts.low_rank, parts.sparse, parts.outliers):
        assert part.index.equals(frame.index) and part.columns.equals(frame.columns)
    (worst,) = parts.anomalies().itertuples(index=False)
    assert worst[:2] == (pd.Timestamp("2024-01-03"), "d")
    assert worst[2:] == pytest.approx((682, 182, 500))


def test_anomalies_are_ranked_in_units_of_each_columns_noise():
    X = scattered(0, 300, 40, 2, 0, noise=0.01)[0]
    X[10, 1] += 1
    X[20, 2] += 2
    X[:, 1] *= 1000
    found = rp.decompose(X).anomalies(top=2)
    assert list(found.columns) == ["row", "column", "value", "expected", "score"]
    assert found[["row", "column"]].to_numpy().tolist() == [[20, 2], [10, 1]]
    np.testing.assert_allclose(found["score"], [200, 100], rtol=0.15)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((4, 15)), {"rank": 10}, "X has 4; use a rank of at most 3"),
        (A, {"rank": 1.5}, "rank must be a whole number"),
        (A, {"noise": -1}, "noise must be a standard deviation"),
        (A, {"method": "svd"}, "method must be one of consensus, exact, blocks, pcp"),
        (A, {"block_size": 4}, "block_size belongs to method 'blocks'"),
        (A, {"n_jobs": 0}, "n_jobs must be"),
        (np.where(A == 182, np.inf, A), {}, "infinity at row 2, column 3"),
        (np.full((5, 5), np.nan), {}, "every cell is missing"),
        (np.empty((0, 3)), {}, "X is empty"),
        (np.ones(5), {}, "two dimensions"),
        (np.ones((5, 5, 5)), {}, "robustpca.separate"),
        (np.ones((5, 1)), {}, "at least 2 rows and 2 columns"),
        (A * 1j, {}, "complex numbers"),
        ("data.csv", {}, "the numbers themselves, not a str"),
        ([["a", "b"], ["c", "d"]], {}, "holds text"),
        ([[1, 2], [3]], {}, "rows of one length"),
        (pd.DataFrame({"x": [1, 2], "y": [3, "n/a"]}), {}, "column 'y' holds 'n/a' in row 1"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(X, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.decompose(X, **options)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [0, 0.01])
def test_permuting_and_rescaling_change_nothing_else(seed, noise):
    rng = np.random.default_rng(seed)
    X = scattered(seed, 400, 250, 3, 0.1, noise=noise, missing=0.05)[0]
    X.flags.writeable = False
    order, units = np.ix_(rng.permutation(400), rng.permutation(250)), 10 ** rng.uniform(-3, 3, 250)
    plain, moved = rp.decompose(X), rp.decompose(np.asfortranarray(X[order] * units))
    assert (moved.rank, moved.verdict) == (plain.rank, plain.verdict)
    # With noise, another sample gives another fit that is as good.
    assert error(moved.low_rank / units, plain.low_rank[order]) < 1e-10 + noise / 20
    assert np.mean(moved.outliers != plain.outliers[order]) <= noise / 20


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_number_of_threads_changes_no_bit(noise):
    X = scattered(0, 900, 700, noise=noise)[0]
    one, three = (rp.decompose(X, n_jobs=count) for count in (1, 3))
    np.testing.assert_array_equal(one.low_rank, three.low_rank)
    np.testing.assert_array_equal(one.sparse, three.sparse)


def test_blocks_at_a_given_noise_does_not_flag_its_own_error():
    clean, truth = scattered(0, rank=2)
    parts = rp.decompose(scattered(0, rank=2, noise=1e-4)[0], 2, 1e-4, "blocks")
    assert parts.noise == 1e-4
    assert parts.outliers[clean == truth].mean() < 0.02


def test_pcp_does_not_flag_what_it_left_unconverged(B):
    assert flagged(rp.decompose(B, method="pcp")) == [[2, 3]]


def test_decompose_imports_neither_scikit_learn_nor_pandas():
    script = (
        "import sys, numpy, robustpca; robustpca.decompose(numpy.ones((9, 9)));"
        "print({'sklearn', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_top_anomalies_are_the_start_of_the_whole_list_even_among_ties():
    rng = np.random.default_rng(0)
    X = np.zeros((3000, 400))
    X[rng.random(X.shape) < 0.01] = 7.5
    X[rng.random(X.shape) < 1e-4] = -9.25
    with pytest.warns(rp.UnreliableWarning):
        parts = rp.decompose(X, rank=0, noise=0.1)
    pd.testing.assert_frame_equal(parts.anomalies(500), parts.anomalies(None).head(500))


def test_large_whole_numbers_are_not_taken_for_rounded_float32():
    X = A * 1e4
    X[2, 3] += 0.25
    assert flagged(rp.decompose(X)) == [[2, 3]]


def test_a_pursuit_that_swallows_a_huge_cell_is_unreliable(B):
    B[2, 3] = 1e12
    with pytest.warns(rp.UnreliableWarning, match="stand clear of the noise"):
        rp.decompose(B, method="pcp")


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_parts_can_be_written_into_given_arrays(noise):
    X = scattered(0, 900, 300, noise=noise, missing=0.02)[0]
    out = {name: np.empty(X.shape) for name in ("low_rank", "sparse", "repaired")}
    stored, plain = rp.decompose(X, out=out), rp.decompose(X)
    for name, store in out.items():
        assert getattr(stored, name) is store
        np.testing.assert_array_equal(store, getattr(plain, name))
    pd.testing.assert_frame_equal(stored.anomalies(50), plain.anomalies(50))
    assert (stored.n_outliers, stored.n_missing) == (plain.outliers.sum(), np.isnan(X).sum())


def test_the_input_is_refused_as_a_place_for_the_parts(B):
    with pytest.raises(rp.InputError, match="must not be X itself"):
        rp.decompose(B, out={"low_rank": B[:], "sparse": np.empty(B.shape)})


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_result_survives_pickling(noise):
    parts = rp.decompose(scattered(0, noise=noise)[0])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(parts)).repaired, parts.repaired)
