"""Files of format version 2 open, and give what they gave when they were saved."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import robustpca as rp

STORED = Path(__file__).parent / "stored"


def noise(*shape):
    """Free of any random generator, whose numbers may change with NumPy's version."""
    steps = np.arange(np.prod(shape), dtype=float).reshape(shape) ** 2
    return np.sin(steps) + np.sin(2.3 * steps) + np.sin(5.1 * steps)


def matrix(rows, columns, level):
    X = noise(rows, 2) @ noise(3, columns)[1:] + level * noise(rows + 5, columns)[5:]
    X[4, 1] += 50
    return X


def recording():
    frames = 120 + 20 * noise(1, 24, 32) + noise(41, 24, 32)[1:]
    frames[35:, 8:14, 10:18] = 250
    return frames.astype(np.uint8)


TABLES = {
    "robust_pca_tall": (100, 4, 0.1),
    "robust_pca_wide": (14, 30, 0.1),
    "r2pca": (60, 12, 0),
    "r2pca_noisy": (60, 12, 0.1),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_model_of_a_table_opens(name):
    model, X = rp.load(STORED / f"{name}_v2.rpca"), matrix(*TABLES[name])
    with np.load(STORED / "expected_v2.npz") as expected:
        assert_allclose(model.transform(X), expected[f"{name}.transform"], atol=1e-7)
        if name.startswith("robust_pca"):
            assert_allclose(model.score_samples(X), expected[f"{name}.scores"], rtol=1e-7)
            assert model.predict(X)[4] == -1


def test_a_background_model_opens():
    model, frames = rp.load(STORED / "background_v2.rpca"), recording()
    assert (model.sensitivity, model.patience, model.n_frames_) == (1.25, 50, 30)
    layers = model.separate(frames[30:])
    assert layers.mask[5:, 8:14, 10:18].all() and layers.mask.sum() < 1.05 * 5 * 48
    assert np.abs(layers.background - frames[:30].mean(axis=0)).mean() < 0.3


def curve():
    place = np.linspace(0, 6, 300)[:, None]
    X = np.sin(place * [0.3, 0.4, 0.5, 0.6, 0.7, 2]) + 1.5 + 0.03 * noise(300, 6)
    X[::11, 5] = np.nan
    return X


def test_a_model_of_curved_data_repairs_as_it_did():
    repaired = rp.load(STORED / "r2pca_curved_v2.rpca").decompose(curve()).repaired
    assert_allclose(repaired[::11, 5], np.load(STORED / "r2pca_curved_v2.npy"), rtol=1e-7)
