"""Fill in the page. Every text is escaped and cut to length, and every list is bounded."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from robustpca import __version__
from robustpca.report.repeat import command_line

# The outliers that a page lists.
LISTED = 100
# Longer than any sentence of ours: only a user's text is cut.
_LONGEST_TEXT = 600


@dataclass(frozen=True)
class Chart:
    title: str
    reading: str  # one line on how to read it
    source: str  # a data URL


@dataclass(frozen=True)
class Ranking:
    title: str
    remark: str
    header: Sequence[str]
    numeric: Sequence[bool]  # for each column
    rows: Sequence[Sequence[str]]


def render(template: str, summary: dict[str, Any], **parts: Any) -> str:
    """`summary` is what summary.json holds."""
    pages = Environment(
        loader=PackageLoader("robustpca.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["cut"] = cut
    return pages.get_template(template).render(
        summary=summary,
        name=PurePath(summary["input"]).name or summary["input"],
        command=command_line(summary),
        version=__version__,
        **parts,
    )


def cut(text: Any, length: int = _LONGEST_TEXT) -> str:
    text = str(text)
    return text if len(text) <= length else text[: length - 1] + "…"


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def number(value: float, digits: int = 3) -> str:
    """With `digits` significant figures, but with all of a whole part that is short enough."""
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"
    return text.replace("-", "−").replace("nan", "–").replace("inf", "∞")


def share(value: float) -> str:
    """A percentage that is 0% only for none."""
    return "under 0.01%" if 0 < value < 1e-4 else f"{100 * value:.{2 if value < 0.1 else 3}g}%"
