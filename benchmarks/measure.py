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


def table(title: str, columns: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as soon as it is made."""
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
