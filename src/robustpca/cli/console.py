"""What a command shows while it runs: progress on a terminal, and warnings as plain lines."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from robustpca import UnreliableWarning
from robustpca.base.types import no_progress
from robustpca.findings.words import plain


@contextmanager
def progress() -> Iterator[Callable[[str, int, int | None], None]]:
    """Yield `report(stage, done, total)`; total is None where it is not known."""
    from rich.console import Console
    from rich.progress import Progress, TaskID

    console = Console(stderr=True)
    if not console.is_terminal:  # Even when disabled, rich 13 prints an empty line.
        yield no_progress
        return
    tasks: dict[str, TaskID] = {}
    with Progress(console=console, transient=True) as bars:

        def report(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
            bars.update(tasks[stage], completed=done, total=total)

        yield report


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Yield a list that holds the block's warnings once it ends, and print each of them."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UnreliableWarning)
        yield messages
    messages.extend(dict.fromkeys(str(warning.message) for warning in caught))
    for message in messages:
        click.echo(f"Warning: {message}", err=True)


def told(sentences: list[str]) -> dict[str, Any]:
    """The findings in words, for summary.json."""
    return {"finding": plain(sentences[0]), "details": [plain(text) for text in sentences[1:]]}


def echo(lines: list[str]) -> None:
    # A pipe on Windows may have no dash, nor the letters of the user's names.
    encoding = sys.stdout.encoding or "utf-8"
    click.echo("\n".join(lines).encode(encoding, "replace").decode(encoding))
