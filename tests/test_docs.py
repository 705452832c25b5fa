"""Every code block in the docs runs: a page's blocks in order, in one empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import robustpca
from docs.draw import OPENING, draw

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]+)")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        assert language in ("python", "sh", "text")
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            subprocess.run(["sh", "-ec", code], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = LINK.findall(page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert set(robustpca.__all__) <= set(re.findall(r"^::: robustpca\.(\w+)$", text, re.MULTILINE))


def test_each_picture_is_drawn_by_the_lines_under_it(tmp_path):
    openings = dict(OPENING.findall("".join(page.read_text(encoding="utf-8") for page in PAGES)))
    stored = {f"figures/{path.name}" for path in (ROOT / "docs" / "figures").iterdir()}
    assert set(openings) == {name for name in stored if "papers-" not in name}
    draw(openings["figures/plots.png"], tmp_path / "plots.png")
    assert 2_000 < (tmp_path / "plots.png").stat().st_size < 50_000
