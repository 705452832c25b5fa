import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import robustpca as rp
from benchmarks.cases import error, scattered, unusual
from robustpca.api import destinations
from robustpca.base import blocks
from robustpca.cli import bad_cells
from robustpca.cli.main import main
from robustpca.io.tables.on_disk import NpyRows


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `matrix` on an array, in slabs so small that it takes many."""
    monkeypatch.setattr(blocks, "_SLAB_CELLS", 400_000)

    def on(X):
        np.save(tmp_path / "X.npy", X)
        return CliRunner().invoke(
            main, ["matrix", str(tmp_path / "X.npy"), "-o", str(tmp_path / "out")]
        )

    return on


@pytest.mark.parametrize(
    "X",
    [
        scattered(0, 1500, 300, missing=0.02)[0],
        scattered(0, 1500, 300, noise=0.01)[0].astype(">f4"),
        np.asfortranarray(scattered(0, 1500, 300)[0]),
        scattered(0, 40, 12000, 2)[0],
        unusual("rare rows", 0, 1500, 300)[0],
    ],
    ids=["missing", "noisy big-endian", "Fortran order", "wide", "two passes"],
)
def test_the_files_hold_the_result_in_memory(run, tmp_path, X):
    assert run(X).exit_code == 0
    expected, out = rp.decompose(X), tmp_path / "out"
    assert error(np.load(out / "low_rank.npy"), expected.low_rank) < 1e-6
    np.testing.assert_array_equal(np.load(out / "sparse.npy") != 0, expected.outliers)
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["outliers"], summary["missing_cells"]) == (
        expected.outliers.sum(),
        np.isnan(X).sum(),
    )
    listed = pd.read_csv(out / "anomalies.csv")
    assert len(listed) == summary["outliers"]
    np.testing.assert_array_equal(
        listed[["row", "column"]][:50] - 1, expected.anomalies(50)[["row", "column"]]
    )


def test_a_long_list_is_cut_to_its_worst_cells_and_memory_stays_small(run, tmp_path, monkeypatch):
    for module in (destinations, bad_cells):
        monkeypatch.setattr(module, "MOST_LISTED", 500)
    X, truth = scattered(0, 20000, 400)
    run(X[:300])  # loads everything
    (tmp_path / "out").rename(tmp_path / "first")
    tracemalloc.start()
    result = run(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "anomalies.csv lists the worst 500" in result.output
    scores = pd.read_csv(tmp_path / "out" / "anomalies.csv")["score"]
    np.testing.assert_allclose(scores, np.sort(np.abs(X - truth), axis=None)[:-501:-1])
    assert peak < X.nbytes / 2


def test_an_interrupted_run_leaves_nothing(run, tmp_path, monkeypatch):
    write = NpyRows.__setitem__

    def interrupted(self, rows, values):
        if rows.start > 1000:
            raise KeyboardInterrupt
        write(self, rows, values)

    monkeypatch.setattr(NpyRows, "__setitem__", interrupted)
    assert run(scattered(0, 1500, 300)[0]).exit_code == 1
    assert [path.name for path in tmp_path.iterdir()] == ["X.npy"]


def test_infinity_is_named_as_the_results_count_rows(run):
    X = scattered(0, 1500, 300)[0]
    X[1499, 0] = np.inf
    assert "infinity at row 1500, column '1'" in run(X).output
