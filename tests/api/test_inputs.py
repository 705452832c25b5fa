import numpy as np
import pandas as pd
import pytest

import robustpca as rp


def spoiled():
    X = np.outer(np.arange(11, 31), np.arange(11, 26)) * 1234.567
    X[2, 3] = 1.65
    return X


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_sparse_frame_gives_the_result_of_a_dense_one(dtype):
    dense = pd.DataFrame(spoiled().astype(dtype))
    sparse = dense.astype(pd.SparseDtype(dtype, 0))
    pd.testing.assert_frame_equal(rp.decompose(sparse).low_rank, rp.decompose(dense).low_rank)
    np.testing.assert_array_equal(*(rp.RobustPCA().fit(X).outliers_ for X in (sparse, dense)))


def test_an_anomaly_has_the_input_value_and_survives_a_mended_input():
    X = spoiled()
    parts = rp.decompose(X)
    assert parts.anomalies()["value"].tolist() == [1.65]
    X[parts.outliers] = 0
    assert parts.anomalies()["value"].tolist() == pytest.approx([1.65])


def test_anomalies_are_listed_after_the_file_is_closed(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        parts = rp.decompose(file.create_dataset("X", data=spoiled()))
        assert parts.anomalies()["value"].tolist() == [1.65]
    assert parts.anomalies()["value"].tolist() == pytest.approx([1.65])


def test_a_legacy_random_state_is_taken():
    assert rp.decompose(spoiled(), random_state=np.random.RandomState(0)).rank == 1
