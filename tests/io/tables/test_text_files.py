import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robustpca import InputError
from robustpca.io.tables import ReadOptions, delimited, output_suffix, read_table

CLEAN = "name,a,b\nAl,1234.5,-2\nBo,2.5,30\nCy,7.25,4\n"
VALUES = [[1234.5, -2], [2.5, 30], [7.25, 4]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "in.CSV"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, ReadOptions(**options))

    return read


def below_header(line):
    return CLEAN.replace("b\n", f"b\n{line}\n", 1)


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"$1,234.50"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "accountant's minus": CLEAN.replace("-2", "(2)"),
    "percent": CLEAN.replace("2.5", "250%"),
    "title": "Results, 2024\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "settings": "Operator,Kim\nRuns,3\n" + CLEAN,
    "comment": "# by Kim, in Oslo, on Monday\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "groups above names": ",size,size\n" + CLEAN,
    "units": below_header(",kg,m/s"),
    "bracketed units": below_header(",(furlongs),[-]"),
    "two rows of units": below_header(",furlongs,deg C\n,Min,Avg"),
    "three rows of units": below_header("Unit,sv,psu\n,(raw),(raw)\n,Smp,Smp"),
    "dashes for units": below_header(",-,-"),
    "empty rows": below_header("\n,,\n  ") + ",,\n\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,1244.25,32\nMean,414.75,10.67\n",
    "footnote": CLEAN + "\nSource: a survey\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, spelling):
    table = read(SPELLINGS[spelling])
    assert_array_equal(table.values, VALUES)
    assert table.variables == ["a", "b"]
    assert table.labels.to_dict("list") == {"name": ["Al", "Bo", "Cy"]}


def test_skipped_lines_are_reported(read):
    notes = read("Results\n" + SPELLINGS["totals"]).notes
    assert "line 1 above" in notes[0] and "lines 6, 7 below" in notes[1]


def test_a_row_named_like_a_statistic_is_data(read):
    assert len(read(CLEAN + "Max,3,5\nTotal,4,1\n").values) == 5


def test_a_row_of_sums_needs_no_name(read):
    assert len(read("a,b\n3,1\n1,5\n4,9\n1,2\n5,6\n14,23\n").values) == 5


def test_long_lines_of_quoted_names_do_not_hide_the_separator(read):
    names = ";".join(f'"wave{n:03}s"' for n in range(300))
    assert_array_equal(read(names + ("\n" + ";".join(["1,5"] * 300)) * 3).values, [[1.5] * 300] * 3)


def test_numbers_keep_every_digit(read):
    X = np.random.default_rng(0).normal(size=(50, 3)) * [1e-200, 1, 1e200]
    assert_array_equal(read(pd.DataFrame(X, columns=[*"abc"]).to_csv(index=False)).values, X)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5,2\n3,9\n", [[5, 2], [3, 9]]),
        ("1,5;2,5\n3,5;4\n", [[1.5, 2.5], [3.5, 4]]),
        ("Al,5,2\nBo,3,9\n", [[5, 2], [3, 9]]),
        ("Plot 12,3\nPlot 13,8\n", [[3], [8]]),
        ("NA,2\n3,9\n5,1\n", [[np.nan, 2], [3, 9], [5, 1]]),
        (",2,\n3,9,1\n5,1,1\n", [[np.nan, 2, np.nan], [3, 9, 1], [5, 1, 1]]),
        ("A title\n\n5.5,2,1\n3,9,7\n", [[5.5, 2, 1], [3, 9, 7]]),
        ("0,1\n0.5,0.88\n1,0.54\n", [[0, 1], [0.5, 0.88], [1, 0.54]]),
        ("7\n7\n9\n", [[7], [7], [9]]),
    ],
)
def test_without_a_header_the_first_row_is_data(read, text, expected):
    assert_array_equal(read(text).values, expected)


@pytest.mark.parametrize("start", [0, 1, 11])
def test_a_multiplication_table_has_no_header_and_no_row_numbers(read, start):
    A = np.outer(np.arange(max(start, 1), 31), np.arange(start, 26))
    A[2, 3] += 500
    assert_array_equal(read(pd.DataFrame(A).to_csv(header=False, index=False)).values, A)
    assert_array_equal(read(pd.DataFrame(A).add_prefix("v").to_csv(index=False)).values, A)


@pytest.mark.parametrize(
    "names",
    [range(2), range(6), range(1, 4), [1990, 2000, 2015], [400.5, 402.4, 404.4, 406.3, 408.3]],
)
@pytest.mark.parametrize("index", [False, True])
def test_years_wavelengths_and_positions_are_column_names(read, names, index):
    X = np.random.default_rng(0).normal(size=(9, len(names)))
    table = read(pd.DataFrame(X, columns=names).to_csv(index=index))
    assert_array_equal(table.values, X)
    assert table.variables == [str(name) for name in names]


@pytest.mark.parametrize("word", ["NA", "n/a", "#N/A", "", "NaN", "null", "-"])
def test_the_usual_words_are_missing_cells(read, word):
    assert_array_equal(read(CLEAN.replace("2.5", word)).values[:, 0], [1234.5, np.nan, 7.25])


def test_further_missing_cells_can_be_named(read):
    table = read("a,b\n-999.0,lost\n1,2\ninf,4\n", missing=("-999", "Lost", "inf"))
    assert_array_equal(table.values, [[np.nan, np.nan], [1, 2], [np.nan, 4]])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (",a,b\n7,1.5,2\n3,2.5,9\n4,1,1\n", "index"),
        ('"","a","b"\n"1",1.5,2\n"2",2.5,9\n"3",1,1\n', "index"),
        ('"a" "b"\n"1" 1.5 2\n"2" 2.5 9\n"3" 1 1\n', "index"),
        ("Unnamed: 0,a,b\n7,1.5,2\n3,2.5,9\n4,1,1\n", "index"),
        ("a,b,k\n1.5,2,1\n2.5,9,2\n1,1,3\n", "row number"),
        ("patient_id,a,b\n71,1.5,2\n13,2.5,9\n40,1,1\n", "identifier"),
        ("zip,a,b\n01234,1.5,2\n90210,2.5,9\n10001,1,1\n", "codes with leading zeros"),
        ("Date,a,b\n45300,1.5,2\n45320,2.5,9\n45310,1,1\n", "dates"),
        ("day,a,b\n31.01.2024,1.5,2\n1/2/24,2.5,9\n2024-02-03,1,1\n", "text or dates"),
        ("who,a,b\nAl,1.5,2\n47,2.5,9\nCy,1,1\n", "mostly text"),
        ("gone,a,b\n,1.5,2\n,2.5,9\nNA,1,1\n", "empty"),
    ],
)
def test_what_is_no_measurement_is_a_label(read, text, reason):
    table = read(text)
    assert_array_equal(table.values, [[1.5, 2], [2.5, 9], [1, 1]])
    assert list(table.why_label.values()) == [reason]


def test_a_series_keeps_its_name_and_index(read):
    table = read(pd.Series([2.5, 1.5, 9], name="a").to_csv())
    assert (table.variables, list(table.labels)) == (["a"], ["index"])


def test_a_count_beside_one_column_is_data(read):
    assert read("x,y\n1,2\n2,4\n3,30\n4,8\n").variables == ["x", "y"]
    assert read("row,y\n1,2\n2,4\n3,30\n4,8\n").variables == ["y"]


def test_columns_are_chosen_by_name_position_or_range(read):
    text = 'k,"a, b",c,d\n1,5,6,7\n2,1,2,9\n3,8,8,1\n'
    assert read(text, columns=("K,3-4",)).variables == ["k", "c", "d"]
    assert read(text, labels=("a, b",)).variables == ["c", "d"]


def test_repeated_and_blank_names_are_made_distinct(read):
    assert read("a,a,,b\n5,2,4,1\n3,9,1,1\n").variables == ["a", "a (2)", "column 3", "b"]


@pytest.mark.parametrize(
    ("text", "message", "options", "first_column"),
    [
        (CLEAN.replace("2.5", "oops"), r"row 2 \(line 3\), column 'a' holds 'oops'", {}, None),
        (CLEAN.replace("1234.5,-2", "lost,gone"), "row 1 .*'lost'", {}, None),
        (",a\nx,oops\ny,2\nz,3\n", "row 1 .*'oops'", {}, None),
        ("oops,2\n3,4\n5,1\n", "row 1 .*'oops'.*--header", {"header": True}, [3, 5]),
        ("a,b\nlo,1\nlo,5\nlo,2\n2,7\n3,1\n", "row 1 .*'lo'", {"labels": ("a",)}, [1, 5, 2, 7, 1]),
        (CLEAN.replace("2.5", "10²"), "'10²', which is not a number", {}, None),
        (CLEAN.replace("2.5", "1e999"), "row 2 .*infinite", {}, None),
        (CLEAN.replace("2.5", '"2,5"'), "row 2 .*decimal mark is '.'", {}, None),
        ("a;b\n1.234;5\n2.000;1\n", "'1.234'.*--decimal", {"decimal": ","}, [1234, 2000]),
        ('a,b\n"1,234",5\n"2,000",1\n', "'1,234'.*--decimal", {"decimal": "."}, [1234, 2000]),
        ("a\tb\n1.234\t5\n987\t1\n", "'1.234'.*--decimal", {"decimal": "."}, [1.234, 987]),
        ("a\n1,5\n2,25\n", "--decimal comma", {"decimal": ","}, [1.5, 2.25]),
        ("10,20,30\n5,1,7\n2,9,4\n", "--header or --no-header", {"header": True}, [5, 2]),
        ("g,871,204,530\nx,.5,.1,.7\ny,.2,.9,.4\n", "--header or", {"header": True}, [0.5, 0.2]),
        (CLEAN + "Di,5\n", "line 5 has 2 cells", {"skip_lines": ((5, 5),)}, [1234.5, 2.5, 7.25]),
        (CLEAN + "Di,5,6,7\n", "line 5 has 4 cells", {}, None),
        (CLEAN.replace("Bo", '"Bo'), "line 3 .*quotation marks", {}, None),
        ("é,b\n5,2\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [5]),
        ("é\tb\n5\t2\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, [5]),
        ("", "empty", {}, None),
        ("a,b\n", "no rows of numbers", {}, None),
        ("1,2\n" * 2000 + "," * 2000, "line 2001 has 2001 cells", {}, None),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_refusal_names_the_cause_and_its_remedy_works(read, text, message, options, first_column):
    with pytest.raises(InputError, match=message):
        read(text)
    if options:
        assert_allclose(read(text, **options).values[:, 0], first_column)


def test_other_cells_settle_thousands(read):
    assert_array_equal(read("a;b\n1.234;0,5\n987;1\n").values[:, 0], [1234, 987])
    assert_array_equal(read("a;b\n1.234;0.5\n987;1\n").values[:, 0], [1.234, 987])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "not a known text encoding"),
        ({"columns": ("z",)}, "no column 'z'; the columns are name, a, b"),
        ({"labels": ("a,b",)}, "no column of numbers"),
        ({"sheet": "x"}, "only a workbook"),
    ],
)
def test_a_wrong_option_is_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, **options)


@pytest.mark.parametrize("seed", range(20))
def test_any_table_survives_any_dialect(read, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(6, 40), rng.integers(2, 9)
    X = rng.normal(size=shape) * 10.0 ** rng.integers(-2, 6, shape[1])
    X = X.round(rng.choice([2, 4, 9]))
    X[rng.integers(shape[0]), 1] = np.nan
    separator, decimal = [",.", ";,", "\t.", "\t,", ";.", ",,"][seed % 6]
    frame = pd.DataFrame(X).add_prefix("v")
    text = frame.to_csv(sep=separator, decimal=decimal, header=seed % 4 > 0, index=seed % 4 > 1)
    assert_array_equal(read(text).values, X)


@pytest.mark.parametrize("width", [1, 3, 6, 12])
@pytest.mark.parametrize(
    "about", ['"site","hourly"', '"site","CR6","E12","Std.9","CPU:a","s7","T"']
)
def test_a_loggers_rows_of_units_are_skipped(read, width, about):
    X = np.random.default_rng(width).normal(12, 1, (20, width)).round(2)
    names = [f"T{column}" for column in range(width)]
    head = [["TIMESTAMP", "RECORD", *names], ["TS", "RN", *["Deg C"] * width]]
    head.append(["", "", *["Avg"] * width])
    body = [[f"2024-01-01 00:{at:02}:00", 70 + at, *row] for at, row in enumerate(X)]
    table = read(f'"TOA5",{about}\n' + pd.DataFrame(head + body).to_csv(header=False, index=False))
    assert_array_equal(table.values, X)
    assert (table.variables, list(table.labels)) == (names, ["TIMESTAMP", "RECORD"])
    assert "lines 1, 3, 4 above" in table.notes[0]


def test_units_need_no_label_beside_them_but_a_failed_case_is_not_units(read):
    assert_array_equal(read("a,b\nknots,psu\nAvg,Avg\n5,2\n3,9\n").values, [[5, 2], [3, 9]])
    with pytest.raises(InputError, match="'ERR'"):
        read("day,a,b\nTS,V,C\n2024-01-01,ERR,OVF\n2024-01-02,5,2\n2024-01-03,3,9\n")


@pytest.mark.parametrize("sign", ["<", "< ", "<=", "≤", ">"])
@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,"])
@pytest.mark.parametrize("share", [0.05, 0.8])
@pytest.mark.parametrize("header", [False, True])
def test_a_value_beyond_a_limit_is_read_at_the_limit(read, sign, separator, decimal, share, header):
    rng = np.random.default_rng(0)
    beyond = rng.random((40, 3)) < share
    beyond[:2] = True
    X = np.where(beyond, 1.6, rng.uniform(2, 9, beyond.shape).round(2))
    cells = pd.DataFrame(np.where(beyond, f"{sign}1.6", X.astype(str)), columns=[*"abc"])
    table = read(cells.to_csv(sep=separator, index=False, header=header).replace(".", decimal))
    assert_array_equal(table.values, X)
    assert f"Read {beyond.sum()} cells beyond a detection limit" in table.notes[-1]


def test_a_first_row_of_limits_is_data(read):
    assert_array_equal(read("a,b\n<1,<2\n5,7\n3,9\n").values, [[1, 2], [5, 7], [3, 9]])


def test_classes_such_as_under_18_are_names_and_labels(read):
    table = read("age,Hg,<2,>50\n<18,<1,5,2\n18-65,<1,3,9\n>65,<1,4,4\n")
    assert table.variables == ["<2", ">50"]
    assert (table.why_label, table.notes) == ({"age": "text or dates", "Hg": "only limits"}, [])


@pytest.mark.parametrize("ending", ["csv.gz", "TSV.GZ", "csv.bz2", "txt.xz", "csv.zip"])
def test_compressed_text_reads_like_plain_text(tmp_path, monkeypatch, ending):
    path, frame = tmp_path / f"in.{ending}", pd.DataFrame(VALUES * 20, columns=["a", "é"])
    frame.to_csv(path, sep="," if "csv" in ending else "\t", index=False)
    assert_array_equal(read_table(path).values, frame)
    assert output_suffix(path) == (".csv" if "csv" in ending else ".tsv")
    with monkeypatch.context() as patch, pytest.raises(InputError, match="limited to"):
        patch.setattr(delimited, "MAX_BYTES", 400)  # Between its packed and its unpacked size.
        read_table(path)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


@pytest.mark.parametrize(
    "head",
    [
        "unit,degC,knots\nheight,2,10",
        "serial,10234,10235\nunit,degC,knots",
        "UTC+1,degC,W m-2\n,Avg,Avg",
        "20d,14n,14n",
    ],
)
@pytest.mark.parametrize("time", ["2024-01-0{} 12:00", "0{}.01.2024", "1:0{}"])
def test_rows_without_a_time_describe_a_logs_columns(read, head, time):
    rows = "".join(f"{time.format(at)},{a},{b}\n" for at, (a, b) in enumerate(VALUES * 3, 1))
    table = read(f"time,a,b\n{head}\n{rows}")
    assert_array_equal(table.values, VALUES * 3)
    assert table.variables == ["a", "b"]


def test_a_logs_first_case_may_have_a_word_for_its_time(read):
    assert len(read("time,a,b\nbaseline,1,7\n10:00,5,2\n11:00,3,9\n12:00,4,4\n").values) == 4


def test_one_unknown_unit_among_known_ones_is_a_unit(read):
    assert read("site,a,b,c\ntext,mg/L,NTU,%\nA,1,5,2\nB,3,9,1\n").values.shape == (2, 3)
    with pytest.raises(InputError, match="--skip-lines 2"):
        read("a,b\nVolts,Volts\n5,2\n3,9\n")


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("gate,room,dock,a\nA,B,C,1.5\nD,E,F,2.5\n7,G,H,3\nI,8,9,4.5\n", (4, 1)),  # stray numbers
        ("Range,0,5,9\nn,a,b,c,d,e\n" + "x,1,5,2,7,3\n" * 4, (4, 5)),  # settings that are numbers
        ("0,1,2,3,4\n" + "3,9,1,0,2\n0,0,7,5,8\n", (2, 5)),  # pandas' names above counts
        ("1,2,4,7,11,16,22,29\n" + "0.5,0.1,0.4,0.2,0.6,0.3,0.9,0.2\n" * 3, (3, 8)),  # uneven axis
        ("1900,1950,2000\n1500,900,2600\n2300,2700,80\n", (3, 3)),  # like years, but in range
        ("2500,2950,5000\n15,9,26\n23,27,80\n", (3, 3)),  # too late for years
        ("a,b\n1,5\n2,4\n3,9\n", (3, 2)),  # a sum by chance
        ("days to date,b\n3.5,5\n2,4\n7,8\n", (3, 2)),  # too small for dates
    ],
)
def test_no_row_or_column_of_data_is_lost_to_a_guess(read, text, shape):
    assert read(text).values.shape == shape


def test_a_first_row_with_one_word_is_refused_and_not_skipped_as_units(read):
    with pytest.raises(InputError, match="holds 'kg'"):
        read("a,b,c,d\nkg,<1,<2,<3\n1,<1,<2,<3\n4,5,6,7\n1,3,2,9\n")


@pytest.mark.parametrize("at", [0, 3, 40, 99])
def test_quoted_cells_may_stand_anywhere_and_span_lines(read, at):
    names = ['"two\nlines, here"' if row == at else f"n{row}" for row in range(100)]
    text = "who,a\n\n" + "".join(f"{name},{row % 7}\n" for row, name in enumerate(names))
    assert read(text).labels["who"].tolist() == [name.strip('"') for name in names]
    with pytest.raises(InputError, match=r"line 104\b"):
        read(text + "x,oops\ny,1\n")
