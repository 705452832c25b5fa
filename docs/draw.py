"""Draw the manual's pictures. Each is the `ax` that its page's first code block leaves."""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parent
OPENING = re.compile(r"\]\((figures/[\w-]+\.png)\)\n\n```python\n(.*?)^```", re.M | re.S)


def draw(code, path):
    names = {}
    with TemporaryDirectory() as folder, chdir(folder):
        exec(code, names)
    names["ax"].figure.savefig(path, dpi=120)
    # A palette keeps a picture to a third of the size.
    Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)


if __name__ == "__main__":
    matplotlib.use("agg")
    for page in sorted(DOCS.glob("*.md")):
        for picture, code in OPENING.findall(page.read_text(encoding="utf-8")):
            draw(code, DOCS / picture)
