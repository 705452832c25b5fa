import html
import json
import re
import shlex
import tracemalloc
from base64 import b64decode
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from robustpca.cli.main import main
from robustpca.findings.cells import CellAccount, Trace
from robustpca.findings.recordings import Timeline, Units
from robustpca.findings.tally import Tally
from robustpca.report.matrix import matrix_page
from robustpca.report.preview import Preview
from robustpca.report.recording import Watched, _main_tracks, recording_page
from robustpca.tracking.rows import ROW
from robustpca.video.passes import FrameLayers

LIMIT = 10_000_000


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return Path(arguments[arguments.index("-o") + 1], "report.html").read_text(encoding="utf-8")


def text_of(page, tag):
    return html.unescape(re.sub("<.*?>", "", re.search(f"<{tag}.*?>(.*?)</{tag}>", page, re.S)[1]))


def lettering(page):
    """Every text in the page's plots."""
    plots = [b64decode(code) for code in re.findall(r'svg\+xml;base64,(.*?)"', page)]
    return {text for plot in plots for text in ElementTree.fromstring(plot).itertext()}


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def watched(frames, expected):
    """The preview and the page of frames that are given as (picture, mask)."""
    preview, shares = Preview(expected), []
    for picture, mask in frames:
        preview(FrameLayers(picture, picture[::-1], picture - picture[::-1], mask))
        shares.append(mask.mean())
    none = np.zeros(len(shares), int)
    tally = Tally(np.array(shares), np.zeros((len(shares), 2)), none > 0, none)
    nothing = np.zeros(0, ROW), pd.DataFrame(), Units("pixels", False)
    kept = Watched(Timeline(), tally, *nothing, preview, np.zeros((4, 4)), None)
    summary = {"command": "video", "input": "a.npy", "settings": {}, "height": 1, "width": 1}
    summary |= {"frames": kept.tally.frames, "rank": 1, "verdict": "clear", "noise": None}
    summary |= {"mask_fraction": 0.1, "warnings": []}
    return kept.preview, recording_page(summary, kept, ["Found."], Path("out"))


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("table", "--scale --level 0.01 --n-components 2 --columns 2-5 --missing -999"),
        ("matrix", "--rank 2 --no-header --skip-lines 1,3-4 --decimal comma --separator tab"),
    ],
)
def test_the_command_on_the_page_repeats_the_run(command, options):
    values = normal(60, 2) @ normal(2, 8) + 0.01 * normal(60, 8)
    values[9, 2] += 9
    pd.DataFrame(values, columns=[*"abcdefgh"]).to_csv(
        "it's here.tsv", sep="\t", decimal=",", index=False
    )
    page = run(command, "it's here.tsv", "-o", "first", *options.split())
    again = run(*shlex.split(text_of(page, "pre"))[1:])
    assert again.replace("first-repeat-repeat", "first-repeat") == page != again
    summary = json.loads(Path("first/summary.json").read_text(encoding="utf-8"))
    assert json.loads(Path("first-repeat/summary.json").read_text(encoding="utf-8")) == summary
    assert "report.html" in summary["files"]
    assert text_of(page, "h1") == summary["finding"]


def test_buxton_opens_with_the_finding_and_names_the_five(shared):
    page = run("table", str(shared / "data/tables/buxton.csv"), "-o", "out")
    assert text_of(page, "h1") == "5 of 87 rows are clear outliers; height and len are to blame."
    assert text_of(page, "ul").strip().startswith("Rows 61–65: height is too low")
    assert page.index('id="ranking"') < page.index("<img")
    first = re.findall(r'<tr><td class="number">(\d+)', page)[:5]
    assert sorted(first) == ["61", "62", "63", "64", "65"]
    assert set(first) <= lettering(page)


def test_a_saved_fit_with_no_names_takes_those_of_the_file():
    np.save("clean.npy", normal(80, 3))
    run("table", "clean.npy", "-o", "fit")
    Path("new.csv").write_text("north,east,up\n0.5,70.1,0.2\n")
    page = run("table", "new.csv", "-o", "out", "--model", "fit/model.npz")
    assert text_of(page, "h1") == "1 of 1 row is a clear outlier; east is to blame."
    assert {"north", "east", "up"} <= lettering(page)


@pytest.mark.parametrize("command", ["table", "matrix"])
@pytest.mark.parametrize(
    "values",
    [np.zeros((8, 4)), normal(2, 3), np.where(np.eye(40, 3), 1e300, normal(40, 3))],
    ids=["zeros", "two rows", "huge"],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_numbers_still_get_their_plots(command, values):
    np.save("odd.npy", values)
    assert len(lettering(run(command, "odd.npy", "-o", "out"))) > 8


def test_a_long_table_with_long_texts_gets_a_small_page():
    frame = pd.DataFrame(normal(60_000, 3).round(3), columns=["<" * 50_000, "高\x02さ", "c"])
    frame.insert(0, "name", [f"n{row}" for row in range(len(frame))])
    frame.iloc[41_234, :2] = "&" * 50_000, 90
    frame.to_parquet("long.parquet")
    page = run("table", "long.parquet", "-o", "out")
    assert len(page.encode()) < LIMIT / 5
    assert "The plots show" in page
    assert {"&" * 10 + "…" + "&" * 9, "高 さ"} <= lettering(page)


def test_a_very_wide_table_gets_a_small_page():
    values = normal(12, 30_000)
    values[4, 20_000:] += 9
    np.save("wide.npy", values)
    page = run("table", "wide.npy", "-o", "out")
    assert "Where the outliers differ" in page
    assert len(page.encode()) < LIMIT / 10


def test_a_small_error_in_a_large_value_shows_in_the_list():
    values = np.outer(np.arange(11, 31), np.arange(11, 26)) * 1e4
    values[2, 3] += 25.5
    np.save("large.npy", values)
    assert '1820025.5</td><td class="number right">1820000<' in run(
        "matrix", "large.npy", "-o", "out"
    )


def test_the_page_of_a_matrix_reads_only_a_little_of_it():
    def endless(value):
        return np.broadcast_to(value, (10**8, 5000))

    worst = pd.DataFrame({"row": [7, 10**8 - 1], "column": [4000, 3]})
    worst = worst.assign(value=2.0, expected=1.0, score=1.0)
    summary = {"command": "matrix", "input": "big.npy", "settings": {}, "finding": "Found."}
    summary |= {"columns": [str(at + 1) for at in range(5000)], "labels": {}, "notes": []}
    summary |= {"cause": None, "rank": 1, "outliers": 2, "listed_outliers": 2, "noise": 0}
    summary |= {"missing_cells": 0, "warnings": []}
    parts = SimpleNamespace(data=endless(2.0), low_rank=endless(1.0), sparse=endless(1.0), noise=0)
    vars(parts).update(period=None, in_time=False)
    labels = pd.DataFrame(index=pd.RangeIndex(10**8))
    data = SimpleNamespace(values=parts.data, variables=summary["columns"], labels=labels)
    account = CellAccount(["Found."], [Trace("Here.", 4000, np.arange(240))], labels.index + 1)
    page = matrix_page(summary, data, parts, worst, account, Path("out"))
    assert {"8", "100000000", "4001"} <= lettering(page)


def test_an_unreliable_matrix_says_so_once_and_points_to_no_absent_list():
    np.save("noise.npy", normal(12, 12).clip(-2, 2))
    page = run("matrix", "noise.npy", "-o", "out")
    assert text_of(page, "h1").startswith("The split is unreliable: no low-rank part")
    shown = re.sub("<.*?>", "", page.partition("</style>")[2], flags=re.S)
    assert shown.count("is unreliable") == 1
    assert "<table" not in page and not re.search(r"\blist\b", shown)


def test_each_episode_that_is_told_has_a_trace_whose_alt_text_tells_it():
    values = np.sin(np.arange(600) / 9)[:, None] + 0.05 * normal(600, 5)
    values[100:160, 1], values[300:360, 3] = 0.25, np.nan
    times = pd.date_range("2024-03-01", periods=600, freq="15min", name="time")
    pd.DataFrame(values, times, [*"abcde"]).to_csv("log.csv")
    page = run("matrix", "log.csv", "-o", "out")
    assert re.findall('alt="Trace: (.*?)"', page) == [
        "b was stuck at 0.25 for 15 hours, from 2024-03-02 01:00 to 15:45.",
        "d had no values for 15 hours, from 2024-03-04 03:00 to 17:45.",
    ]
    assert "<td>stuck</td><td>2024-03-02 01:00</td><td>15 hours</td>" in page


def test_a_recording_of_pure_noise_fits_the_page():
    rng = np.random.default_rng(0)
    picture = rng.integers(0, 2, (200, 200)).astype(np.float32)
    _, page = watched([(picture, picture > 0)] * 240, 240)
    assert LIMIT / 4 < len(page.encode()) < LIMIT


@pytest.mark.parametrize("known", [True, False])
def test_the_preview_of_a_longer_recording_holds_no_more(known):
    def held(count):
        frame = np.zeros((24, 32), np.float32)
        layers, preview = FrameLayers(frame, frame, frame, frame > 0), Preview(count * known)
        tracemalloc.start()
        for _ in range(count):
            preview(layers)
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    assert held(64 * 240) < 1.1 * held(2 * 240)


def test_one_pixel_in_one_frame_of_many_is_shown():
    def frames():
        picture = np.zeros((8, 1280), np.float32)
        for index in range(3000):
            mask = np.zeros(picture.shape, bool)
            mask[5, 901] = index == 1234
            yield picture, mask

    _, page = watched(frames(), 3000)
    player = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    still = player["stills"][player["first"]]
    assert still["text"].startswith("frame 1,234")
    mask = np.array(Image.open(BytesIO(b64decode(still["pictures"][3].split(",")[1]))))
    assert np.argwhere(mask).tolist() == [[1, 225]]


@pytest.mark.parametrize(("count", "busiest"), [(241, 1), (700, 350), (1500, 1499)])
@pytest.mark.parametrize("known", [True, False])
def test_the_busiest_frame_is_in_the_player_the_list_and_the_lead(count, busiest, known):
    picture = np.zeros((8, 16), np.float32)
    masks = (np.arange(128).reshape(8, 16) < 20 + (index == busiest) for index in range(count))
    _, page = watched(((picture, mask) for mask in masks), count * known)
    stills = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["stills"]
    links = re.findall(r'data-still="(\d+)">(.*?)</a>', page)
    assert links[0] == links[1] and links[0][1] == f"frame {busiest:,}"
    assert stills[int(links[0][0])]["text"] == f"frame {busiest:,}: 16.4% in the mask"


def test_all_frames_share_one_contrast_even_after_a_black_start():
    ramp = np.tile(np.linspace(0, 1, 64, dtype=np.float32), (16, 1))
    gains = [0, 500, *[1000] * 18]
    preview, _ = watched([(gain * ramp, ramp > 2) for gain in gains], 20)
    shown = [Image.open(BytesIO(b64decode(urls[0].split(",")[1]))) for _, urls in preview.encoded()]
    right = [picture.getpixel((63, 8)) for picture in shown[:3]]
    np.testing.assert_allclose(right, [0, 128, 255], atol=4)


@pytest.mark.parametrize("count", [7, 12, 30])
def test_each_listed_track_has_a_colour_of_its_own(count):
    rows = np.zeros(count, ROW)
    rows["particle"] = names = np.arange(count)
    tracks = pd.DataFrame({"particle": names, "duration": 1, "distance": names, "speed": 1})
    tally, units = SimpleNamespace(shifts=np.zeros((1, 2))), Units("pixels", False)
    listed = _main_tracks(Watched(Timeline(), tally, rows, tracks, units, None, normal(9, 9), None))
    assert len({colour for _, colour, _ in listed["rows"]}) == min(count, 12)
    assert listed["rows"][0][0] == count - 1  # Of those that last as long, the furthest.


@pytest.mark.parametrize(
    ("first", "last", "text"),
    [
        (1, 2, "1.0 s to 2.0 s"),
        (69.2, 69.7, "1 min 9.2 s to 1 min 9.7 s"),
        (69.2, 69.24, "1 min 9.200 s to 1 min 9.240 s"),
        (0.0001, 0.0003, "0.0001 s to 0.0003 s"),
        (59.97, 75.5, "1 min 0 s to 1 min 15 s"),
        (119.5, 119.97, "1 min 59.5 s to 2 min 0.0 s"),
        (600, 7269, "10 min 0 s to 2 h 1 min 9 s"),
    ],
)
def test_the_ends_of_a_span_read_differently(first, last, text):
    assert Timeline(time_of=[first, last].__getitem__).span(0, 1) == f"frames 0–1 ({text})"
