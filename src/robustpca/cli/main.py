"""The command group. A failure that the user can mend ends in one line, never a traceback."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Any

import click

from robustpca import InputError, __version__
from robustpca.cli.demo import demo
from robustpca.cli.matrix import matrix
from robustpca.cli.monitor import monitor
from robustpca.cli.table import table
from robustpca.cli.video import video

_OBJECTS_BETWEEN_COLLECTIONS = 500_000
# The libraries map about this many bytes before they read any input.
_LEAST_ADDRESS_SPACE = 900 * 2**20
_NO_MEMORY = "there is not enough memory for this input"


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # A pipe's encoding may lack a character of a column's name. Python spares only stderr.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        # The libraries make a million objects that live to the end. Searching them for cycles,
        # as they load and again at the exit, took a fifth of a short run.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        return super().main(*arguments, **options)

    def invoke(self, context: click.Context) -> Any:
        # Leave by an exception, as Ctrl-C does, so that unfinished output is removed. But short of
        # address space OpenBLAS may retry for ever, and then only the system can end the process.
        for name in () if (cramped := _fit_address_space()) else ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)  # Windows has no SIGHUP, and nohup ignores it.
            if number and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(context)
        except InputError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException(_NO_MEMORY) from None
        except (ImportError, RuntimeError) as error:
            if cramped and any(words in str(error) for words in ("failed to map", "new thread")):
                raise click.ClickException(f"{_NO_MEMORY}; raise ulimit -v") from None
            raise
        except BrokenPipeError:
            raise  # click ends quietly when the reader of its output has gone.
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None


def _fit_address_space() -> bool:
    """Whether it is limited, as by ulimit -v. The libraries then reserve no more than they use."""
    if sys.platform == "win32":
        return False
    import resource

    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) == resource.RLIM_INFINITY:
        return False
    if limit < _LEAST_ADDRESS_SPACE:
        raise click.ClickException(
            f"the address space is limited to {limit >> 20} MB, but the libraries alone need "
            f"{_LEAST_ADDRESS_SPACE >> 20} MB; raise ulimit -v"
        )
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return True


@click.group(
    cls=_Commands,
    commands=[demo, matrix, monitor, table, video],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="robustpca")
def main() -> None:
    """Principal component analysis of data that contains gross errors."""
