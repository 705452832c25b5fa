import numpy as np
import pytest

import robustpca as rp
from benchmarks.cases import error, scattered
from robustpca.base import blocks


class Counted:
    """A chunked store that counts how often each chunk of rows is decoded."""

    def __init__(self, X, rows):
        self.X, self.shape, self.dtype, self.chunks = X, X.shape, X.dtype, (rows, X.shape[1])
        self.decoded = np.zeros(-(-len(X) // rows), int)
        self.largest = 0

    def __getitem__(self, key):
        self.decoded[np.unique(np.arange(len(self.X))[key[0]] // self.chunks[0])] += 1
        self.largest = max(self.largest, self.X[key].size)
        return self.X[key].copy()


def memory_map(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def zarr_array(X, folder):
    zarr = pytest.importorskip("zarr")
    return zarr.create_array(folder / "X.zarr", data=X, chunks=(170, 130))


def hdf5_dataset(X, folder):
    h5py = pytest.importorskip("h5py")
    return h5py.File(folder / "X.h5", "w").create_dataset("X", data=X, chunks=(170, 130))


@pytest.mark.parametrize("store", [memory_map, zarr_array, hdf5_dataset])
@pytest.mark.parametrize(("noise", "slab"), [(0, 200_000), (0.01, 200_000), (0, 60_000)])
def test_a_stored_array_gives_the_result_in_memory(tmp_path, monkeypatch, store, noise, slab):
    monkeypatch.setattr(blocks, "_SLAB_CELLS", slab)
    X = scattered(0, 1200, 300, noise=noise)[0]
    stored = store(X, tmp_path)
    model, expected = rp.R2PCA().fit(stored), rp.R2PCA().fit(X)
    assert model.verdict_ == expected.verdict_
    assert error(model.components_, expected.components_) < 1e-9
    assert error(model.transform(stored), expected.transform(X)) < 1e-9


@pytest.mark.parametrize(("noise", "passes"), [(0, 2), (0.01, 3)])
def test_a_fit_decodes_each_chunk_at_most_three_times(monkeypatch, noise, passes):
    monkeypatch.setattr(blocks, "_SLAB_CELLS", 600_000)
    store = Counted(scattered(0, 8000, 300, noise=noise)[0], rows=500)
    assert rp.R2PCA().fit(store).n_components_ == 5
    assert store.decoded.max() == passes
    assert store.largest <= 600_000


def test_infinity_outside_the_sample_is_named():
    X = scattered(0, 3000, 300)[0]
    X[2999, 17] = -np.inf
    with pytest.raises(rp.InputError, match="infinity at row 2999, column 17"):
        rp.decompose(X)
