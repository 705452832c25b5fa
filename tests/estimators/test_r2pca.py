from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import robustpca as rp
from benchmarks.cases import error, scattered

A = np.outer(np.arange(11, 31), np.arange(11, 26))
STORED = Path(__file__).parents[1] / "io" / "stored"


@pytest.mark.filterwarnings("ignore::robustpca.UnreliableWarning")
@parametrize_with_checks([rp.R2PCA()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_one_huge_cell_does_not_move_the_scores():
    B = A.copy()
    B[2, 3] += 500
    model, row = rp.R2PCA().fit(B), 7.0 * np.arange(11, 26)
    spiked = row + 900 * (np.arange(15) == 4)
    np.testing.assert_allclose(model.transform([row, spiked]), np.linalg.norm(row))
    found = model.decompose([spiked]).anomalies()
    np.testing.assert_allclose(found.to_numpy(), [[0, 4, 1005, 105, 900]])


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_row_gets_the_same_result_alone_and_in_a_batch(noise):
    X, truth = scattered(0, 330, 200, fraction=0.3, noise=noise, missing=0.1)
    model, new = rp.R2PCA().fit(X[:300]), X[300:]
    scores = model.transform(new)
    np.testing.assert_allclose([model.transform(row[None])[0] for row in new], scores, rtol=1e-9)
    assert error(model.inverse_transform(scores), truth[300:]) < 1e-9 + noise / 4


def test_the_components_are_those_of_the_clean_matrix():
    X, truth = scattered(0, 200, 80, 3, 0.1)
    model = rp.R2PCA().fit(X)
    _, values, axes = np.linalg.svd(truth)
    np.testing.assert_allclose(model.singular_values_, values[:3])
    np.testing.assert_allclose(np.abs(model.components_ @ axes[:3].T), np.eye(3), atol=1e-9)
    assert repr(model) == "R2PCA() <rank 3 in 80 columns, exact>"


def test_more_components_than_the_rank_get_scores_of_zero():
    model = rp.R2PCA(3).fit(A)
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(model.transform(A)[:, 1:], 0, atol=1e-9)


def test_float32_rows_agree_with_a_float64_fit():
    X, truth = scattered(0)
    parts = rp.R2PCA().fit(X).decompose(X.astype(np.float32))
    assert (parts.verdict, parts.low_rank.dtype) == ("exact", np.float32)
    np.testing.assert_array_equal(parts.outliers, truth != X)


def test_a_new_row_that_fits_nowhere_is_named_and_an_empty_one_has_no_scores():
    model = rp.R2PCA().fit(A)
    with pytest.warns(rp.UnreliableWarning, match="too few cells of row 1 agree"):
        assert model.decompose([A[0], np.sqrt(np.arange(15) + 2.5)]).verdict == "unreliable"
    assert np.isnan(model.transform(np.full((1, 15), np.nan))).all()


@pytest.mark.parametrize("noise", [0, 0.05])
def test_saving_and_loading_changes_nothing(tmp_path, noise):
    frame = pd.DataFrame(scattered(0, noise=noise)[0]).add_prefix("sensor ")
    model = rp.R2PCA().fit(frame)
    model.save(tmp_path / "fit")
    loaded = rp.load(tmp_path / "fit")
    assert repr(loaded) == repr(model)
    np.testing.assert_array_equal(loaded.transform(frame), model.transform(frame))
    pd.testing.assert_frame_equal(loaded.decompose(frame).sparse, model.decompose(frame).sparse)


def test_a_file_of_format_version_1_opens():
    """The file holds a fit of A with noise of 0.1 given."""
    model = rp.load(STORED / "r2pca_v1.rpca")
    row = 7.0 * np.arange(11, 26)
    parts = model.decompose([row + 900 * (np.arange(15) == 4)])
    assert (model.n_components_, model.noise_, parts.verdict) == (1, 0.1, "noisy")
    np.testing.assert_allclose(parts.low_rank, [row])


def test_a_noisy_fit_of_format_version_1_scores_rows_as_it_did(tmp_path):
    waves = np.sin(np.outer(np.arange(120) ** 2, np.arange(1, 31)))
    X = waves[:, :2] @ np.cos(np.outer([1, 2], np.arange(30))) * 10 + 0.1 * waves
    X[::7, ::5] += 20
    rp.load(STORED / "r2pca_noisy_v1.rpca").save(tmp_path / "again")
    for model in map(rp.load, (STORED / "r2pca_noisy_v1.rpca", tmp_path / "again")):
        expected = [[-43.5807475, 4.2012984], [45.8781676, 1.1721452]]
        np.testing.assert_allclose(model.transform(X)[[7, 8]], expected, atol=1e-6)
        assert model.decompose(X).n_outliers == 111
