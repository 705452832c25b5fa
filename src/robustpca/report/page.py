"""Fill in the page. Every text is escaped and cut to length, and every list is bounded."""

from base64 import b64encode
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from robustpca import __version__
from robustpca.findings.short_names import shortened
from robustpca.findings.words import MARK, plain
from robustpca.report.repeat import command_line

# Longer than any sentence of ours: only a user's text is cut.
_LONGEST_TEXT = 600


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
    pages.filters |= {
        "cut": cut,
        "plain": plain,
        "shortened": shortened,
        "pieces": lambda text: text.split(MARK),
    }
    source = summary["input"]
    piped = "piped rows" if summary["command"] == "monitor" else "piped video"
    return pages.get_template(template).render(
        summary=summary,
        name=piped if source == "-" else PurePath(source).name or source,
        command=command_line(summary, output),
        version=__version__,
        **parts,
    )


def cut(text: Any, length: int = _LONGEST_TEXT) -> str:
    text = str(text)
    return text if len(text) <= length else text[: length - 1] + "…"


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
