"""The docs page. Its prose is kept; what stands between a pair of markers is measured."""

import io
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parents[2] / "docs"
# Okabe and Ito's colours, which colour-blind readers tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")
COLOUR_OF = dict(zip(("consensus", "pcp", "exact", "blocks"), COLOURS, strict=True))
DOTS_PER_INCH = 100
# A palette keeps a figure to a third of the size.
PALETTE = 128


class Page:
    def __init__(self, folder):
        self.path = folder / "papers.md"
        if not self.path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            self.path.write_bytes((DOCS / "papers.md").read_bytes())

    def fill(self, name, *paragraphs):
        """Replace what stands between <!-- name --> and <!-- /name -->, and print it."""
        opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
        before, rest = self.path.read_text(encoding="utf-8").split(opening)
        _, after = rest.split(closing)
        body = "\n\n".join(paragraphs)
        draft = self.path.with_suffix(".partial")
        draft.write_text(f"{before}{opening}\n\n{body}\n\n{closing}{after}", encoding="utf-8")
        draft.replace(self.path)
        print(body, end="\n\n", flush=True)

    def figure(self, name, figure, description):
        """Save the figure beside the page, and return the Markdown that shows it."""
        save(figure, self.path.parent / "figures" / f"papers-{name}.png")
        return f"![{description}](figures/papers-{name}.png)"


def save(figure, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=DOTS_PER_INCH)
    picture = Image.open(drawn).convert("RGB")
    picture.quantize(PALETTE, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
