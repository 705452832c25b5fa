"""What a command shows while it runs: progress on a terminal, and warnings as plain lines."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from robustpca import UnreliableWarning
from robustpca.base.types import no_progress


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
