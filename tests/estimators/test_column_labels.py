"""Column labels that are not strings are held to, as strings are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer

import robustpca as rp

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.parametrize("estimator", [rp.RobustPCA, rp.R2PCA]),
]
X = np.outer(np.random.default_rng(0).uniform(1, 9, 40), [1, 2, 3, 5, 7, 11])
YEARS = pd.DataFrame(X, columns=range(2020, 2026))


@pytest.mark.parametrize(
    "labels",
    [
        YEARS.columns,
        range(6),
        pd.date_range("2024-01-01", periods=6),
        pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]]),
        ["a", 1, 2, 3.5, "b", 5],
    ],
)
def test_another_order_is_refused_also_after_saving(estimator, labels, tmp_path):
    frame = pd.DataFrame(X, columns=labels)
    fitted = estimator(1).fit(frame)
    fitted.save(tmp_path / "fit")
    for model in (fitted, rp.load(tmp_path / "fit")):
        assert_allclose(model.transform(frame), fitted.transform(X))
        with pytest.raises(rp.InputError, match="another order"):
            model.transform(frame.iloc[:, ::-1])


def test_other_labels_are_named(estimator):
    later = YEARS.rename(columns=lambda year: year + 1)
    for frame in (YEARS, YEARS.rename(columns=str)):
        with pytest.raises(rp.InputError, match="it lacks 2020; it adds 2026"):
            estimator(1).fit(frame).transform(later)


def test_the_same_labels_as_text_and_bare_positions_pass(estimator):
    model = estimator(1).fit(YEARS)
    for frame in (YEARS.rename(columns=str), pd.DataFrame(X)):
        assert_allclose(model.transform(frame), model.transform(YEARS))


def test_a_refit_forgets_the_labels(estimator):
    assert not hasattr(estimator(1).fit(YEARS).fit(X), "column_labels_")


def test_a_column_transformer_still_names_its_output(estimator):
    steps = make_column_transformer((estimator(1), list(range(6)))).fit(YEARS)
    assert len(steps.get_feature_names_out()) == 1
