"""Write a command's result into its folder whole, or not at all."""

import errno
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from robustpca import InputError, __version__

SUMMARY = "summary.json"
REPORT = "report.html"
_LOCK = ".unfinished.lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def result_folder(
    folder: Path, names: Iterable[str], *, force: bool, inputs: Iterable[Path]
) -> Iterator[Path]:
    """Yield a scratch folder, whose contents move into `folder` if the block succeeds.

    Enter the block before any work: it refuses at once to join another run, or to replace an
    earlier result unasked, or an input at all.

    Parameters
    ----------
    folder
        Where the result goes. It is made if need be.
    names
        The files to be written, besides the summary and the report.
    force
        Whether an earlier result may be replaced.
    inputs
        Files that must survive.

    Returns
    -------
    A context manager that gives the scratch folder.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as out:
    ...     with result_folder(Path(out), ["a.txt"], force=False, inputs=[]) as scratch:
    ...         (scratch / "a.txt").touch()
    ...     os.listdir(out)
    ['a.txt']
    """
    with _claimed(folder, names, force, inputs) as replaced:
        # Not a TemporaryDirectory: on Windows its owner-only permissions stay with what leaves it.
        scratch = folder / f".unfinished-{os.getpid()}"
        fresh, old = scratch / "fresh", scratch / "old"
        scratch.mkdir()
        try:
            fresh.mkdir()
            old.mkdir()
            yield fresh
            _swap(
                [(path, old / path.name) for path in replaced]
                + [(path, folder / path.name) for path in fresh.iterdir()]
            )
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def live_folder(
    folder: Path, names: Iterable[str], *, force: bool, inputs: Iterable[Path]
) -> Iterator[Callable[[], None]]:
    """As `result_folder`, for files that others read while they grow, and so are written in place.

    It yields the function that removes an earlier result. Call that once the new one is sure.
    """
    with _claimed(folder, names, force, inputs) as replaced:

        def make_room() -> None:
            for path in replaced:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

        yield make_room


def write_summary(scratch: Path, summary: dict[str, Any], names: Iterable[str] = ()) -> None:
    """Write summary.json. It lists `names`, or all files there, for `--force` to replace them."""
    files = sorted({*(names or (path.name for path in scratch.iterdir())), SUMMARY})
    text = json.dumps(
        {"robustpca": __version__, **summary, "files": files},
        indent=2,
        ensure_ascii=False,
        allow_nan=False,
    )
    (scratch / SUMMARY).write_text(text + "\n", encoding="utf-8")


@contextmanager
def _claimed(
    folder: Path, names: Iterable[str], force: bool, inputs: Iterable[Path]
) -> Iterator[list[Path]]:
    """Hold the folder for one run, and yield the earlier files that the run may replace."""
    sources = [source.resolve() for source in inputs]
    with _naming(folder), _created(folder), _alone_in(folder):
        _clear_leftovers(folder, sources)
        yield _to_replace(folder, names, force, sources)


@contextmanager
def _naming(folder: Path) -> Iterator[None]:
    """Name the user's folder when writing fails. The error itself names a hidden file, or none."""
    try:
        yield
    except (OSError, InputError) as failure:
        error = failure if isinstance(failure, OSError) else failure.__cause__
        if not isinstance(error, OSError):
            raise
        if error.errno not in _NO_ROOM and ".unfinished" not in str(error.filename):
            raise
        cause = os.strerror(error.errno or errno.EIO)
        raise InputError(f"cannot write the result to {folder}: {cause}") from None


@contextmanager
def _created(folder: Path) -> Iterator[None]:
    """Make the folder and its parents, and take them away again if the block fails."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, which the system releases however the process ends."""
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"another run is writing to {folder}; wait for it to end, or choose another folder"
        ) from None
    try:
        yield
    finally:
        # Windows removes only a closed file. Elsewhere the file must go while it is still locked,
        # or a run that had just taken it over would lose it.
        if os.name == "nt":
            lock.release()
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()


def _clear_leftovers(folder: Path, sources: list[Path]) -> None:
    """Remove the scratch folders of killed runs. Only the holder of the lock knows them dead."""
    for scratch in folder.glob(".unfinished-*"):
        ours = {part.name for part in scratch.glob("*")} <= {"fresh", "old"}
        if ours and not any(source.is_relative_to(scratch.resolve()) for source in sources):
            shutil.rmtree(scratch, ignore_errors=True)


def _to_replace(folder: Path, names: Iterable[str], force: bool, sources: list[Path]) -> list[Path]:
    doomed = {folder / name for name in (*names, SUMMARY, REPORT, *_earlier_files(folder))}
    replaced = sorted(path for path in doomed if path.exists())
    for source in sources:
        if any(source.is_relative_to(path.resolve()) for path in replaced):
            raise InputError(f"the result would replace the input {source}; choose another folder")
    if replaced and not force:
        raise InputError(
            f"{folder} already holds {replaced[0].name}; "
            "choose another folder, or add --force to replace the earlier result"
        )
    return replaced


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
