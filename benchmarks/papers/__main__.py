"""python -m benchmarks.papers [SECTION...]: measure each section, and put it in the page."""

import tempfile
import time
import warnings
from pathlib import Path

import click

import robustpca as rp
from benchmarks.papers import buxton, noise, olive, recordings, recovery, scenes, theorem, timing
from benchmarks.papers.page import DOCS, Page
from robustpca.base.threads import limit_threads

SECTIONS = {
    "theorem": theorem.write,
    "recovery": recovery.write,
    "noise": noise.write,
    "timing": timing.write,
    "scenes": scenes.write,
    "olive": olive.write,
}
FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice([*SECTIONS, "buxton", "recordings"]))
@click.option("--docs", type=FOLDER, default=DOCS, help="Write the page here, not in docs/.")
@click.option(
    "--buxton",
    "table",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Buxton's data as CSV: height, len, nasal, bigonal, cephalic.",
)
@click.option(
    "--recordings",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of real recordings to draw.",
)
@click.option(
    "--pictures", type=FOLDER, help="Where those are drawn; by default a new temp folder."
)
def main(sections, docs, table, folder, pictures):
    """Reproduce the named SECTIONS of both papers, or all of them."""
    if pictures and pictures.resolve().is_relative_to(DOCS.parent):
        raise click.UsageError("--pictures must lie outside the project: the data isn't ours")
    jobs = dict(SECTIONS)
    if table:
        jobs["buxton"] = lambda page: buxton.write(page, table)
    if folder:
        jobs["recordings"] = lambda _: recordings.draw(
            folder, pictures or Path(tempfile.mkdtemp(prefix="robustpca-papers-"))
        )
    for name in ("buxton", "recordings"):
        if name in sections and name not in jobs:
            raise click.UsageError(f"the section {name} needs --{name}")
        if not sections and name not in jobs:
            print(f"{name}: skipped, as --{name} is not given")
    page = Page(docs)
    # Many cases lie beyond a method on purpose.
    quiet = warnings.catch_warnings(action="ignore", category=rp.UnreliableWarning)
    with quiet, limit_threads():
        for name in sections or jobs:
            start = time.perf_counter()
            try:
                jobs[name](page)
            except rp.InputError as error:
                raise click.ClickException(str(error)) from None
            print(f"{name}: done in {time.perf_counter() - start:.0f} s\n", flush=True)


if __name__ == "__main__":
    main()
