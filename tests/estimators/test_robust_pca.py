import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks import tables
from robustpca import InputError, RobustPCA

KINDS = {
    "small": lambda: tables.with_cluster(0, 90, 4, 0.15, True, 0.1)[0],
    "skewed": lambda: np.random.default_rng(0).lognormal(size=(300, 3)),
    "tied": lambda: np.round(tables.with_cluster(0, 120, 4, 0.1, False, 1)[0] / 2),
    "holed": lambda: np.where(np.eye(100, 5, -3), np.nan, tables.normal(0, 100, 5)),
    "wide": lambda: tables.spectra(0, 40, 70)[0],
}


@pytest.fixture(params=KINDS)
def X(request):
    return KINDS[request.param]()


@pytest.fixture
def frame():
    X = tables.normal(0, 120, 3) * [1, 10, 100]
    X[5, 1] += 1000
    return pd.DataFrame(X, pd.date_range("2024-01-01", periods=120), ["a", "b", "c"])


@parametrize_with_checks([RobustPCA()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_clones_fits_and_pickles_in_a_search():
    X = tables.normal(0, 90, 4)
    pipeline = make_pipeline(StandardScaler(), RobustPCA(), Ridge(1e-6))
    search = GridSearchCV(pipeline, {"robustpca__n_components": [1, 4]}, cv=3).fit(X, X[:, 0])
    assert search.best_params_ == {"robustpca__n_components": 4}
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(X), X[:, 0], atol=1e-3)


def test_the_flags_agree_and_do_not_depend_on_the_batch(X):
    model = RobustPCA(2).fit(X)
    report = model.diagnose(X)
    assert_array_equal(report.outlier, model.outliers_)
    assert_array_equal(model.predict(X) == -1, model.outliers_)
    assert_array_equal(RobustPCA().fit_predict(X), model.predict(X))
    assert_array_equal(report.robust_distance > model.distance_cutoff_, model.outliers_)
    assert_array_equal(report.blame.map(len) > 0, model.outliers_)
    alone = pd.concat([model.diagnose(row[None]) for row in X[:15]], ignore_index=True)
    assert_frame_equal(alone, report[:15])


def test_the_flags_do_not_depend_on_units_order_or_options(X):
    rng = np.random.default_rng(0)
    expected = RobustPCA().fit(X).outliers_
    rows, columns = rng.permutation(len(X)), rng.permutation(X.shape[1])
    units = 10.0 ** rng.choice([-6, 0, 6], X.shape[1])
    for changed in (X * units, X * 1e120, X * 1e-120, X + 1000, X[:, columns]):
        assert_array_equal(RobustPCA().fit(changed).outliers_, expected)
    assert_array_equal(RobustPCA().fit(X[rows]).outliers_, expected[rows])
    assert_array_equal(RobustPCA(1, scale=True).fit(X).outliers_, expected)


@pytest.mark.parametrize("method", ["auto", "rmvn"])
def test_threads_change_nothing_and_the_input_is_not_written_to(method):
    X = tables.with_cluster(0, 20_000, 8, 0.1, True, 1)[0]
    X.flags.writeable = False
    one, two = (RobustPCA(method=method, n_jobs=n_jobs).fit(X) for n_jobs in (1, 2))
    assert_array_equal(one.components_, two.components_)
    assert_array_equal(one.score_samples(X), two.score_samples(X))


def test_the_distances_are_those_of_the_textbook(frame):
    model = RobustPCA(2, scale=True).fit(frame)
    report, scores = model.diagnose(frame), model.transform(frame)
    centred = (frame - frame.mean()).to_numpy()
    classical = (centred @ np.linalg.inv(frame.cov()) * centred).sum(axis=1)
    assert_allclose(report.classical_distance**2, classical, rtol=1e-6)
    assert_allclose(report.score_distance**2, (scores**2 / model.explained_variance_).sum(axis=1))
    residuals = (frame - model.inverse_transform(scores)) / model.scale_
    assert_allclose(report.orthogonal_distance, np.linalg.norm(residuals, axis=1))
    shares = np.linalg.eigvalsh(frame.corr())[::-1] / 3
    assert_allclose(model.classical_explained_variance_ratio_, shares[:2])
    whole = RobustPCA().fit(frame).diagnose(frame)
    assert_allclose(whole.score_distance, whole.robust_distance, rtol=1e-6)


def test_labels_are_kept(frame):
    model = RobustPCA(2).set_output(transform="pandas").fit(frame)
    report, scores = model.diagnose(frame), model.transform(frame)
    assert report.index.equals(frame.index)
    assert scores.index.equals(frame.index)
    assert list(scores) == ["robustpca0", "robustpca1"]
    assert report.blame["2024-01-06"] == ("b",)
    with pytest.raises(InputError, match="same order"):
        model.predict(frame[["c", "b", "a"]])


def test_blame_lists_the_worst_column_first():
    model = RobustPCA().fit(np.random.default_rng(0).normal(size=(300, 5)))
    rows = [[0, 20, 0, -90, 0], [np.nan, 0, 50, 0, 0], [0, 0, 0, 0, 0]]
    assert list(model.diagnose(rows).blame) == [(3, 1), (2,), ()]


@pytest.mark.parametrize(("share", "count"), [(0.5, 1), (0.9, 2), (0.995, 3)])
def test_a_share_takes_the_fewest_components_that_reach_it(share, count):
    X = np.random.default_rng(0).normal(size=(2000, 4)) * [8, 5, 3, 0.1]
    assert RobustPCA(share - 0.02).fit(X).n_components_ == count


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("units", [[1, 10, 100], [1, 900, 2, 1000, 1], [30, 1]])
def test_scaling_is_advised_where_a_few_columns_drown_the_rest(seed, units):
    X = np.random.default_rng(seed).normal(size=(50, len(units))) * units
    (advice,) = RobustPCA().fit(X).advice_
    assert "the scale option" in advice
    assert RobustPCA(scale=True).fit(X).advice_ == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("width", [30, 200])
def test_spectra_get_no_advice(seed, width):
    rng = np.random.default_rng(seed)
    peaks = np.exp(-(((np.linspace(0, 1, width) - [[0.3], [0.6]]) / 0.12) ** 2))
    X = rng.normal(size=(40, 2)) @ peaks + rng.normal(0, 1e-3, (40, width))
    assert RobustPCA().fit(X).advice_ == []


@pytest.mark.parametrize("method", ["rmvn", "fch", "ogk"])
def test_the_advice_for_few_rows_lowers_the_false_flags(method):
    samples = [tables.normal(seed, 40, 5) for seed in range(5)]
    fits = [RobustPCA(method=method, scale=True).fit(X) for X in samples]
    assert all('method "auto"' in fit.advice_[0] for fit in fits)
    advised = [RobustPCA(scale=True).fit(X) for X in samples]
    assert not any(fit.advice_ for fit in advised)
    assert sum(fit.outliers_.sum() for fit in advised) < sum(fit.outliers_.sum() for fit in fits)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["auto", "classical"])
def test_imputing_fills_only_the_missing_cells_and_the_spreads_are_the_datas(method, seed):
    rng = np.random.default_rng(seed)
    truth = (rng.normal(size=(2000, 1)) + rng.normal(0, 0.01, (2000, 3))) * [1, 10, 100]
    model, X = RobustPCA(1, method).fit(truth), truth.copy()
    X[::7, 1] = np.nan
    filled = model.impute(X)
    np.testing.assert_array_equal(filled[X == X], truth[X == X])
    np.testing.assert_allclose(filled, truth, atol=0.6)
    np.testing.assert_allclose(model.column_spread_, [1, 10, 100], rtol=0.1)
    np.testing.assert_allclose(model.score_spread_**2, model.explained_variance_)
    assert np.isnan(X[::7, 1]).all()


def test_the_repr_sums_up_a_fit():
    model = RobustPCA(1)
    assert repr(model) == "RobustPCA(n_components=1)"
    assert repr(model.fit([(1, 2)] * 12 + [(3, 5)] * 6 + [(9, 0)] * 2)).endswith(
        " <1 of 2 components, 100.0% of the variance; 2 of 20 rows flagged>"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 4}, "from 1 to 3"),
        ({"n_components": 1.5}, "share of the variance"),
        ({"n_components": True}, "n_components"),
        ({"method": "RMVM"}, "one of auto, rmvn"),
        ({"level": 0.975}, "share of clean rows"),
        ({"scale": "no"}, "True or False"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_a_bad_option_is_named_and_leaves_no_fit(frame, options, message):
    model = RobustPCA(**options)
    with pytest.raises(InputError, match=message):
        model.fit(frame)
    with pytest.raises(NotFittedError):
        model.predict(frame)


def test_bad_data_is_named(frame):
    with pytest.raises(InputError, match="column 'town'"):
        RobustPCA().fit(frame.assign(town="Ely"))
    with pytest.raises(InputError, match="infinity"):
        RobustPCA().fit(frame.assign(c=np.inf))
    with pytest.raises(InputError, match="at least 2 rows"):
        RobustPCA().fit(frame[:1])


@pytest.mark.parametrize(
    ("method", "rows", "columns"), [("auto", 9000, 6), ("classical", 9000, 6), ("auto", 40, 90)]
)
def test_a_dask_array_gives_the_result_in_memory(method, rows, columns):
    da = pytest.importorskip("dask.array")
    X = tables.spectra(0, rows, columns)[0]
    if method == "auto":
        X[::7, 2] = np.nan
    lazy = da.from_array(X, ((1, 13, rows - 25, 11), (1, columns - 3, 2)))
    model, expected = (RobustPCA(2, method=method).fit(data) for data in (lazy, X))
    assert_array_equal(model.outliers_, expected.outliers_)
    assert_allclose(model.components_, expected.components_, atol=1e-10)
    scores, labels = model.transform(lazy), model.predict(lazy)
    assert isinstance(scores, da.Array)
    assert isinstance(labels, da.Array)
    assert_allclose(scores.compute(), expected.transform(X), atol=1e-9)
    assert_array_equal(labels.compute(), expected.predict(X))
    assert_frame_equal(model.diagnose(lazy), expected.diagnose(X))
    with pytest.raises(InputError, match="needs all rows at once"):
        RobustPCA(method="rmvn").fit(lazy)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("shape", "count"), [((200, 6), 2), ((200, 6), 6), ((25, 40), 3)])
def test_the_classical_method_gives_what_scikit_learns_pca_does(seed, shape, count):
    X = tables.normal(seed, *shape)
    ours, theirs = RobustPCA(count, "classical").fit(X), PCA(count, svd_solver="full").fit(X)
    for name in ("singular_values_", "noise_variance_", "n_samples_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-9)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-7)
    assert ours.score(X) == pytest.approx(theirs.score(X))
    white = (model.set_params(whiten=True).transform(X) for model in (ours, theirs))
    assert_allclose(*map(np.abs, white), atol=1e-7)


@pytest.mark.parametrize("scale", [False, True])
def test_whitened_scores_and_the_covariance_are_those_of_the_clean_rows(scale):
    X, bad = tables.with_cluster(0, 4000, 4, 0.1, True, 1)
    model = RobustPCA(scale=scale, whiten=True).fit(X)
    assert_allclose(np.cov(model.transform(X[~bad]).T), np.eye(4), atol=0.06)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-9)
    covariance = np.cov(X[~bad].T)
    assert_allclose(model.get_covariance(), covariance, atol=0.06 * covariance.max())
    density = multivariate_normal(model.mean_, model.get_covariance())
    assert model.score(X) == pytest.approx(density.logpdf(X).mean())
