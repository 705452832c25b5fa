"""Feed the readers and writers damaged copies of recordings, under a cap on time and memory.

The tests run a few copies of each file. For a long run:

    PYTHONPATH=tests python -m damaged_recordings COPIES [SEED [NAME...]]
"""

import faulthandler
import resource
import shutil
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from recording_files import SAVERS, clip, save_pictures, saved, write_layers

from robustpca import InputError, UnreliableWarning
from robustpca.base.threads import limit_threads

FOLDERS = ("png", "jpg", "bmp", "webp")
SECONDS = 30  # For one copy, with room for compiling on a busy machine.
MEMORY = 1.5e9  # The command's own budget.
INHERITED = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Linux keeps the parent's peak.


def damage(data, rng):
    """Cut, flip, overwrite or drop bytes, most often in the headers at either end."""
    data = bytearray(data)
    near = min(int(rng.exponential(200)), len(data) - 1)
    at = rng.choice([near, near, len(data) - 1 - near, rng.integers(len(data))])
    length = rng.choice([1, 2, 4, 8, 64])
    match rng.integers(6):
        case 0:
            del data[at:]
        case 1:
            data[at] ^= 1 << int(rng.integers(8))
        case 2:
            data[at : at + length] = rng.bytes(length)
        case 3:
            data[at : at + length] = bytes([rng.choice([0, 0x7F, 0xFF])]) * length
        case 4:
            del data[at : at + length]
        case _:  # Text headers stay readable, but lie.
            digits = [place for place, byte in enumerate(data[:4000]) if byte in b"0123456789"]
            at = rng.choice(digits or [at])
            data[max(at - length, 0) : at + 1] = b"9".rjust(length + 1, b"-9 "[at % 3 :][:1])
    return bytes(data)


def outcomes(folder, name, copies, seed):
    if name in FOLDERS:
        source = save_pictures(folder / name, clip(3, colour=True), "{}." + name)
        victim = source / f"0.{name}"
    else:
        source = victim = saved(folder, name, clip(6))
    whole, rng = victim.read_bytes(), np.random.default_rng([seed, *name.encode()])
    for _ in range(copies):
        victim.write_bytes(damage(whole, rng))
        shutil.rmtree(folder / "out", ignore_errors=True)
        faulthandler.dump_traceback_later(SECONDS, exit=True)
        try:
            write_layers(source, folder / "out")
        except InputError as error:
            assert name in str(error) and "\n" not in str(error), error
            yield "refused"
        else:
            yield "read"
        faulthandler.cancel_dump_traceback_later()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        assert peak == INHERITED or peak * (1 if sys.platform == "darwin" else 1024) < MEMORY, name


def main(copies, seed=0, *names):
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", UnreliableWarning)
    with tempfile.TemporaryDirectory() as folder, limit_threads(1):
        for name in names or (*SAVERS, *FOLDERS):
            start = time.perf_counter()
            counts = Counter(outcomes(Path(folder), name, int(copies), int(seed)))
            print(name, dict(counts), f"{time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
