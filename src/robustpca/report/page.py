"""Fill in the page. Every text is escaped and cut to length, and every list is bounded."""

from base64 import b64encode
from math import inf, log10
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from robustpca import __version__
from robustpca.report.repeat import command_line

# The outliers that a page lists.
LISTED = 100
# Longer than any sentence of ours: only a user's text is cut.
_LONGEST_TEXT = 600
# Stands on both sides of a user's name in a sentence. No name holds it: see `canvas.spelled`.
MARK = "\x1f"


def ranking(title: str, count: int, remark: str, worst: Any) -> dict[str, Any]:
    """A list for the page. `worst` is a DataFrame of texts: the first of `count` findings."""
    listed = f"The worst {len(worst)} of {count:,}" if len(worst) < count else "Worst first"
    rows = worst.to_numpy().tolist()
    return {"title": title, "remark": f"{listed}; {remark}", "header": list(worst), "rows": rows}


def render(template: str, summary: dict[str, Any], output: PurePath, **parts: Any) -> str:
    """`summary` is what summary.json holds, and `output` is its folder."""
    pages = Environment(
        loader=PackageLoader("robustpca.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"cut": cut, "plain": plain, "pieces": lambda text: text.split(MARK)}
    source = summary["input"]
    return pages.get_template(template).render(
        summary=summary,
        name="piped video" if source == "-" else PurePath(source).name or source,
        command=command_line(summary, output),
        version=__version__,
        **parts,
    )


def cut(text: Any, length: int = _LONGEST_TEXT) -> str:
    text = str(text)
    return text if len(text) <= length else text[: length - 1] + "…"


def plain(sentence: str) -> str:
    return sentence.replace(MARK, "").replace("−", "-")


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def number(value: float, digits: int = 3) -> str:
    """With `digits` significant figures, but with all of a whole part that is short enough."""
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"
    return text.replace("-", "−").replace("nan", "–").replace("inf", "∞")


def beside(value: float, other: float, digits: int = 4) -> str:
    """With the further digits that show how the two differ."""
    shared = log10(max(1, abs(value) / (abs(value - other) or inf)))
    return number(value, int(min(digits + shared, 15)))


def share(value: float) -> str:
    """A percentage that is 0% only for none."""
    return "under 0.01%" if 0 < value < 1e-4 else f"{100 * value:.{2 if value < 0.1 else 3}g}%"
