"""Rows are drawn by how sure their flag is, or in the colours of their labels."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose

import robustpca as rp

pytestmark = pytest.mark.filterwarnings("error")
seeds = pytest.mark.parametrize("seed", range(3))


def species(seed, count=150, names=("_a", "$b^$", "c")):
    rng = np.random.default_rng(seed)
    kind = np.arange(count) % len(names)
    X = rng.normal(size=(count, 4)) + np.outer(kind, [2, 2, 0, 0])
    index = [f"s{number}" for number in range(count)]
    return pd.DataFrame(X, index), pd.Series(np.array(names)[kind], index, name="$species^$")


def keys_of(ax):
    ax.figure.draw_without_rendering()
    legend = ax.get_legend()
    names = [text.get_text() for text in legend.get_texts()]
    return dict(zip(names, legend.legend_handles, strict=True))


def marks_of(ax, name):
    colour = to_hex(keys_of(ax)[name].get_color())
    filled = (marks for marks in ax.collections if len(marks.get_facecolor()))
    return next(marks for marks in filled if to_hex(marks.get_facecolor()[0]) == colour)


@seeds
@pytest.mark.parametrize("plot", ["scores", "biplot"])
@pytest.mark.parametrize("form", [list, np.asarray, pd.Categorical, lambda labels: labels[::-1]])
def test_each_kind_has_its_own_rows_in_the_colour_of_its_key(seed, plot, form):
    X, labels = species(seed)
    model = rp.RobustPCA().fit(X)
    ax = getattr(rp.plots, plot)(model, X, labels=form(labels))
    for name in labels.unique():
        expected = model.transform(X)[labels == name, :2]
        assert_allclose(marks_of(ax, name).get_offsets(), expected)


def test_rare_kinds_and_blanks_share_one_colour():
    X, labels = species(0, 4000, [f"k{number}" for number in range(20)])
    model = rp.RobustPCA().fit(X)
    keys = keys_of(rp.plots.scores(model, X, labels=labels))
    assert len({(key.get_color(), key.get_marker()) for key in keys.values()}) == len(keys) == 13
    assert "others" in keys
    few = labels.where(labels.isin(["k1", "k2"]))
    assert list(keys_of(rp.plots.scores(model, X, labels=few))) == ["k1", "k2", "no label"]


def test_a_measurement_gets_a_colour_bar():
    X, _ = species(0)
    ax = rp.plots.scores(rp.R2PCA().fit(X), X, labels=X[2].rename("dose"))
    assert_allclose(ax.collections[0].get_array(), X[2])
    assert ax.collections[0].colorbar.ax.get_xlabel() == "dose"


@seeds
def test_an_error_gets_a_ring_and_a_whole_species_does_not(seed):
    X, labels = species(seed)
    X.loc[labels == "c", 3] += 25
    X.iloc[0, 2] = 60
    model = rp.RobustPCA().fit(X)
    assert model.outliers_[labels == "c"].all()
    rings = rp.plots.scores(model, X, labels=labels).collections[-1]
    assert_allclose(rings.get_offsets(), model.transform(X)[:1, :2])
    assert "c" not in keys_of(rp.plots.scores(model, X, labels=labels, outliers=False))


@pytest.mark.parametrize("labels", ["species", ["a", "b"], np.zeros((150, 2))])
def test_labels_that_do_not_match_the_rows_are_refused(labels):
    X, _ = species(0)
    with pytest.raises(rp.InputError, match="one value for each of the 150 rows"):
        rp.plots.scores(rp.RobustPCA().fit(X), X, labels=labels)


@seeds
@pytest.mark.parametrize(("count", "name"), [(2, "clear outlier"), (8, "separate group")])
def test_gross_errors_are_drawn_larger_and_deeper_than_borderline_rows(seed, count, name):
    X = np.random.default_rng(seed).normal(size=(400, 4))
    X[:count, 0] += 200
    ax = rp.plots.dd_plot(rp.RobustPCA().fit(X), X)
    gross, mild = marks_of(ax, name), marks_of(ax, "borderline")
    assert len(gross.get_offsets()) == count
    assert gross.get_sizes()[0] > 1.5 * mild.get_sizes()[0]
    assert gross.get_facecolor()[0, :3].sum() < mild.get_facecolor()[0, :3].sum()


def test_profiles_draws_the_rows_that_are_asked_for():
    X, _ = species(0)
    model = rp.RobustPCA().fit(X)
    curve = rp.plots.profiles(model, X, rows=["s7"]).lines[-1]
    assert_allclose(curve.get_ydata(), (X.loc["s7"] - model.mean_) / model.column_spread_)
