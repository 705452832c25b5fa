"""Put a plot into the page."""

import warnings
from collections.abc import Callable
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes

from robustpca.report.page import data_url

SQUEEZED = "Where an axis is shaded, it is squeezed to bring far points into view."
# Lettering stays text, so the browser finds glyphs that matplotlib's font lacks. The salt keeps the
# page the same from run to run.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "robustpca"}


class Chart(NamedTuple):
    title: str
    reading: str  # one line on how to read it
    finding: str  # what it shows, for those who cannot see it
    source: str  # a data URL


def chart(title: str, reading: str, finding: str, draw: Callable[[], Axes]) -> Chart:
    picture = BytesIO()
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()  # The user's own style might need LaTeX, or a dark page.
        mpl.rcParams.update(_SVG)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure: Any = draw().figure
        # Laid out here, as savefig would draw everything twice to do it.
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(picture, format="svg", dpi=220, metadata={"Date": None, "Creator": None})
    return Chart(title, reading, finding, data_url("svg+xml", picture.getvalue()))
