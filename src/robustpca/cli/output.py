"""Write a command's result into its folder whole, or not at all."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from robustpca import InputError, __version__

SUMMARY = "summary.json"
REPORT = "report.html"


@contextmanager
def result_folder(
    folder: Path, names: Iterable[str], *, force: bool, inputs: Iterable[Path]
) -> Iterator[Path]:
    """Yield a scratch folder, whose contents move into `folder` if the block succeeds.

    `names` are the files to be written, besides the summary and the report. Enter the block before
    any work: it refuses at once to replace an earlier result unasked, or an input at all.
    """
    doomed = {folder / name for name in (*names, SUMMARY, REPORT, *_earlier_files(folder))}
    replaced = sorted(path for path in doomed if path.exists())
    for source in inputs:
        if any(source.resolve().is_relative_to(path.resolve()) for path in replaced):
            raise InputError(f"the result would replace the input {source}; choose another folder")
    if replaced and not force:
        raise InputError(
            f"{folder} already holds {replaced[0].name}; "
            "choose another folder, or add --force to replace the earlier result"
        )
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
            fresh, old = Path(scratch, "fresh"), Path(scratch, "old")
            fresh.mkdir()
            old.mkdir()
            yield fresh
            _swap(
                [(path, old / path.name) for path in replaced]
                + [(path, folder / path.name) for path in fresh.iterdir()]
            )
    except BaseException:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise


def write_summary(scratch: Path, summary: dict[str, Any]) -> None:
    """Write summary.json. Call it last: it lists the files, for `--force` to replace them."""
    files = sorted({path.name for path in scratch.iterdir()} | {SUMMARY})
    text = json.dumps(
        {"robustpca": __version__, **summary, "files": files},
        indent=2,
        ensure_ascii=False,
        allow_nan=False,
    )
    (scratch / SUMMARY).write_text(text + "\n", encoding="utf-8")


def _earlier_files(folder: Path) -> set[str]:
    """The entries of `folder` that an earlier run's summary claims."""
    try:
        summary = json.loads((folder / SUMMARY).read_text(encoding="utf-8"))
        claimed = summary["files"] if "robustpca" in summary else []
        return {path.name for path in folder.iterdir()} & set(claimed)
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _swap(moves: list[tuple[Path, Path]]) -> None:
    """Make all the moves, or undo those made."""
    try:
        for source, target in moves:
            shutil.move(source, target)
    except BaseException:
        done = moves[: moves.index((source, target)) + 1]
        for source, target in reversed(done):
            if target.exists() and not source.exists():
                shutil.move(target, source)
        raise
