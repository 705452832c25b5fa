"""The pages in a real browser, opened as local files."""

import csv
import json
import re
import shlex
import shutil
from base64 import b64decode
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from robustpca.cli.main import main
from robustpca.datasets import dark_field

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PHONE = {"width": 360, "height": 740}
SCRIPT, FORMULA = "<script>document.title='run'</script>", "=1+1"
SENSORS = [
    f"NorthPlant/CompressorHall/{name}/filtered_hourly_average_value"
    for name in ("inlet", "outlet", "casing", "shaft")
]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    rng = np.random.default_rng(0)
    values = rng.normal(size=(80, 2)) @ rng.normal(size=(2, 10)) + rng.normal(0, 0.05, (80, 10))
    values[3:6, :2] += [20, -30]
    frame = pd.DataFrame(values, columns=[SCRIPT, "$x^$", "w" * 200, *"abcdefg"])
    names = [f"case {row}" for row in range(80)]
    names[3:5] = FORMULA, "<img src=missing.png>"
    frame.insert(0, "name", names)
    frame.to_csv(folder / "a&b.csv", index=False)
    np.save(folder / "clip.npy", dark_field(count=40, shape=(60, 80), n_swimmers=2).frames)
    hours = pd.date_range("2024-03-01", periods=900, freq="h", tz="Asia/Kolkata", name="time")
    values = rng.normal(1e5 + 3e4 * np.sin(np.arange(900) / 9)[:, None], 500, (900, 5))
    values[100, 0], values[500:540, 1], values[700:703, 4] = 9e6, values[500:540, 1] + 2e4, np.nan
    pd.DataFrame(values, hours, [*SENSORS, SCRIPT]).to_parquet(folder / "log.parquet")
    sources = {"table": "a&b.csv", "matrix": "a&b.csv", "video": "clip.npy", "log": "log.parquet"}
    for page, source in sources.items():
        arguments = [page.replace("log", "matrix"), str(folder / source), "-o", str(folder / page)]
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def opened(browser, results):
    """Opens a command's page. The test fails on any message, and on any request but the page."""
    page, faults, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(command):
        page.goto((results / command / "report.html").as_uri())
        return page

    yield open_page
    assert not faults
    assert [url for url in requests if not url.startswith("data:")] == [page.url.partition("#")[0]]
    page.close()


@pytest.mark.parametrize("command", ["table", "matrix", "video", "log"])
def test_the_page_reads_well_on_a_phone(opened, command):
    page = opened(command)
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.locator("h1").bounding_box()["y"] < 100
    pictures = page.evaluate("[...document.images].map(i => [i.naturalWidth, i.clientWidth])")
    assert len(pictures) >= 3
    assert all(loaded and wide >= (150 if command == "video" else 320) for loaded, wide in pictures)
    sizes = "[...document.querySelectorAll('main *')].map(e => getComputedStyle(e).fontSize)"
    assert min(float(size.removesuffix("px")) for size in page.evaluate(sizes)) >= 13


@pytest.mark.parametrize(("command", "file"), [("table", "rows.csv"), ("matrix", "anomalies.csv")])
def test_the_users_text_stays_text(opened, results, command, file):
    page = opened(command)
    assert page.title() == f"a&b.csv · robustpca {command}"
    assert page.locator("script").count() == 0
    for text in (SCRIPT, "$x^$", FORMULA, "<img src=missing.png>"):
        assert text in page.inner_text("#ranking")
    with (results / command / file).open(encoding="utf-8", newline="") as lines:
        cells = {cell for line in csv.reader(lines) for cell in line}
    assert "'" + FORMULA in cells
    assert FORMULA not in cells


@pytest.mark.parametrize("command", ["table", "matrix"])
def test_a_phone_shows_the_finding_first_and_lettering_that_can_be_read(opened, command):
    page = opened(command)
    page.set_viewport_size(PHONE)
    first = page.locator(".lead li").first
    assert FORMULA in first.inner_text()
    assert first.bounding_box()["y"] + first.bounding_box()["height"] < PHONE["height"]
    for picture in page.locator(".charts img").all():
        drawing = b64decode(picture.get_attribute("src").partition(",")[2]).decode()
        scale = picture.bounding_box()["width"] / float(re.search(r'width="(.*?)pt"', drawing)[1])
        assert (
            scale * min(map(float, re.findall(r"font(?:-size)?:[^;]*?([\d.]+)px", drawing))) >= 12
        )
        assert len(picture.get_attribute("alt").partition(": ")[2]) > 15


@pytest.mark.parametrize("command", ["table", "matrix", "video"])
def test_the_keyboard_copies_a_command_that_has_a_folder_of_its_own(opened, results, command):
    page = opened(command)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.focus("#command")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_function("document.activeElement.textContent == 'Copied'")
    words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    source = results / ("clip.npy" if command == "video" else "a&b.csv")
    assert words[:3] == ["robustpca", command, str(source)]
    assert words[-2] == "-o" and words[-1].endswith(f"{command}-repeat")


@pytest.mark.parametrize("width", [320, 360, 700, 1280])
@pytest.mark.parametrize("command", ["matrix", "log"])
def test_value_and_expected_stay_in_view_under_their_headings(opened, command, width):
    page = opened(command)
    page.set_viewport_size({"width": width, "height": 740})
    boxes = """cells => cells.map(cell => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getBoundingClientRect().toJSON();
    })"""
    tables = page.locator("table:visible").all()
    assert len(tables) == (4 if command == "log" else 1)
    for table in tables:
        for side in ".left", ".right":
            found = table.locator(side).evaluate_all(boxes)
            assert all(box["left"] > 0 and box["right"] <= width for box in found)
            assert len({round(box["right"]) for box in found}) <= 1
        for row in table.locator("tbody tr").all():
            cells = row.locator("td:not(:empty)").evaluate_all(boxes)
            for one, other in combinations(cells, 2):
                across = min(one["right"], other["right"]) - max(one["left"], other["left"])
                down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
                assert min(across, down) < 1


def test_a_log_has_what_was_replaced_apart_from_what_was_kept(opened):
    page = opened("log")
    assert page.locator("script").count() == 0 and SCRIPT in page.inner_text("#missing")
    assert "2024-03-05 04:00 Asia/Kolkata" in page.inner_text("h1")
    for fate, name, error in ("replaced", "inlet", 9e6 - 7e4), ("kept", "outlet", 2e4):
        (row,) = page.locator(f"#{fate} tbody tr").all()
        value, expected = (
            float(row.locator(side).inner_text().replace(",", "")) for side in (".left", ".right")
        )
        assert name in row.inner_text() and value - expected == pytest.approx(error, rel=0.05)
        assert name in page.get_attribute(f"#{fate} img", "alt")
        for part in "band", "episode":
            assert row.locator(f".spark .{part}").bounding_box()["height"] > 0


def test_the_page_of_a_log_repairs_the_rest_and_tells_the_totals_that_were_written(opened, results):
    words = shlex.split(opened("log").inner_text("#repair"))
    assert CliRunner().invoke(main, words[1:], catch_exceptions=False).exit_code == 0
    before, after = (
        pd.read_parquet(results / name) for name in ("log.parquet", "log-repeat/repaired.parquet")
    )
    assert (before - after)[SENSORS[1]].sum() == pytest.approx(40 * 2e4, rel=0.05)
    page = (results / "log-repeat/report.html").read_text(encoding="utf-8")
    assert 'id="kept"' not in page
    for side, log in ("left", before), ("right", after):
        told = re.findall(f'<td class="number {side}">(.*?)<', page.partition('id="columns"')[2])
        assert sorted(told) == sorted(f"{total:,.0f}" for total in log.sum())


def test_the_scrubber_moves_all_four_layers(opened):
    page = opened("video")
    layers = page.locator(".layers img").all()
    assert len({layer.bounding_box()["y"] for layer in layers}) == 1
    page.locator("#scrubber").press("Home")
    before = [layer.screenshot() for layer in layers]
    page.locator("#scrubber").click()
    assert page.inner_text("#place").startswith(("frame 19:", "frame 20:"))
    changed = [layer.screenshot() != old for layer, old in zip(layers, before, strict=True)]
    assert changed == [True] * 4


def test_the_player_plays_and_jumps_to_a_moment(opened):
    page = opened("video")
    first = page.input_value("#scrubber")
    page.click("#play")
    page.wait_for_function("first => document.getElementById('scrubber').value != first", arg=first)
    moment = page.locator("#ranking a").last
    moment.click()
    assert page.inner_text("#play") == "Play"
    assert page.inner_text("#place").startswith(moment.inner_text() + ":")
    page.locator("#activity").click(position={"x": 1, "y": 50})
    assert page.input_value("#scrubber") == "0"


def test_the_slider_and_the_pictures_agree_after_back(browser, results):
    page = browser.new_page(offline=True)
    page.goto((results / "video/report.html").as_uri())
    page.locator("#scrubber").press("Home")
    page.goto((results / "table/report.html").as_uri())
    page.go_back()
    page.wait_for_timeout(200)
    frame = page.input_value("#scrubber")
    assert page.inner_text("#place").startswith(f"frame {frame}:")
    stills = json.loads(page.text_content("#stills"))["stills"]
    shown = [layer.get_attribute("src") for layer in page.locator(".layers img").all()]
    assert shown == stills[int(frame)]["pictures"]
    page.close()


def test_the_lead_links_to_the_busiest_frame(opened, results):
    page = opened("video")
    busiest = pd.read_csv(results / "video/frames.csv")["masked_share"].idxmax()
    page.click(".lead a")
    assert page.inner_text("#place").startswith(f"frame {busiest}:")
    tracks = pd.read_csv(results / "video/objects.csv")["particle"].nunique()
    assert page.get_attribute("#tracks img", "alt").startswith(f"{tracks} tracks on the empty")


@pytest.mark.parametrize("width", [320, 360, 700])
def test_a_tables_lists_need_no_scrolling_on_a_phone(opened, width):
    page = opened("table")
    page.set_viewport_size({"width": width, "height": 740})
    hidden = page.locator(".scrolls").evaluate_all("s => s.map(e => e.scrollWidth - e.clientWidth)")
    assert hidden and not any(hidden)
    assert page.locator(".reason").first.bounding_box()["width"] > 0.85 * width
