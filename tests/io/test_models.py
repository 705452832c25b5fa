import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError

from benchmarks import tables
from robustpca import InputError, RobustPCA, load


@pytest.fixture
def saved(tmp_path):
    RobustPCA(1).fit(tables.normal(0, 30, 2)).save(tmp_path / "fit.rpca")
    return tmp_path / "fit.rpca"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["model.json"])
    change(header)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "model.json": json.dumps(header)}.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("method", "shape"),
    [("auto", (300, 4)), ("auto", (20, 50)), ("rmvn", (60, 3)), ("spherical", (60, 3))],
)
def test_a_loaded_model_is_the_saved_one(tmp_path, method, shape):
    X = pd.DataFrame(np.random.default_rng(0).lognormal(size=shape)).add_prefix("größe ")
    model = RobustPCA(np.int64(2), method, scale=True).fit(X)
    model.save(tmp_path / "fit")
    loaded = load(str(tmp_path / "fit"))
    assert loaded.get_params() == model.get_params()
    assert vars(loaded).keys() == vars(model).keys()
    for name in (name for name in vars(model) if name.endswith("_")):
        assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
    new = 3 * X.mask(np.eye(*shape, dtype=bool) & (method == "auto"))
    assert_frame_equal(loaded.diagnose(new), model.diagnose(new))
    assert_allclose(loaded.transform(new), model.transform(new))


def stored_table(kind):
    """The rows behind tests/io/stored/robust_pca_KIND_v1.rpca, free of any random generator."""
    waves = np.sin(np.outer(np.arange(200) ** 2, np.arange(1, 21)))
    X = np.exp(waves[:, :3] + waves[:, 3:6]) if kind == "tall" else waves[:12]
    X[4, 1] = 900
    return pd.DataFrame(X).add_prefix("x")


@pytest.mark.parametrize(
    ("kind", "distances", "scores"),
    [
        ("tall", [0.4529381, 0.5460083, 0.2097149, 0.04577927], [0.1080401, -0.1723041]),
        ("wide", [2.613625, 1.592391, 0.8429432, 4.061117], [-1.406451, 0.7057058]),
    ],
)
def test_files_of_format_version_1_still_open(kind, distances, scores):
    model, X = load(Path(__file__).parent / f"stored/robust_pca_{kind}_v1.rpca"), stored_table(kind)
    report = model.diagnose(X)
    assert_array_equal(report.outlier, model.outliers_)
    assert report.blame[4] == ("x1",)
    assert_allclose(report.iloc[1, :4].astype(float), distances, rtol=1e-5)
    assert_allclose(model.transform(X)[1], scores, rtol=1e-5)


def test_a_generator_as_the_random_state_does_not_stop_saving(tmp_path):
    model = RobustPCA(random_state=np.random.RandomState(1)).fit(tables.normal(0, 30, 2))
    model.save(tmp_path / "fit")
    assert_array_equal(load(tmp_path / "fit").components_, model.components_)


def test_a_file_is_replaced_only_when_asked(saved):
    before, other = saved.read_bytes(), RobustPCA().fit(tables.normal(1, 30, 3))
    with pytest.raises(InputError, match="overwrite=True"):
        other.save(saved)
    assert saved.read_bytes() == before
    other.save(saved, overwrite=True)
    assert load(saved).n_features_in_ == 3
    assert list(saved.parent.iterdir()) == [saved]


def test_an_interrupted_save_leaves_the_old_file_alone(saved, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    before, model = saved.read_bytes(), load(saved)
    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(saved, overwrite=True)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_paths_and_models_that_cannot_be_used_are_named(saved):
    with pytest.raises(InputError, match=r"cannot write.*No such file"):
        load(saved).save(saved.parent / "nowhere" / "fit")
    with pytest.raises(InputError, match=r"cannot read.*No such file"):
        load(saved.parent / "absent")
    with pytest.raises(NotFittedError):
        RobustPCA().save(saved.parent / "unfitted")


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, lambda header: header.update(version=4))
    with pytest.raises(InputError, match=r"version 4.*upgrade"):
        load(saved)


@pytest.mark.parametrize(
    "change",
    [
        lambda header: header.update(format="other"),
        lambda header: header.update(estimator="load"),
        lambda header: header.update(version="one"),
        lambda header: header["arrays"].remove("mean_"),
        lambda header: header["values"].pop("robust.cutoff"),
        lambda header: header["values"].update(n_features_in_=5),
    ],
)
def test_a_file_with_wrong_fields_is_refused(saved, change):
    rewrite(saved, change)
    with pytest.raises(InputError, match="not a saved robustpca model"):
        load(saved)


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=np.ones(3))
    (tmp_path / "pickled").write_bytes(pickle.dumps(RobustPCA()))
    (tmp_path / "empty").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="not a saved robustpca model"):
            load(path)


def test_a_damaged_file_is_refused_or_gives_the_same_model(saved):
    rng, whole, X = np.random.default_rng(0), saved.read_bytes(), tables.normal(1, 5, 2)
    expected, refused = load(saved).score_samples(X), 0
    for trial in range(300):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] ^= 1 << rng.integers(8)
        saved.write_bytes(damaged if trial % 5 else whole[: rng.integers(len(whole))])
        try:
            assert_array_equal(load(saved).score_samples(X), expected)
        except InputError:
            refused += 1
    assert refused > 150
