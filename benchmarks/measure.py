"""Timing and printing for the benchmarks."""

import time
from collections.abc import Callable, Iterable


def seconds(job: Callable[[], object], repeats: int = 3, warm: bool = True) -> float:
    """The shortest of `repeats` runs, after one that is not timed if `warm`."""
    if warm:
        job()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def heading(title: str) -> None:
    """Start a Markdown table."""
    print(f"\n## {title}\n\n| case | measured | target | met |\n|---|---|---|---|", flush=True)


def row(case: str, measured: str, target: str = "", met: bool | None = None) -> None:
    mark = "" if met is None else "yes" if met else "NO"
    print(f"| {case} | {measured} | {target} | {mark} |", flush=True)


def table(title: str, columns: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as soon as it is made."""
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
