import os
from pathlib import Path

import numpy as np
import pytest

import robustpca as rp
from benchmarks.cases import error, scattered

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

UNEVEN = ((700, 3, 497, 800), (150, 1, 249))


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_parts_are_lazy_and_match_those_in_memory(client, noise):
    X = scattered(0, 2000, 400, noise=noise, missing=0.05)[0]
    parts, expected = rp.decompose(da.from_array(X, UNEVEN)), rp.decompose(X)
    assert all(isinstance(p, da.Array) for p in (parts.low_rank, parts.sparse, parts.outliers))
    assert (parts.rank, parts.verdict) == (5, expected.verdict)
    low_rank, outliers = da.compute(parts.low_rank, parts.outliers)
    assert error(low_rank, expected.low_rank) < 1e-9
    np.testing.assert_array_equal(outliers, expected.outliers)
    np.testing.assert_allclose(parts.anomalies(5), expected.anomalies(5))


def test_both_estimators_fit_and_transform(client):
    X = scattered(0, 2000, 400, noise=0.1)[0]
    table = np.random.default_rng(0).normal(size=(2000, 6)) * np.arange(1, 7)
    table[:40] += 50
    for kind, data, chunks in ((rp.R2PCA, X, UNEVEN), (rp.RobustPCA, table, (UNEVEN[0], (1, 5)))):
        lazy = da.from_array(data, chunks)
        scores = kind().fit(lazy).transform(lazy)
        assert isinstance(scores, da.Array)
        assert error(scores.compute(), kind().fit_transform(data)) < 1e-8


def test_a_worker_killed_mid_run_changes_nothing(client, tmp_path):
    X, truth = scattered(0, 2000, 400)
    visits = str(tmp_path / "visits")

    def die_on_the_second_visit(block, block_id=None):
        if block_id == (3, 0):
            with Path(visits).open("a") as log:
                log.write("x")
            if Path(visits).read_text() == "xx":
                os._exit(1)
        return block

    lazy = da.from_array(X, UNEVEN).map_blocks(die_on_the_second_visit, meta=np.empty((0, 0)))
    parts = rp.decompose(lazy)
    assert len(Path(visits).read_text()) > 2
    assert error(parts.low_rank.compute(), truth) < 1e-9


def test_infinity_is_named_by_its_place_in_the_whole_array(client):
    X = scattered(0, 2000, 400)[0]
    X[1500:, 300] = np.inf
    with pytest.raises(rp.InputError, match=r"infinity at row 1\d\d\d, column 300"):
        rp.decompose(da.from_array(X, UNEVEN))


def test_the_papers_methods_refuse_a_dask_array():
    with pytest.raises(rp.InputError, match="needs all of X at once"):
        rp.decompose(da.ones((9, 9)), method="pcp")


def test_masked_cells_are_missing():
    X, truth = scattered(0, missing=0.1)
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=-999), -999)
    parts = rp.decompose(da.from_array(masked, 40))
    np.testing.assert_array_equal(parts.outliers.compute(), np.abs(X - truth) > 0)
