"""The one error and the one warning that the package raises on purpose."""


class InputError(ValueError):
    """Data, a file or an option that cannot be used. The message names the cause."""


class UnreliableWarning(UserWarning):
    """A result, or a part of one, that should not be trusted. The message names the cause."""
