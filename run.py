"""Set up .venv from the lock file if needed, then run one task. Needs only Python 3.11 or later.

python3 run.py demo [OPTIONS]        the main job on a built-in clip
python3 run.py test [OPTIONS]        the tests
python3 run.py lint                  ruff and mypy
python3 run.py docs                  the manual and the reference, as site/index.html
python3 run.py pictures              the manual's pictures
python3 run.py benchmarks [OPTIONS]  recovery, speed and memory beside the peers
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
LOCK = ROOT / "requirements.lock"

# Each task's extras, and the modules that it runs.
TASKS = {
    "demo": ("", ["robustpca demo"]),
    "test": ("[dev,dask]", ["pytest --numprocesses 2"]),
    "lint": ("[dev,dask]", ["ruff check", "ruff format --check", "mypy"]),
    "docs": ("[docs]", ["mkdocs build"]),
    "pictures": ("", ["docs.draw"]),
    "benchmarks": ("[benchmarks,dask]", ["benchmarks"]),
}


def install(extras: str) -> None:
    wanted = f"{ROOT}{extras}"
    recipe = wanted.encode() + LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    done = ENVIRONMENT / f"installed-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if done.exists():
        return
    print(f"Installing robustpca{extras} into {ENVIRONMENT}...", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run(["pip", "install", "--quiet", "--constraint", str(LOCK), "--editable", wanted], ROOT)
    done.touch()


def run(module: list[str], folder: Path) -> None:
    if status := subprocess.call([PYTHON, "-m", *module], cwd=folder):
        sys.exit(status)


def main(task: str = "", *options: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    extras, modules = TASKS[task]
    install(extras)
    for module in modules:
        run([*module.split(), *options], Path.cwd() if task == "demo" else ROOT)


if __name__ == "__main__":
    main(*sys.argv[1:])
