"""The reproduction, at a few trials a setting."""

import re

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.papers import noise, olive, recovery, scenes, theorem, timing
from benchmarks.papers.__main__ import main
from benchmarks.papers.page import DOCS, Page
from robustpca.datasets import night_sky


def run(tmp_path, *arguments):
    return CliRunner().invoke(main, ["--docs", str(tmp_path), *map(str, arguments)])


def small_sky(noise):
    return night_sky(n_stars=5, n_objects=1, count=30, shape=(20, 24), rank=2, noise=noise)


SHRUNK = [
    (theorem, {"SIDE": 60, "TRIALS": 1, "RANKS": (1, 2)}),
    (recovery, {"FRACTIONS": (0.05,), "COHERENCES": (1,), "TRIALS": 1, "CLOSER_TRIALS": 1}),
    (noise, {"NOISES": (1e-6, 1e-4), "TRIALS": 1, "CLOSER_TRIALS": 1}),
    (timing, {"SHAPES": dict.fromkeys("ab", ((60, 60), (60, 70), (60, 80)))}),
    (scenes, {"SCENES": {"astronomy": (small_sky, 2, 0.0)}}),
    (olive, {"RUNS": 2, "CLEAN_RUNS": 1}),
]


def test_the_command_rewrites_each_measured_part_and_keeps_the_prose(tmp_path, monkeypatch):
    for module, settings in SHRUNK:
        for name, value in settings.items():
            monkeypatch.setattr(module, name, value)
    measured = re.compile(r"<!-- (.+?) -->(.*?)<!-- /\1 -->", re.S)
    before = (DOCS / "papers.md").read_text(encoding="utf-8")
    result = run(tmp_path)
    assert result.exit_code == 0, result.exception
    after = (tmp_path / "papers.md").read_text(encoding="utf-8")
    assert measured.sub("", after) == measured.sub("", before)
    kept = set(measured.findall(before)) & set(measured.findall(after))
    assert [name for name, _ in kept] == ["buxton"]
    figures = re.findall(r"\]\((figures/.+?)\)", after)
    assert len(figures) == 5
    assert all((tmp_path / figure).is_file() for figure in figures)


def test_filling_twice_leaves_only_the_second_text(tmp_path):
    page = Page(tmp_path)
    page.fill("theorem", "first try")
    page.fill("theorem", "second try")
    text = page.path.read_text(encoding="utf-8")
    assert "<!-- theorem -->\n\nsecond try\n\n<!-- /theorem -->" in text
    assert "first try" not in text


def test_the_theorems_errors_meet_its_assumption():
    where = theorem.allowed_errors(np.random.default_rng(0), rank=2, alpha=2)
    assert set(where.sum(axis=0)) == {498 // 18}
    assert where.sum(axis=1).max() <= 498 / 6


def test_buxtons_example_matches_the_paper(tmp_path, shared):
    result = run(tmp_path, "buxton", "--buxton", shared / "data/tables/buxton.csv")
    assert "1.3323400, 1.1548879, 0.9988643, 0.8182741, 0.4730769<br>" in result.output
    assert "leaves out rows 24, 47, 61, 62, 63, 64, 65, 85," in result.output


def test_recordings_are_drawn_and_other_files_are_passed_over(tmp_path):
    folder = tmp_path / "recordings"
    folder.mkdir()
    np.save(folder / "sky.npy", small_sky(0.1).frames)
    (folder / "notes.txt").write_text("not a recording")
    result = run(tmp_path, "recordings", "--recordings", folder, "--pictures", tmp_path / "out")
    assert "skipped notes.txt" in result.output
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["sky.npy.png"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["buxton"], "needs --buxton"),
        (["buxton", "--buxton", DOCS.parent / "LICENSE"], "is not Buxton's table"),
        (["--pictures", DOCS / "figures"], "outside the project"),
    ],
)
def test_bad_options_get_one_message(tmp_path, arguments, message):
    result = run(tmp_path, *arguments)
    assert result.exit_code != 0
    assert message in result.output
