import platform
import re

import numba
import numpy as np
import pytest

from robustpca.base.compiled import compiled
from robustpca.cells import cell_kernels
from robustpca.cells.exact import line_kernels
from robustpca.cells.exact.regression import Assumptions, Regression, fit_unweighted

PACKED_ARITHMETIC = re.compile(r"\bv?(fn?m(add|sub)\d+|mul|add|sub|cmp\w*)pd\b")


def lines_with_errors(share, entries=100, rank=4, count=50):
    rng = np.random.default_rng(0)
    basis, truth = rng.normal(size=(entries, rank)), rng.normal(size=(count, rank))
    errors = rng.normal(scale=10, size=(count, entries)) * (rng.random((count, entries)) < share)
    return truth @ basis.T + errors, basis, truth


@pytest.mark.parametrize("share", [0, 0.3, 0.7])
def test_exact_lines_are_identified_even_by_a_minority(share):
    Y, basis, truth = lines_with_errors(share)
    lines = Regression(basis, None, Assumptions()).fit(Y)
    assert lines.identified.all()
    np.testing.assert_allclose(lines.coefficients, truth, atol=1e-12)


def test_a_line_is_not_identified_by_a_majority_that_misses_a_component():
    basis = np.repeat(np.eye(2), [40, 4], axis=0) * np.linspace(1, 2, 44)[:, None]
    line = basis @ [1.0, 1.0]
    line[40:] += [1, -2, 3, 5]
    assert not Regression(basis, None, Assumptions()).fit(line[None]).identified[0]


def test_each_line_gets_its_own_noise():
    Y, basis, _ = lines_with_errors(0.1, entries=2000, count=2)
    Y += np.random.default_rng(1).normal(size=Y.shape) * [[0.01], [0.1]]
    np.testing.assert_allclose(fit_unweighted(Y, basis).noise, [0.01, 0.1], rtol=0.07)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 assembly")
def test_the_inner_loops_use_vector_instructions():
    matrix, vector, s = np.ones((4, 64)), np.ones(64), line_kernels.scratch(4, 64)
    calls = [
        (line_kernels._count, vector, 1.0),
        (line_kernels._residuals, matrix, vector, s),
        (line_kernels._add_products, matrix, vector, 64, 4, vector),
        (cell_kernels.split_cells, matrix, matrix, vector, vector, vector, matrix, matrix > 0),
        (cell_kernels.clip_residuals, matrix, matrix, vector, vector, matrix, matrix),
    ]
    for kernel, *arguments in calls:
        # Cached code cannot be inspected, so compile it afresh with the same options.
        fresh = numba.jit(**compiled(kernel).targetoptions)(compiled(kernel).py_func)
        types = tuple(map(numba.typeof, arguments))
        fresh.compile(types)
        assert PACKED_ARITHMETIC.search(fresh.inspect_asm(types)), kernel
