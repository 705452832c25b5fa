"""What is no measurement, and every cell that is not repaired, comes back as it was."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import robustpca as rp
from robustpca.cli.main import main
from robustpca.io.tables import ReadOptions, read_table, write_csv, write_like

ROWS = 60


def measurements(seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(ROWS, 2)) @ rng.normal(size=(2, 6)) + rng.normal(50, 0.1, (ROWS, 6))
    return pd.DataFrame(values, columns=[*"abcdef"])


def written_back(path, change=(0, 0), **options):
    """The file with one cell replaced by 0.5."""
    table = read_table(path, ReadOptions(**options))
    values = table.values.copy()
    values[change] = 0.5
    write_like(table, values, path.with_stem("out"), verbatim=True)
    return path.with_stem("out")


@pytest.mark.parametrize("spelling", ["%.2f", "%.20f", "%.3E", "%+08.3f"])
@pytest.mark.parametrize("seed", range(2))
def test_the_command_changes_only_the_cells_that_it_repairs(tmp_path, spelling, seed):
    frame = measurements(seed).assign(who=[f"n{row}" for row in range(ROWS)])
    frame.loc[7, "c"] += 90
    frame.to_csv(tmp_path / "in.csv", index=False, float_format=spelling)
    CliRunner().invoke(main, ["matrix", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out")])
    before, after = (pd.read_csv(tmp_path / n, dtype=str) for n in ("in.csv", "out/repaired.csv"))
    changed = (before != after).stack()
    listed = pd.read_csv(tmp_path / "out/anomalies.csv")
    assert (
        (7, "c")
        in set(changed.index[changed])
        <= {*zip(listed["row"] - 1, listed["column"], strict=True)}
    )


@pytest.mark.parametrize(
    ("given", "written"),
    [
        (
            "a;b\n1;1,50\n1.234,500;−2,0\n<1,60;12,3%\n",
            "a,b\n0.5,1.50\n1234.500,-2.0\n<1.60,0.123\n",
        ),
        (
            'a,b\n1,"$1,234.50"\n9007199254740993,1e3\n4,\n',
            "a,b\n0.5,1234.50\n9007199254740993,1e3\n4,\n",
        ),
    ],
)
def test_digits_stay_and_only_marks_change(tmp_path, given, written):
    (tmp_path / "in.csv").write_text(given, encoding="utf-8")
    assert written_back(tmp_path / "in.csv").read_text() == written


def test_digits_stay_in_a_transposed_file(tmp_path):
    text = "gene,s1,s2,s3\nA,1.0,2.50,3.10\ntissue,leaf,root,leaf\nB,7.00,1.20,5.0\n"
    (tmp_path / "in.csv").write_text(text)
    assert written_back(tmp_path / "in.csv", transpose=True).read_text() == text.replace(
        "1.0,", "0.5,"
    )


def test_a_workbook_keeps_all_digits_and_its_limits(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,0.30000000000000004\n<1.6,5\n7,2\n")
    table = read_table(tmp_path / "in.csv")
    write_like(table, table.values, tmp_path / "out.xlsx", verbatim=True)
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)
    assert rows[1:] == [(1, 0.1 + 0.2), ("<1.6", 5), (7, 2)]


def test_parquet_variables_keep_their_types(tmp_path):
    columns = {
        "price": pa.array([Decimal(f"{n}.12345678901234567891") for n in (4, 9, 2)]),
        "count": pa.array([2**53 + 1, None, 5]),
        "single": pa.array([0.1, 0.7, 0.2], pa.float32()),
    }
    pq.write_table(before := pa.table(columns), tmp_path / "in.parquet")
    after = pq.read_table(written_back(tmp_path / "in.parquet"))
    assert after.schema == before.schema and after[1:].equals(before[1:])
    assert after["price"][0].as_py() == Decimal("0.5")


def codes(low, high, count=ROWS):
    return np.random.default_rng(1).integers(low, high, count)


LABELS = {
    "order": codes(10**17, 10**18),
    "hash": codes(1, 9 * 10**18),
    "article": codes(10**12, 10**13),
    "ZIP Code": codes(10001, 99999),
    "postcode": codes(1000, 9999),
    "customerNo": codes(1, 10**6),
    "status_code": codes(200, 204),
    "site": codes(101, 104),
    "area": [f"{code:05}" if code % 7 else None for code in codes(0, 99999)],
}
VARIABLES = {
    "bytes": codes(10**9, 10**13),
    "revenue": codes(10**8, 10**9) * 10**4,
    "molecules": codes(100, 999) * 1.234567e20,
    "lines of code": codes(100, 9999),
    "sentinel": [*codes(1, 99, ROWS - 1), 10**18],
}


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_codes_are_labels_and_large_measurements_are_not(tmp_path, kind):
    frame = measurements().assign(**LABELS, **VARIABLES)
    getattr(frame, f"to_{kind}")(path := tmp_path / f"in.{kind}", index=False)
    assert list(read_table(path).labels) == list(LABELS)
    load = pd.read_parquet if kind == "parquet" else lambda path: pd.read_csv(path, dtype=str)
    pd.testing.assert_frame_equal(load(written_back(path))[1:], load(path)[1:])


@pytest.mark.parametrize("by_pandas", [False, True])
def test_parquet_categories_that_are_numbers_are_labels(tmp_path, by_pandas):
    table = pa.Table.from_pandas(measurements().assign(plot=pd.Categorical(codes(1, 5))))
    pq.write_table(table if by_pandas else table.replace_schema_metadata(), tmp_path / "in.parquet")
    assert read_table(tmp_path / "in.parquet").why_label == {"plot": "categories"}


@pytest.mark.parametrize(
    "label",
    [
        pa.array([b"\xff\x00", None, b"abc"]),
        pa.array([b"\xff\x00", None, b"abc"]).dictionary_encode(),
        pa.array([uuid.UUID(int=2**127 + n).bytes for n in range(3)], pa.binary(16)),
        pa.array([datetime.time(n) for n in (5, 1, 3)]),
        pa.array([datetime.datetime(year, 12, 31) for year in (2020, 9999, 1)]),
    ],
)
def test_any_parquet_label_comes_back_and_can_be_listed(tmp_path, label):
    before = pa.table({"a": [5.0, 1, 3], "label": label})
    pq.write_table(before, tmp_path / "in.parquet", use_deprecated_int96_timestamps=True)
    assert (
        pq.read_table(written_back(tmp_path / "in.parquet"))["label"].to_pylist()
        == label.to_pylist()
    )
    write_csv(read_table(tmp_path / "in.parquet").labels, tmp_path / "labels.csv")
    assert len(rp.read_table(tmp_path / "in.parquet")) == 3


def test_int96_times_keep_their_nanoseconds(tmp_path):
    before = pa.table({"a": [5.0, 1], "t": pa.array([10**18 + 1, 7], pa.timestamp("ns"))})
    pq.write_table(before, tmp_path / "in.parquet", use_deprecated_int96_timestamps=True)
    assert pq.read_table(written_back(tmp_path / "in.parquet"))["t"].equals(before["t"])
