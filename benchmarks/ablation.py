"""What is each rule of a package worth? Switch it off, and print what the package's suite loses.

python -m benchmarks.ablation PACKAGE [--data FOLDER] [--only PATTERN] [--numbers] [--tests PATH...]

A rule is run only on the cases in which it made a difference to its comparison. It pays if it is
worth 0.005 in a mean, or 0.05 on a single case. With --tests, one that does not pay is tried on
those, as a promise may need it.
"""

import argparse
import io
import multiprocessing
import re
import signal
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import pandas as pd

from benchmarks import rules
from benchmarks.measure import table

MEAN_WORTH, SINGLE_WORTH = 0.005, 0.05
# Each package's module here has `suite(folder)`: a dict of cases, each of which is a function that
# returns a dict of figures. Higher is better in all.
SUITES = {
    "cells/exact": "recovery",
    "cells/noisy": "matrices",
    "io/recordings": "files",
    "io/tables": "files",
    "rows": "rows",
    "series": "logs",
    "series/monitor": "plants",
    "tracking": "objects",
    "video": "masks",
}


def run(arguments, every, rule=None, usual=None, names=None, seconds=0):
    """In a fresh process: the cases' figures, and the outcomes of `every` rule in each."""
    warnings.simplefilter("ignore")
    rules.switch_off(rule, usual) if rule else rules.watch(every)
    suite = import_module(f"benchmarks.{SUITES[arguments.package]}").suite(arguments.data)
    limit_threads = import_module("robustpca.base.threads").limit_threads
    figures, outcomes = {}, {}
    signal.signal(signal.SIGALRM, signal.default_int_handler)  # A loop may never end now.
    signal.alarm(seconds)
    try:
        for name in names or suite:
            with limit_threads(1):
                figures[name] = suite[name]()
            outcomes[name] = +rules.outcomes
            rules.outcomes.clear()
    except (Exception, KeyboardInterrupt) as error:
        if rule is None:
            raise
        return f"fails with {type(error).__name__}", outcomes
    return pd.DataFrame(figures, dtype=float).T, outcomes


def broken_test(rule, usual, tests):
    """In a fresh process: the first of these tests that fails without the rule, or None."""
    import pytest

    class Failures(list):
        def pytest_runtest_logreport(self, report):
            self.extend([report.nodeid.split("::")[-1]] * report.failed)

    rules.switch_off(rule, usual)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(300)
    with redirect_stdout(io.StringIO()):
        status = pytest.main(["-x", "-p", "no:cacheprovider", *tests], [failures := Failures()])
    return next(iter(failures), "time limit" if status else None)


def trial(number, rule, outcomes):
    """The comparison's usual outcome, and the cases that the rule can change."""
    total = sum(outcomes.values(), Counter())
    usual = total[number, True] > total[number, False]
    key = number, (not usual) if rule.comparison else None
    return usual, [name for name, seen in outcomes.items() if seen[key] or rule.compiled]


def verdict(before, after):
    if isinstance(after, str):
        return "", "", after
    losses = (before.loc[after.index] - after).astype(float)
    means, single = losses.sum() / before.count(), losses.stack().dropna()
    pays = means.max() >= MEAN_WORTH or single.max() >= SINGLE_WORTH
    worst = f"{single.max():.3f} ({', '.join(single.idxmax())})" if single.max() > 0 else "0"
    mean = f"{means.max():.3f} ({means.idxmax()})" if means.max() > 0 else "0"
    return mean, worst, "pays" if pays else "does not pay"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", choices=SUITES)
    parser.add_argument("--data", type=Path, help="a folder that holds the public data")
    parser.add_argument("--only", default="", help="a pattern for the rules' files or text")
    parser.add_argument("--numbers", action="store_true", help="also double the other numbers")
    parser.add_argument("--tests", nargs="*", metavar="PATH", help="tests that hold its promises")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    every = list(rules.rules_of(arguments.package))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["numba", "pandas", "scipy.ndimage", "sklearn.metrics"])
    with ProcessPoolExecutor(arguments.workers, context, max_tasks_per_child=1) as pool:
        start = time.perf_counter()
        before, outcomes = pool.submit(run, arguments, every).result()
        seconds, trials = int(60 + 5 * (time.perf_counter() - start)), []
        for number, rule in enumerate(every):
            if (rule.comparison or arguments.numbers) and re.search(arguments.only, str(rule)):
                usual, names = trial(number, rule, outcomes)
                job = names and pool.submit(run, arguments, [], rule, usual, names, seconds)
                trials.append((rule, usual, job))
        table(f"{arguments.package}, as it is", list(before), [before.mean().round(3)])
        found = []
        for rule, usual, job in trials:
            *losses, word = verdict(before, job.result()[0]) if job else ("", "", "never decides")
            spare = arguments.tests and word in ("does not pay", "never decides")
            test = spare and pool.submit(broken_test, rule, usual, arguments.tests)
            found.append(
                (rule, f"always {usual}" if rule.comparison else "doubled", *losses, word, test)
            )
        rows = (
            (*row, f"{word}; {test.result()} needs it" if test and test.result() else word)
            for *row, word, test in found
        )
        columns = ["rule", "change", "largest loss in a mean", "on one case", "verdict"]
        table(f"{len(trials)} of its {len(every)} rules, each switched off", columns, rows)


if __name__ == "__main__":
    main()
