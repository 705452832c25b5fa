"""The page of `robustpca table`: clear rows apart from borderline ones, reasons, and colours."""

import json
import re
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from robustpca.cli.main import main

seeds = pytest.mark.parametrize("seed", range(2))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(frame, *options):
    frame.to_csv("in.csv", index=False)
    return CliRunner().invoke(main, ["table", "in.csv", "-o", "out", *options])


def page_of(frame, *options):
    assert (result := run(frame, *options)).exit_code == 0, result.output
    return Path("out/report.html").read_text(encoding="utf-8")


def pictures(page):
    """The title and the lettering of each."""
    found = re.findall(r'<figcaption><strong>(.*?)<.*?svg\+xml;base64,(.*?)"', page, re.S)
    return [(title, set(ElementTree.fromstring(b64decode(svg)).itertext())) for title, svg in found]


def listed(page, title):
    """Each row's number, and what is off in it."""
    section = re.search(f"<h2>{title}</h2>.*?</section>", page, re.S)[0]
    rows = re.findall(r"<tr><td.*?>(\d+)</td><td.*?>(.*?)</td>", section)
    return {int(row): reason for row, reason in rows}


def fish(seed, apart=3):
    rng, kind = np.random.default_rng(seed), np.arange(120) % 3
    frame = pd.DataFrame(rng.normal(size=(120, 3)), columns=["length", "depth", "fin"])
    frame["length"] += apart * (kind == 2) + 2 * (kind == 1)
    names = np.array(["bream", "perch", "<pike>"])[kind]
    tags = [f"fish {number}" for number in range(120)]
    return frame.assign(tag=tags, net=rng.choice(["left", "right"], 120), species=names)


def spectra(seed):
    rng, place = np.random.default_rng(seed), np.linspace(0, 1, 150)
    peaks = np.exp(-(((place - [[0.1], [0.5], [0.9]]) / 0.3) ** 2))
    X = rng.normal(size=(100, 3)) @ peaks + rng.normal(0, 0.02, (100, 150))
    return pd.DataFrame(X).add_prefix("V")


@seeds
def test_the_scores_are_coloured_by_the_label_that_parts_them(seed):
    (title, lettering), (second, _), *_ = pictures(page_of(fish(seed)))
    assert title == "Scores by label" != second
    assert {"species", "bream", "perch", "<pike>"} <= lettering


@pytest.mark.parametrize("column", ["net", "fin"])
def test_any_column_can_be_chosen_instead(column):
    page = page_of(fish(0), "--color-by", column)
    assert column in pictures(page)[0][1] and f"--color-by {column}" in page


def test_an_unknown_column_is_refused_before_anything_is_written():
    result = run(fish(0), "--color-by", "weight")
    assert result.exit_code and "species" in result.output and "'weight'" in result.output
    assert not Path("out").exists()


def test_names_of_rows_give_no_colours():
    assert pictures(page_of(fish(0).iloc[:, :4]))[0][0] != "Scores by label"


@seeds
def test_outliers_that_are_one_species_are_said_to_be(seed):
    assert "All 40 clear outliers have <pike> for species" in run(fish(seed, apart=30)).output


@seeds
def test_a_spectrums_reasons_are_those_that_its_curve_shows(seed):
    X = spectra(seed)
    X.iloc[:4, 120:] += 4
    X.iloc[10:13] += np.random.default_rng(9).normal(0, 0.014, (3, 150))
    page = page_of(X)
    clear, borderline = listed(page, "Clear outliers"), listed(page, "Borderline rows")
    assert sorted(clear) == [1, 2, 3, 4] and all(
        "V149 are too high" in why for why in clear.values()
    )
    assert (
        len(clear) + len(borderline) == json.loads(Path("out/summary.json").read_text())["outliers"]
    )
    within = (np.abs(X - X[4:].mean()) < 2.5 * X[4:].std()).all(axis=1)
    assert {why for row, why in borderline.items() if within[row - 1]} == {
        "no one column stands out"
    }
    assert "borderline" in dict(pictures(page))["Borderline rows, at their own scale"]


@seeds
def test_a_spike_within_the_band_is_shown_on_a_cell_map(seed):
    X = spectra(seed)
    X.loc[row := X["V80"].abs().idxmin(), "V80"] += 1.5
    page = page_of(X)
    assert listed(page, "Clear outliers")[row + 1] == "V80 is too high"
    assert "V80" in dict(pictures(page))["Cells to blame"]
