"""Read damaged copies of tables: each must end in a table or in one line of refusal.

`python tests/damaged_tables.py 1000` tries that many copies of each kind of file, under caps on
time and memory (Linux). A second argument is the seed.
"""

import io
import re
import sys
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from robustpca import InputError
from robustpca.io.tables import output_suffix, read_table, write_like

MOST_SECONDS, MOST_BYTES = 5, 3 * 2**30
NAMES = ["a.csv", "german.csv", "bare.txt", "a.xlsx", "inner.xlsx", "a.parquet", "a.npy", "rec.npy"]
NAMES += ["a.csv.gz", "a.csv.zip"]
_SCRAPS = [b'"', b"\n", b",", b";", b"\0", b"e999", b"-", b"<", b"=", b"99999999999", b"ZZZ"]


def intact(name):
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 9, (12, 3)).round(2), columns=[*"abc"])
    labelled = frame.assign(
        who=[f"é {n}" for n in range(12)], day=pd.date_range("2024", periods=12)
    )
    file = io.BytesIO()
    if name == "a.csv":
        labelled.to_csv(file)
    elif name.startswith("a.csv."):
        labelled.to_csv(file, compression="gzip" if name.endswith("gz") else "zip")
    elif name == "german.csv":
        file.write(b"Titel\n\n")
        labelled.to_csv(file, sep=";", decimal=",", index=False)
    elif name == "bare.txt":
        np.savetxt(file, frame)
    elif name.endswith(".xlsx"):
        labelled.to_excel(file, index=False, engine="xlsxwriter")
    elif name == "a.parquet":
        labelled.set_index("day").to_parquet(file, compression=None)
    else:
        np.save(file, frame.to_numpy() if name == "a.npy" else frame.to_records())
    return file.getvalue()


def damage(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at, length = rng.integers(len(data) + 1), rng.integers(1, 40)
        match rng.integers(7):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = data[at : at + length] * rng.integers(1, 30)
            case 3:
                data[at:at] = _SCRAPS[rng.integers(len(_SCRAPS))]
            case 4 if digits := list(re.finditer(rb"\d+", bytes(data))):
                start, end = digits[rng.integers(len(digits))].span()
                data[start:end] = b"9" * rng.integers(1, 12)
            case 5:
                data[at : at + 4] = b"\xff\xff\xff\x7f"
            case _:
                data[at : at + 1] = rng.bytes(1)
    return bytes(data)


def damage_inside(data, rng):
    """Damage a workbook's XML, where its checksums would otherwise catch nearly everything."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        parts = [name for name in old.namelist() if re.search("sheet|book|Strings|styles", name)]
        victim = rng.choice([*parts, *["xl/worksheets/sheet1.xml"] * 4])
        for name in old.namelist():
            new.writestr(name, damage(old.read(name), rng) if name == victim else old.read(name))
    return file.getvalue()


def outcomes(name, count, folder, seed=0):
    """Yield "read" or "refused" for each copy. What is read must also be writable."""
    data, path, rng = intact(name), folder / name, np.random.default_rng(seed)
    for _ in range(count):
        path.unlink(missing_ok=True)
        path.write_bytes((damage_inside if name == "inner.xlsx" else damage)(data, rng))
        try:
            table = read_table(path)
        except InputError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error), error
            yield "refused"
        else:
            assert table.values.shape == (len(table.labels), len(table.variables))
            write_like(table, table.values, folder / f"copy{output_suffix(path)}")
            yield "read"


def main(count=1000, seed=0):
    import resource
    import signal

    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    with tempfile.TemporaryDirectory() as folder:
        for name in NAMES:
            tally, slowest, start = Counter(), 0, time.process_time()
            signal.alarm(MOST_SECONDS)
            for outcome in outcomes(name, count, Path(folder), seed):
                signal.alarm(MOST_SECONDS)
                tally[outcome] += 1
                slowest, start = max(slowest, time.process_time() - start), time.process_time()
            print(name, dict(tally), f"slowest {slowest:.2f} s", flush=True)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
