"""The errors and the warning that the package raises on purpose."""


class InputError(ValueError):
    """Data, a file or an option that cannot be used. The message names the cause.

    Examples
    --------
    >>> import robustpca as rp
    >>> rp.decompose([[1, 2], [3, 4]], rank=5)
    Traceback (most recent call last):
    robustpca.base.errors.InputError: rank 5 needs more than 5 rows, but X has 2; \
use a rank of at most 1
    """


class InfiniteCell(InputError):
    """Made with (row, column): positions from 0, until a caller puts labels in their place."""

    def __str__(self) -> str:
        row, column = self.args
        return f"there is infinity at row {row}, column {column}; write NaN for a missing cell"


class UnreliableWarning(UserWarning):
    """A result, or a part of one, that should not be trusted. The message names the cause.

    Examples
    --------
    >>> import warnings, numpy as np, robustpca as rp
    >>> with warnings.catch_warnings(action="ignore", category=rp.UnreliableWarning):
    ...     rp.decompose(np.random.default_rng(0).normal(size=(50, 20))).cause
    'no low-rank part stands clear of the noise'
    """
