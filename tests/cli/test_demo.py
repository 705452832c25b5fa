import json

import numpy as np
import pytest
from click.testing import CliRunner
from recording_files import load_video

from robustpca.cli.main import main
from robustpca.datasets import dark_field


def test_the_demo_reports_how_close_its_files_are_to_the_truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["demo"], catch_exceptions=False)
    folder, scene = tmp_path / "robustpca-demo", dark_field()
    assert np.abs(load_video(folder / "input.mp4") - scene.frames.clip(0, 255)).max() <= 0.5
    mask = load_video(folder / "mask.mp4") > 0
    score = 2 * (mask & scene.mask).sum() / (mask.sum() + scene.mask.sum())
    assert f"F-measure of {score:.3f}" in result.stdout
    truth = json.loads((folder / "summary.json").read_text())["against_truth"]
    assert truth["mask_f"] == pytest.approx(score)
    assert score > 0.9
    assert truth["background_error"] < 0.03
    assert f"F-measure of {score:.3f}" in (folder / "report.html").read_text(encoding="utf-8")
    assert "--force" in CliRunner().invoke(main, ["demo"]).stderr


def test_the_demo_leaves_a_file_of_the_same_name_alone(tmp_path):
    (tmp_path / "input.mp4").write_text("mine")
    result = CliRunner().invoke(main, ["demo", "-o", str(tmp_path)])
    assert "already holds input.mp4" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
