"""Spell the command that repeats a run."""

import shlex
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

_SPELLED = {("separator", "\t"): "tab", ("decimal", "."): "point", ("decimal", ","): "comma"}


def command_line(summary: dict[str, Any], output: PurePath) -> str:
    """With the defaults written out, as a later release may change them."""
    words = ["robustpca", summary["command"]]
    if summary["command"] != "demo":
        source = summary["input"]
        words.append(f"./{source}" if source.startswith("-") and source != "-" else source)
        for name, value in summary["settings"].items():
            words += _option(name.replace("_", "-"), value)
    if output.name in ("", ".."):
        output = PurePath(f"{PurePath(summary['input']).stem}-{summary['command']}")
    return shlex.join([*words, "-o", f"{output}-repeat"])


def as_options(advice: str) -> str:
    return advice.replace("the scale option", "--scale").replace('method "auto"', "--method auto")


def _option(name: str, value: Any) -> Iterator[str]:
    if value is True:
        yield f"--{name}"
    elif value is False:
        yield from ["--no-header"] * (name == "header")
    elif name == "skip-lines" and value:
        yield from ["--skip-lines", ",".join(f"{first}-{last}" for first, last in value)]
    elif value is not None:
        for one in value if isinstance(value, list | tuple) else [value]:
            yield from [f"--{name}", str(_SPELLED.get((name, one), one))]
