"""Everything public has a docstring with an example, which runs and prints what it shows."""

import doctest
import importlib
import inspect
from pathlib import Path

import pytest

import robustpca

ROOT = Path(robustpca.__file__).parent
MODULES = [
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_examples_in_docstrings_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted and not failed


def public():
    """What the package exports, the results that it returns, and their own methods."""
    modules = robustpca, robustpca.plots
    exported = [getattr(module, name) for module in modules for name in module.__all__]
    for thing in dict.fromkeys(each for each in exported if not inspect.ismodule(each)):
        yield pytest.param(thing, id=thing.__name__)
        for name, method in inspect.getmembers(thing, inspect.isfunction):
            # scikit-learn makes set_score_request and the like, and documents what is inherited.
            if not name.startswith("_") and method.__module__.startswith("robustpca"):
                yield pytest.param(method, id=f"{thing.__name__}.{name}")


@pytest.mark.parametrize("thing", list(public()))
def test_everything_public_says_what_it_returns_and_has_an_example(thing):
    text = inspect.cleandoc(thing.__doc__ or "")
    assert "\nExamples\n--------\n>>> " in text
    assert inspect.isclass(thing) or "\nReturns\n-------\n" in text
