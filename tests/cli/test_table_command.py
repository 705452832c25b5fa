import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import robustpca as rp
from robustpca.cli.main import main
from robustpca.cli.table import METHODS
from robustpca.rows import fit

PEOPLE = pd.DataFrame(
    np.random.default_rng(0).normal([170, 70, 40], [8, 6, 2], (80, 3)).round(2),
    columns=["height", "weight", "shoe"],
)
PEOPLE.loc[10:15, "height"] = [1.7, 1.8, 1.6, 1.75, 1.65, 1.9]
CLEAN = PEOPLE.to_csv(index=False)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options, source="in.csv", output="out", fails=False):
        if text is not None:
            (tmp_path / source).write_text(text, encoding="utf-8")
        arguments = ["table", str(source), "-o", output, *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.output

    return run


def rows(folder="out"):
    return pd.read_csv(f"{folder}/rows.csv")


def assert_as_library(X, **settings):
    model = rp.RobustPCA(**settings).fit(X)
    assert_array_equal(rows()["row"], np.arange(len(X)) + 1)
    assert_array_equal(rows()["outlier"], model.outliers_)
    assert_allclose(rows().filter(like="PC"), model.transform(X), atol=1e-9)
    assert_allclose(pd.read_csv("out/loadings.csv", index_col=0).T, model.components_, atol=1e-9)


def test_the_command_gives_the_library_result_with_its_settings(run):
    run(CLEAN, "--method", "RMVN", "--scale", "--n-components", "2", "--level", "0.01")
    assert_as_library(PEOPLE, method="rmvn", scale=True, n_components=2, level=0.01)
    assert METHODS == fit.METHODS


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        PEOPLE.to_csv(index=False, sep=";", decimal=","),
        "Survey of 2024\n\n" + CLEAN,
        "\ufeff" + CLEAN,
        CLEAN + ",,\n\n\n",
        "\ufeffUmfrage\n\n" + PEOPLE.to_csv(index=False, sep=";", decimal=",") + ";;\n\n",
        PEOPLE.to_csv(index=False, header=False),
        PEOPLE.to_csv(),
        PEOPLE.set_axis(map(str, range(1, 81))).to_csv(quoting=2),
    ],
    ids=["clean", "commas", "title", "mark", "empty", "all", "no header", "pandas", "R"],
)
def test_a_file_as_people_save_it_gives_the_clean_result(run, text):
    run(text)
    assert_as_library(PEOPLE)


@pytest.mark.parametrize("word", ["NA", "n/a", "#N/A", ""])
def test_a_word_for_no_value_is_a_missing_cell(run, word):
    X = PEOPLE.copy()
    X.loc[3, "weight"] = np.nan
    assert "1 cell missing" in run(X.to_csv(index=False, na_rep=word))
    assert_as_library(X)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy"])
def test_every_kind_of_file_gives_the_same_result(run, suffix):
    save = {"xlsx": PEOPLE.to_excel, "parquet": PEOPLE.to_parquet}
    save.get(suffix, lambda path: np.save(path, PEOPLE))(f"in.{suffix}")
    assert f"{'column 1' if suffix == 'npy' else 'height'} is to blame" in run(
        None, source=f"in.{suffix}"
    )
    assert_as_library(PEOPLE)


def test_the_summary_opens_with_the_finding_and_passes_on_advice(run):
    lines = run(PEOPLE.assign(who="x")[:50].to_csv()).splitlines()
    assert lines[0] == "6 of 50 rows are clear outliers; height is to blame."
    assert lines[1].startswith("  Rows 11–16: height is too low (about 1.7")
    assert lines[1].endswith("These 6 rows form a second group.")
    assert "Analysed 3 columns: height, weight, shoe." in lines
    assert "Labels: index (index), who (text or dates)." in lines
    assert "Advice" not in "".join(lines)
    assert "--scale gives each" in run((PEOPLE * [1, 1000, 1]).to_csv(), "--force")


@pytest.mark.parametrize("method", ["mcd", "spherical", "classical"])
def test_every_method_says_how_a_row_is_off(run, method):
    X = PEOPLE.drop(range(10, 16))
    X.iloc[2, 1] = 700
    assert "Row 3: weight is too high (700;" in run(X.to_csv(index=False), "--method", method)


def test_labels_stay_text_and_never_displace_a_result(run):
    run(PEOPLE.rename(columns={"height": "=h"}).assign(outlier="=1+1", row="x").to_csv(index=False))
    assert list(rows())[:4] == ["row", "outlier (2)", "row (2)", "outlier"]
    assert rows().loc[10, ["outlier (2)", "outlier", "blame"]].tolist() == ["'=1+1", True, "'=h"]
    assert pd.read_csv("out/loadings.csv")["column"][0] == "'=h"


def test_the_summary_holds_the_settings_that_repeat_the_run(run, tmp_path):
    run(CLEAN, "--columns", "height,shoe", "--n-components", "0.5", "--skip-lines", "2-3")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    chosen = {"columns": ["height,shoe"], "n_components": 0.5, "skip_lines": [[2, 3]]}
    assert summary["settings"].items() >= (chosen | {"method": "auto", "random_state": 0}).items()
    assert (summary["rows"], summary["columns"]) == (78, ["height", "shoe"])


@pytest.mark.parametrize(
    ("text", "saved_by"),
    [
        ("height,weight,shoe\n171,70,40\n171,700,40\n", "library"),
        ("SHOE,age,Weight,height\n40,3,70,171\n40,9,700,171\n", "command"),
        ("171,70,40\n171,700,40\n", "library"),
    ],
)
def test_new_rows_are_scored_against_a_saved_fit(run, text, saved_by):
    model = rp.RobustPCA().fit(PEOPLE)
    if saved_by == "command":
        run(CLEAN, output="fit")
    model.save("library.npz")
    run(text, "--model", "fit/model.rpca" if saved_by == "command" else "library.npz")
    new = pd.DataFrame([[171, 70, 40], [171, 700, 40]], columns=PEOPLE.columns)
    assert rows()["outlier"].tolist() == [False, True]
    assert str(rows()["blame"][1]).lower() == ("weight" if "h" in text else "2.0")
    assert_allclose(rows()["robust_distance"], -model.score_samples(new))


def test_a_fit_without_names_takes_columns_by_position(run):
    rp.RobustPCA().fit(PEOPLE.to_numpy()).save("bare.npz")
    assert "b is to blame" in run("a,b,c\n171,700,40\n", "--model", "bare.npz")
    assert "needs 3 columns" in run("a,b\n1,7\n", "--model", "bare.npz", "--force", fails=True)


def test_a_saved_fit_refuses_other_columns_and_settings(run):
    run(CLEAN, output="fit")
    model = "--model", "fit/model.rpca"
    assert "model needs: shoe" in run("height,weight\n171,70\n", *model, fails=True)
    assert "--scale belongs to a new fit" in run(CLEAN, *model, "--scale", fails=True)
    assert "replace the input" in run(CLEAN, *model, "--force", output="fit", fails=True)


def test_an_earlier_result_is_refused_before_any_work(run, tmp_path):
    run(CLEAN)
    before = (tmp_path / "out/rows.csv").read_bytes()
    assert "--force" in run("not even a table", fails=True)
    assert "no rows of numbers" in run("not even a table", "--force", fails=True)
    assert (tmp_path / "out/rows.csv").read_bytes() == before
    run(PEOPLE[:40].to_csv(), "--force")
    assert len(rows()) == 40


def test_a_stray_word_is_one_message_and_no_output(run, tmp_path):
    message = run(CLEAN.replace("\n1.8,", "\ntall,"), fails=True)
    assert "row 12 (line 13), column 'height' holds 'tall'" in message
    assert message.count("\n") == 1 and not (tmp_path / "out").exists()


def test_buxtons_five_are_flagged_for_height_and_len(run, shared):
    assert "height and len are to blame" in run(None, source=shared / "data/tables/buxton.csv")
    five = rows().set_index("row").loc[61:65]
    assert five["outlier"].all()
    assert all({"height", "len"} <= set(blame.split(", ")) for blame in five["blame"])


def noise_table():
    values = np.random.default_rng(0).normal(20, 1, (600, 8))
    return pd.DataFrame(values, columns=list("abcdefgh"))


def test_chance_flags_never_outvote_gross_errors(run):
    X = noise_table()
    X.loc[100, "a"], X.loc[300, "b"], X.loc[400, "h"] = 90, -9999, 50
    assert "outliers; a, b and h are to blame." in run(X.to_csv(index=False))
    assert rows()["outlier"].sum() > 10


def test_one_gross_error_does_not_hide_many_smaller_ones(run):
    X = noise_table()
    X.loc[:60, "c"] += 8
    X.loc[300, "b"] = -9999
    assert "c is to blame for 61 of them.\n  Row 301: b is too low" in run(X.to_csv(index=False))


def test_noise_alone_blames_no_column(run):
    assert run(noise_table().to_csv(index=False)).startswith("No clear outliers among 600 rows.\n")


@pytest.mark.parametrize("text", ["1.0", "2.0", "1e0", "0", "nan", "all"])
def test_n_components_goes_by_its_text(run, text):
    assert "neither a count" in run(CLEAN, "--n-components", text, fails=True)


def test_the_summary_names_a_time_axis(run):
    timed = PEOPLE.assign(**{"Time (s)": 2.5 * np.arange(80)})
    assert "Labels: Time (s) (time axis)." in run(timed.to_csv(index=False))


def test_a_fit_to_years_is_matched_by_name(run):
    years = PEOPLE.set_axis([2020, 2021, 2022], axis=1)
    model = rp.RobustPCA().fit(years)
    model.save("fit.npz")
    run(years.iloc[:, ::-1].to_csv(index=False), "--model", "fit.npz", "--header")
    assert_allclose(rows().PC1, model.transform(years)[:, 0], rtol=1e-5)
