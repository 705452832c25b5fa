import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

from robustpca import InputError
from robustpca.cli.main import main
from robustpca.io.tables import ReadOptions, read_table, write_like

KINDS = {
    "csv": (pd.DataFrame.to_csv, lambda path: pd.read_csv(path, index_col=0)),
    "xlsx": (
        pd.DataFrame.to_excel,
        lambda path: pd.read_excel(path, index_col=0, engine="openpyxl"),
    ),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
}


def genes(count=30, samples=6, seed=0):
    counts = np.random.default_rng(seed).poisson(40, (count, samples)) + 0.5
    frame = pd.DataFrame(counts).add_prefix("S").add_prefix("g", axis=0)
    return frame.rename_axis("gene")


def read(path, **options):
    return read_table(path, ReadOptions(transpose=True, **options))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "samples"), [(30, 6), (3, 40)])
def test_samples_in_columns_are_read_as_rows_and_written_back_as_columns(
    tmp_path, kind, count, samples
):
    (save, load), counts = KINDS[kind], genes(count, samples)
    more = {"about": "a protein", "length": np.arange(count) * 7 % 11}
    save(counts.assign(**more), tmp_path / f"in.{kind}")
    table = read(tmp_path / f"in.{kind}", labels=("length,g1",))
    assert_array_equal(table.values, counts.drop("g1").T)
    assert table.variables == list(counts.drop("g1").index)
    assert table.labels["sample"].tolist() == list(counts)
    write_like(table, table.values / 4, tmp_path / f"out.{kind}")
    expected = counts.div(np.where(counts.index == "g1", 1, 4), axis=0).assign(**more)
    pd.testing.assert_frame_equal(load(tmp_path / f"out.{kind}"), expected)


def test_a_row_of_words_is_a_label_of_the_samples(tmp_path):
    text = "Assay 7\n\ngene;A;B;C\ntissue;liver;skin;skin\ng1;1,5;<2;7\ng2;1;2;3\ng3;4;NA;1\n"
    (tmp_path / "in.csv").write_text(text)
    table = read(tmp_path / "in.csv")
    assert_array_equal(table.values, [[1.5, 1, 4], [2, 2, np.nan], [7, 3, 1]])
    assert table.labels.to_dict("list") == {"sample": [*"ABC"], "tissue": ["liver", "skin", "skin"]}
    write_like(table, -np.ones((3, 3)), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().split()
    assert lines[:3] == ["gene,A,B,C", "tissue,liver,skin,skin", "g1,-1.0,-1.0,-1.0"]


def test_wavelengths_in_the_first_column_name_the_variables(tmp_path):
    spectra = genes().set_axis(pd.Index(400 + 2.5 * np.arange(30), name="nm"))
    spectra.to_csv(tmp_path / "in.csv")
    table = read(tmp_path / "in.csv")
    assert_array_equal(table.values, spectra.T)
    assert table.variables[:2] == ["400.0", "402.5"]


def test_a_stray_word_is_named_by_sample_and_variable(tmp_path):
    (tmp_path / "in.csv").write_text("gene,A,B,C\ng1,1,5,7\ng2,4,oops,3\ng3,4,2,1\n")
    with pytest.raises(InputError, match="sample 2, variable 'g2' holds 'oops'"):
        read(tmp_path / "in.csv")


@pytest.mark.parametrize(
    ("name", "options", "row"),
    [
        ("in.npy", [], "Row 4"),
        ("in.npy", ["--labels", "1"], "label 154.0"),
        ("in.csv", [], "Row 4"),
    ],
)
def test_the_matrix_command_writes_its_parts_as_the_input_lies(tmp_path, name, options, row):
    clean = np.outer(np.arange(11, 31), np.arange(11, 26)) * 1.0
    X = clean.copy()
    X[2, 3] += 500
    np.save(tmp_path / name, X) if name == "in.npy" else np.savetxt(
        tmp_path / name, X, delimiter=","
    )
    arguments = ["matrix", str(tmp_path / name), "-o", str(tmp_path / "out"), "--transpose"]
    assert f"{row}: column 3 is 682" in CliRunner().invoke(main, arguments + options).output
    (low_rank,) = tmp_path.glob("out/low_rank.*")
    found = np.load(low_rank) if name == "in.npy" else np.loadtxt(low_rank, delimiter=",")
    assert_allclose(found, clean)


def test_the_table_command_gives_the_result_of_the_file_the_other_way_round(tmp_path):
    frame = genes(4, 60)
    frame.to_csv(tmp_path / "turned.csv")
    frame.T.rename_axis("sample").to_csv(tmp_path / "plain.csv")
    for name, options in ("turned", ["--transpose"]), ("plain", []):
        source = str(tmp_path / f"{name}.csv")
        CliRunner().invoke(main, ["table", source, "-o", str(tmp_path / name), *options])
    for name in ("rows.csv", "loadings.csv"):
        assert (tmp_path / "turned" / name).read_text() == (tmp_path / "plain" / name).read_text()


@pytest.mark.parametrize("seed", range(3))
def test_samples_may_be_named_by_uneven_times(tmp_path, seed):
    counts = genes(seed=seed).round().astype(int).set_axis([0, 2, 4, 8, 24, 48], axis=1)
    counts.to_csv(tmp_path / "in.csv")
    assert_array_equal(read(tmp_path / "in.csv").values, counts.T)


@pytest.mark.parametrize("name", ["gene", "Geneid", "entrez_gene"])
def test_genes_may_be_named_by_numbers(tmp_path, name):
    counts = genes(4).set_axis(pd.Index([7157, 672, 1956, 348], name=name))
    counts.to_csv(tmp_path / "in.csv")
    table = read(tmp_path / "in.csv")
    assert_array_equal(table.values, counts.T)
    assert table.variables == ["7157", "672", "1956", "348"]


def test_a_blank_that_is_under_every_limit_is_a_sample(tmp_path):
    genes().assign(S2="<1").to_csv(tmp_path / "in.csv")
    assert_array_equal(read(tmp_path / "in.csv").values, genes().assign(S2=1).T)
