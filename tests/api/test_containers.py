"""Other libraries' containers give what pandas gives."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tifffile
from pytest import importorskip

import robustpca as rp
from robustpca.base.blocks import read_cells
from robustpca.base.containers import in_frame_order

CONTAINERS = {
    "polars": lambda log: importorskip("polars").from_pandas(log.reset_index()),
    "lazy polars": lambda log: CONTAINERS["polars"](log).lazy(),
    "arrow": lambda log: pa.Table.from_pandas(log.reset_index(), preserve_index=False),
    "arrow-backed": lambda log: (
        log.reset_index().convert_dtypes(dtype_backend="pyarrow").set_index("when")
    ),
    "xarray": lambda log: importorskip("xarray").DataArray(log),
    "turned xarray": lambda log: CONTAINERS["xarray"](log).T,
    "xarray dataset": lambda log: importorskip("xarray").Dataset(log),
    "dask": lambda log: importorskip("dask.dataframe").from_pandas(log, 3),
}


def frozen_log(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 5)) + rng.normal(50, 0.1, (400, 5))
    values[200:240, 1], values[7, 3] = 50, np.nan
    return pd.DataFrame(
        values, pd.date_range("2024", periods=400, freq="h", name="when"), [*"abcde"]
    )


@pytest.mark.parametrize("kind", CONTAINERS)
@pytest.mark.parametrize("seed", range(2))
def test_a_log_gives_the_same_episodes(kind, seed):
    log = frozen_log(seed)
    wanted, found = rp.decompose(log), rp.decompose(CONTAINERS[kind](log))
    assert len(wanted.episodes()) and found.findings() == wanted.findings()
    pd.testing.assert_frame_equal(found.episodes(), wanted.episodes(), check_dtype=False)
    np.testing.assert_allclose(found.repaired, wanted.repaired)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_the_estimators_give_the_same_results(kind):
    log = frozen_log(0)
    other = CONTAINERS[kind](log)
    found, wanted = rp.RobustPCA(2).fit(other), rp.RobustPCA(2).fit(log)
    pd.testing.assert_frame_equal(found.diagnose(other), wanted.diagnose(log), check_freq=False)
    for name in ("transform", "predict", "decision_function", "impute"):
        np.testing.assert_allclose(getattr(found, name)(other), getattr(wanted, name)(log))
    np.testing.assert_allclose(rp.R2PCA().fit_transform(other), rp.R2PCA().fit_transform(log))
    assert rp.robust_covariance(other, "auto").location.index.tolist() == list(log)
    everything = slice(None), np.arange(5)
    np.testing.assert_array_equal(read_cells(other, *everything), read_cells(log, *everything))
    assert rp.plots.profiles(found, other).has_data()


@pytest.mark.parametrize("kind", ["date32", "timestamp[us, tz=Europe/Oslo]"])
def test_arrows_dates_are_times(kind):
    days = pd.date_range("2024", periods=400)
    times = pd.Series(days.date if kind == "date32" else days.tz_localize("UTC"))
    times = times.astype(f"{kind}[pyarrow]")
    log = frozen_log(0)
    assert rp.decompose(log.set_axis(times), period="7D").period == 7
    assert rp.decompose(log.to_numpy(), times=times, period="7D").period == 7


@pytest.mark.parametrize("axes", ["y x time", "x t y", "c x y frame", "time z y x", "a b d"])
def test_an_xarrays_frames_are_put_in_order(axes):
    sizes = {"y": 4, "b": 4, "x": 5, "d": 5, "c": 3, "z": 1}
    shape = [sizes.get(axis, 9) for axis in axes.split()]
    frames = importorskip("xarray").DataArray(np.zeros(shape), dims=axes.split())
    assert in_frame_order(frames).shape == (9, 4, 5) + (3,) * ("c" in axes)


def passing_square(seed, count=40):
    rng = np.random.default_rng(seed)
    frames = rng.normal(rng.uniform(60, 120, (24, 50)), 2, (count, 24, 50))
    for time, frame in enumerate(frames):
        frame[9:15, time % 44 :][:, :6] = 230
    return frames


@pytest.mark.parametrize("axes", ["y x time", "x time y"])
def test_an_xarray_is_separated_along_its_time(axes):
    frames = passing_square(0)
    named = importorskip("xarray").DataArray(frames, dims=["time", "y", "x"])
    turned, wanted = named.transpose(*axes.split()), rp.separate(frames).mask
    assert wanted.any() and (rp.separate(turned).mask == wanted).all()
    masks = [mask for *_, mask in rp.BackgroundModel().fit(turned).stream(turned, fitted=True)]
    np.testing.assert_array_equal(masks, wanted)


@pytest.mark.parametrize("seed", range(2))
def test_a_file_gives_its_frames_layers_in_its_own_units(tmp_path, seed):
    frames = passing_square(seed).astype(np.uint16)
    scales = {"axes": "TYX", "TimeIncrement": 0.5, "PhysicalSizeX": 2}
    tifffile.imwrite(tmp_path / "a.ome.tif", frames, metadata=scales)
    found, wanted = rp.separate(rp.read_recording(tmp_path / "a.ome.tif")), rp.separate(frames)
    for name in "frames", "background", "foreground", "mask", "labels":
        np.testing.assert_array_equal(getattr(found, name), getattr(wanted, name))
    assert found.tracks()["speed"].tolist() == pytest.approx([4], rel=0.02)


def test_a_file_is_separated_without_being_loaded(tmp_path):
    np.save(tmp_path / "a.npy", frames := passing_square(0, 1000))
    model, recording = rp.BackgroundModel().fit(frames), rp.read_recording(tmp_path / "a.npy")
    model.separate(recording[:9], fitted=True)  # Compiling takes memory too.
    tracemalloc.start()
    layers = model.separate(recording, fitted=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert layers.mask.any() and peak < frames.nbytes / 2
