"""Find a package's rules in its source, and import it with one of them switched off.

A rule is a tuned number, named or inline. Where it stands in a comparison, it is switched off by
giving the comparison its usual outcome every time. Any other number is doubled.
"""

import ast
import sys
from collections import Counter
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from typing import NamedTuple

import numpy as np

SOURCE = Path(__file__).parents[1] / "src" / "robustpca"
_COMPILED = {"kernel", "inner", "inlined"}
_ORDERS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
# Filled while a watched package runs: how often each (rule, outcome) came up.
outcomes = Counter()


class Rule(NamedTuple):
    file: Path
    place: tuple  # the first line and column, and the last
    text: str
    comparison: bool
    compiled: bool

    def __str__(self):
        return f"{self.file.relative_to(SOURCE)}:{self.place[0]} `{self.text[:70]}`"


def rules_of(package):
    for file in sorted((SOURCE / package).rglob("*.py")):
        tree = ast.parse(file.read_text(encoding="utf-8"))
        for function in ast.walk(tree):
            if isinstance(function, ast.Module | ast.ClassDef):
                for each in function.body:
                    if isinstance(each, ast.FunctionDef):
                        compiled = bool(_COMPILED & set(map(ast.unparse, each.decorator_list)))
                        yield from _rules_in(each, file, compiled)


def _rules_in(node, file, compiled):
    ordered = isinstance(node, ast.Compare) and all(isinstance(op, _ORDERS) for op in node.ops)
    comparison = ordered and not compiled and any(map(_is_tuned, ast.walk(node)))
    if comparison or _is_tuned(node):
        yield Rule(file, _place(node), ast.unparse(node), comparison, compiled)
    elif not isinstance(node, ast.Raise):
        for child in ast.iter_child_nodes(node):
            is_power = isinstance(getattr(node, "op", None), ast.Pow) and child is node.right
            if not (is_power or child is getattr(node, "slice", None)):
                yield from _rules_in(child, file, compiled)


def _is_tuned(node):
    """Counts up to 3 are arithmetic, and huge or tiny numbers only guard against overflow."""
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        return node.value not in (0, 1, 2, 3) and 1e-5 < node.value < 1e5
    name = getattr(node, "id", None) or getattr(node, "attr", "")
    foreign = ast.unparse(node).startswith("cv2.") if name else False
    return len(name) > 2 and name.isupper() and isinstance(node.ctx, ast.Load) and not foreign


def _place(node):
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def watch(rules):
    """From now on, the package counts its rules' outcomes. Compiled ones count as always used."""
    numbered = {(rule.file, rule.place): at for at, rule in enumerate(rules) if not rule.compiled}
    _rewrite({key: f"__seen__({at}, {{}})" for key, at in numbered.items()}, cached=True)


def switch_off(rule, usual):
    forced = "__forced__({}, " + f"{usual})" if rule.comparison else "({} * 2)"
    _rewrite({(rule.file, rule.place): forced}, cached=not rule.compiled)


def _seen(number, value):
    if np.asarray(value).dtype.kind == "b":
        outcomes[number, True] += int(np.count_nonzero(value))
        outcomes[number, False] += int(np.size(value) - np.count_nonzero(value))
    elif np.asarray(value).dtype.kind in "if":
        outcomes[number, None] += 1
    return value


def _forced(value, usual):
    return value | True if usual else value & False


def _rewrite(templates, cached):
    files = {file for file, _ in templates}

    class Rewriter(ast.NodeTransformer):
        def __init__(self, file):
            self.file = file

        def visit(self, node):
            if isinstance(node, ast.expr) and (form := templates.get((self.file, _place(node)))):
                new = ast.parse(form.format(f"({ast.unparse(node)})"), mode="eval").body
                return ast.copy_location(new, node)
            return self.generic_visit(node)

    class Loader(SourceFileLoader):
        def exec_module(self, module):
            file = Path(self.path)
            tree = Rewriter(file).visit(ast.parse(file.read_text(encoding="utf-8")))
            vars(module).update(__seen__=_seen, __forced__=_forced)
            # numba caches by the file's name, and must not find or keep a changed kernel.
            exec(compile(tree, self.path if cached else "<changed>", "exec"), vars(module))

    class Finder(PathFinder):
        @classmethod
        def find_spec(cls, name, path=None, target=None):
            spec = super().find_spec(name, path, target) if name.startswith("robustpca.") else None
            if not (spec and spec.origin and Path(spec.origin) in files):
                return None
            spec.loader = Loader(name, spec.origin)
            return spec

    sys.meta_path.insert(0, Finder)
