import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Runs an example in an empty folder, and gives its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example"])
    yield lambda name: runpy.run_path(str(EXAMPLES / name))
    assert list(tmp_path.glob("*.png"))


def test_the_recording_gives_the_swimmers(example):
    found = example("recording.py")
    assert np.mean(found["layers"].mask != found["dark_field"]().mask) < 0.005


def test_the_sensor_log_is_mended(example):
    found = example("sensor_log.py")
    assert np.abs(found["mended"].to_numpy() - found["truth"]).max() < 0.3
    lasting = found["parts"].episodes().query("kind != 'spike'")
    assert lasting[["column", "kind"]].to_numpy().tolist() == [
        ["room 9", "stuck"],
        ["room 4", "gap"],
    ]


def test_the_pipeline_does_better_with_robust_components(example):
    r_squared = example("pipeline.py")["r_squared"]
    assert r_squared["robust"] > max(0.9, r_squared["classical"])
