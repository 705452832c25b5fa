"""What every command needs to tell its findings. It loads no table or plotting library."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from robustpca.report.page import plain


def joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def told(sentences: list[str]) -> dict[str, Any]:
    """The findings in words, for summary.json."""
    return {"finding": plain(sentences[0]), "details": [plain(text) for text in sentences[1:]]}


def echo(lines: list[str]) -> None:
    # A pipe on Windows may have no dash, nor the letters of the user's names.
    encoding = sys.stdout.encoding or "utf-8"
    click.echo("\n".join(lines).encode(encoding, "replace").decode(encoding))
