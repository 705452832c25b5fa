import ast
from pathlib import Path

import pytest

import robustpca

ROOT = Path(robustpca.__file__).parent
LAYERS = [
    "base",
    "stats",
    "cells",
    "series",
    "rows",
    "video",
    "tracking",
    "findings",
    "api",
    "estimators",
    "io",
    "plots",
    "report",
    "cli",
]
NUMERICAL = LAYERS[:7]
MODULES = sorted(path for path in ROOT.rglob("*.py") if path.parent != ROOT)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    barred = [f"robustpca.{later}." for later in LAYERS[LAYERS.index(layer) + 1 :]]
    barred += ["matplotlib.pyplot."]
    if layer in NUMERICAL:
        barred += ["matplotlib.", "click.", "sklearn.base."]
        barred += ["pandas."] * (layer != "tracking")  # Its results are tables.
    modules = [path for path in MODULES if path.relative_to(ROOT).parts[0] == layer]
    assert modules
    for path in modules:
        assert not [name for name in imports(path) if f"{name}.".startswith(tuple(barred))], path


def test_every_package_has_its_place_in_the_order():
    assert {path.relative_to(ROOT).parts[0] for path in MODULES} == set(LAYERS)
