"""Tell a file that a decoder cannot read from a fault in the code that called the decoder."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from robustpca.base.errors import InputError

# The modules that parse files. On damaged data they raise errors of any type.
_DECODERS = (
    *("astropy.", "av.", "imagecodecs.", "numpy.lib.", "PIL.", "tifffile."),
    *("bioio_base.", "bioio_czi.", "bioio_lif.", "bioio_nd2."),
    *("pyarrow.", "python_calamine.", "pyo3_runtime.", "xml."),
    *("bz2.", "gzip.", "json.", "lzma.", "zipfile."),
)
_NOT_OF_THE_DATA = (InputError, PermissionError, FileNotFoundError, KeyboardInterrupt, SystemExit)
# A wrong call raises these as readily as damage does, so they prove none.
_UNCLEAR = (TypeError, AttributeError, NameError, ImportError, NotImplementedError, MemoryError)


class Undecodable(InputError):
    """A decoder has refused a file's data."""


@contextmanager
def decoding(subject: object, kind: str = "what its name says") -> Iterator[None]:
    """Turn a decoder's failure into one message, and let every other error through.

    Parameters
    ----------
    subject
        What the message calls the file.
    kind
        What the file should have been.

    Returns
    -------
    A context manager.

    Examples
    --------
    >>> import gzip
    >>> with decoding("a.gz"):  # doctest: +ELLIPSIS
    ...     gzip.decompress(b"text")
    Traceback (most recent call last):
    robustpca.io.failures.Undecodable: a.gz is damaged, or is not what its name says (...)
    """
    try:
        yield
    except BaseException as error:  # A panic in Rust is not even an Exception.
        # Not their subclasses: FFmpeg's code for any failure reads as "not permitted".
        if type(error) in _NOT_OF_THE_DATA or not (decoder := _decoder_behind(error)):
            raise
        name = type(error).__name__
        words = (getattr(error, "strerror", None) or str(error) or name).split()
        cause = "".join(filter(str.isprintable, " ".join(words)[:200]))
        if isinstance(error, _UNCLEAR) or decoder.startswith("bioio"):  # It lacks some layouts.
            raise InputError(
                f"{subject} cannot be read: {decoder} failed ({name}: {cause})"
            ) from error
        raise Undecodable(f"{subject} is damaged, or is not {kind} ({cause})") from error


def _decoder_behind(error: BaseException) -> str | None:
    """The library that defines the error, or that it came out of."""
    modules = [type(error).__module__]
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        source = frame.f_code.co_filename  # Cython's frames tell their package only by this.
        compiled = source.endswith(".pyx")
        modules.append(
            source.replace("/", ".") if compiled else frame.f_globals.get("__name__", "")
        )
        if modules[-1].startswith("robustpca."):
            break
    return next((name.split(".")[0] for name in modules if f"{name}.".startswith(_DECODERS)), None)
