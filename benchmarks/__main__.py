"""Print benchmarks as Markdown tables: recovery and speed, or those that you name."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

# Each benchmark, and the folder of public data that it can use.
BENCHMARKS = {
    "matrices": "matrices",
    "logs": "logs",
    "plants": "plants",
    "labelled": ".",
    "sweep": None,
    "recovery": None,
    "speed": None,
    "large": None,
    "pcp": None,
    "rows": "tables",
    "masks": ".",
    "objects": ".",
    "long_recording": None,
    "plots": None,
    "files": ".",
    "everyday": None,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"all, {', '.join(BENCHMARKS)}")
parser.add_argument("--data", type=Path, help="a folder that holds the public data")
arguments = parser.parse_args()
names = list(BENCHMARKS) if "all" in arguments.names else arguments.names or ["recovery", "speed"]
if unknown := set(names) - set(BENCHMARKS):
    parser.error(f"there is no benchmark {unknown.pop()!r}")

# These settings hold OpenBLAS to an older processor, which would slow the peers most.
held_back = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
environment = {name: value for name, value in os.environ.items() if name not in held_back}
for name in names:
    folder = BENCHMARKS[name]
    data = [arguments.data / folder] if arguments.data and folder else []
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *data], env=environment, check=True)
