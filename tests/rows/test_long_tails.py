"""The default on tables that are far from normal: flags, p-values, groups and components."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.linalg import subspace_angles

from benchmarks import labelled, matrices, ordinary, tables
from robustpca import RobustPCA, load

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = pytest.mark.parametrize("seed", range(3))


def flags(X):
    return RobustPCA().fit(X).outliers_


@seeds
@pytest.mark.parametrize("rows", [300, 3000])
@pytest.mark.parametrize("kind", ordinary.KINDS)
def test_ordinary_data_is_ordinary_in_any_units_and_its_faults_are_found(kind, rows, seed):
    rng = np.random.default_rng(seed)
    X = kind(rng, rows)
    found, width = flags(X), X.shape[1]
    assert found.mean() < 0.09
    units = rng.choice([-1, 1], width) * 10 ** rng.uniform(-3, 3, width)
    assert_array_equal(flags((X + rng.normal(0, 100, width)) * units), found)
    assert flags(ordinary.with_faults(X, rng))[:3].all()


@seeds
@pytest.mark.parametrize("samples", [12, 24])
def test_one_spoilt_sample_among_a_few_of_many_genes_is_found(samples, seed):
    rng = np.random.default_rng(seed)
    means = np.tile(rng.lognormal(4, 2, 2000), (samples, 1))
    means[::2, :100] *= 3
    means[5] *= rng.lognormal(0, 0.8, 2000)
    found = flags(np.log2(1 + rng.poisson(means * rng.gamma(20, 1 / 20, means.shape))))
    assert found[5] and found.sum() <= 3


@seeds
@pytest.mark.parametrize(
    ("shape", "share"), [((200, 100), 0.02), ((3000, 20), 0.06), ((300, 12), 0.18)]
)
@pytest.mark.parametrize("size", [10, 1000])
def test_bad_cells_in_most_rows_do_not_move_the_components(size, shape, share, seed):
    rng = np.random.default_rng(seed)
    clean = rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1])) / 2
    clean += rng.normal(0, 0.5, shape)
    bad = rng.random(shape) < share
    model = RobustPCA(2).fit(clean + bad * size * rng.choice([-1, 1], shape))
    axes = np.linalg.svd(clean - clean.mean(axis=0), full_matrices=False).Vh[:2]
    assert np.degrees(subspace_angles(model.components_.T, axes.T).max()) < 5
    assert model.outliers_[bad.any(axis=1)].mean() > 0.9
    assert model.outliers_[~bad.any(axis=1)].mean() < 0.15


@seeds
@pytest.mark.parametrize("columns", [2, 8])
def test_p_values_are_uniform_on_normal_rows_and_tiny_for_gross_ones(columns, seed):
    X = tables.normal(seed, 3000, columns)
    X[:5, 0] += 30 * X[:, 0].std()
    p_values = RobustPCA().fit(X).diagnose(X).p_value
    assert (p_values[:5] < 1e-20).all()
    assert np.quantile(p_values[5:], [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.03)


@pytest.mark.parametrize("level", [0.005, 0.025, 0.1])
@pytest.mark.parametrize("shape", [(500, 6), (40, 90)])
@pytest.mark.parametrize("method", ["auto", "spherical"])
def test_a_row_is_flagged_if_its_p_value_is_under_the_level(method, shape, level):
    X = np.random.default_rng(0).standard_t(4, shape)
    report = RobustPCA(method=method, level=level).fit(X).diagnose(X)
    assert_array_equal(report.p_value < level, report.outlier)


@seeds
@pytest.mark.parametrize("columns", [3, 12])
def test_clusters_get_numbers_by_size_in_any_batch_and_after_saving(columns, seed, tmp_path):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, columns))
    X[:40, 0] += 12
    X[40:130, 1] -= 15
    X[130:133] *= 25
    model = RobustPCA().fit(X)
    report = model.diagnose(X)
    assert report.outlier[:130].all()
    assert_array_equal(report.group, np.repeat([2, 1, 0], [40, 90, 870]))
    model.save(tmp_path / "fit")
    assert load(tmp_path / "fit").diagnose(X[39:41]).group.tolist() == [2, 1]


@seeds
@pytest.mark.parametrize("kind", [ordinary.heavy_tails, ordinary.detection_limits])
def test_a_long_tail_is_no_group(kind, seed):
    X = kind(np.random.default_rng(seed), 1500)
    assert not RobustPCA().fit(X).diagnose(X).group.any()


def test_the_labelled_tables_are_ranked_well_with_few_false_flags(shared):
    found = [
        labelled.quality(*rest) for _, *rest in labelled.labelled_tables(shared / "data/labelled")
    ]
    ranking, false_flags, caught = np.mean(found, axis=0)
    assert ranking >= 0.745 and false_flags <= 0.05 and caught >= 0.3


@pytest.mark.parametrize("kind", ["scattered", "cluster"])
def test_gross_rows_hardly_move_the_components_of_a_real_matrix(shared, kind):
    X = matrices.real_matrices(shared / "data/matrices")["philips"]
    ours, *peers = labelled.angles(X, kind)
    assert ours < min(*peers, 3)


@seeds
@pytest.mark.parametrize("share", [0.2, 0.3, 0.4])
@pytest.mark.parametrize("kind", [ordinary.heavy_tails, ordinary.detection_limits])
def test_many_scattered_gross_rows_do_not_pass_for_a_tail(kind, share, seed):
    rng = np.random.default_rng(seed)
    X, count = kind(rng, 500), int(500 * share)
    X[:count] += 15 * X.std(axis=0) * rng.normal(size=X[:count].shape)
    found = flags(X)
    assert found[:count].mean() > 0.98 and found[count:].mean() < 0.12


@seeds
@pytest.mark.parametrize("codes", [2, 8])
def test_codes_in_a_steady_column_are_flagged_beside_one_hot_columns(codes, seed):
    X = np.c_[ordinary.one_hot(np.random.default_rng(seed), 400), np.full(400, 1013.0)]
    X[:codes, -1] = -999
    found = flags(X)
    assert found[:codes].all() and found[codes:].mean() < 0.06


def test_the_glass_spectra_taken_after_the_detector_was_cleaned_are_flagged(shared):
    assert flags(matrices.real_matrices(shared / "data/matrices")["glass"])[142:].all()


@seeds
@pytest.mark.parametrize(("rows", "share"), [(500, 0.15), (2000, 0.08), (2000, 0.15), (6000, 0.1)])
@pytest.mark.parametrize("shift", [5.5, -6])
def test_rows_shifted_in_one_column_are_not_its_long_tail(seed, rows, share, shift):
    X, shifted = tables.shifted(seed, rows, share, shift)
    found = flags(X)
    assert found[shifted].mean() > 0.9 and 0.008 < found[~shifted].mean() < 0.05


@pytest.mark.parametrize("seed", range(10))
def test_rows_that_lack_the_telling_cell_do_not_fill_the_gap_before_a_cluster(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 2)) @ rng.normal(size=(2, 6)) / 2**0.5 + rng.normal(0, 0.5, (600, 6))
    X /= np.sqrt(rng.chisquare(5, (600, 1)) / 5)
    shifted = rng.random(600) < 0.2
    X[shifted, 0] += 14
    X[rng.random(X.shape) < 0.15] = np.nan
    flags = RobustPCA().fit(X).outliers_
    assert flags[shifted & ~np.isnan(X[:, 0])].mean() > 0.95 and flags[~shifted].mean() < 0.1
