"""The errors and the warning that the package raises on purpose."""


class InputError(ValueError):
    """Data, a file or an option that cannot be used. The message names the cause."""


class InfiniteCell(InputError):
    """Made with (row, column): positions from 0, until a caller puts labels in their place."""

    def __str__(self) -> str:
        row, column = self.args
        return f"there is infinity at row {row}, column {column}; write NaN for a missing cell"


class UnreliableWarning(UserWarning):
    """A result, or a part of one, that should not be trusted. The message names the cause."""
