import pickle
import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text

import robustpca as rp
from robustpca.datasets import dark_field
from robustpca.plots.ruler import Ruler

pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = ["<script>", "$x^$", "_first", r"a\$b"]
OF_ROWS = ["dd_plot", "outlier_map", "scores", "biplot", "scatter_matrix", "profiles", "cell_map"]
PLANTED = [f"case {number}" for number in range(10, 15)]


def table(count=120, width=4, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(count, 2)) @ rng.normal(size=(2, width))
    values += rng.normal(0, 0.2, values.shape)
    values[10:15, 1] += 30
    names = [*AWKWARD, *(f"v{at}" for at in range(4, width))]
    return pd.DataFrame(values, [f"case {number}" for number in range(count)], names)


@pytest.fixture(scope="module")
def fitted():
    X = table()
    return rp.RobustPCA().fit(X), X


@pytest.fixture(scope="module")
def parts():
    X = np.outer(np.arange(11, 311), np.arange(11, 61)).astype(float)
    X[202, 33] += 5000
    X[7, 41] -= 300
    X[150, 33] = np.nan
    days = pd.date_range("2024-01-01", periods=300)
    return rp.decompose(pd.DataFrame(X, days, [f"$s^{at}" for at in range(50)]))


@pytest.fixture(scope="module")
def layers():
    return rp.separate(dark_field(count=30, shape=(48, 64), n_spots=2, n_swimmers=1).frames)


def names_on(ax):
    ax.figure.draw_without_rendering()
    return [note for note in ax.texts if note.get_visible() and note.get_text()]


def points_on(ax):
    return np.concatenate([marks.get_offsets() for marks in ax.collections])


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def cell(ax, row, column):
    at = ticks(ax.yaxis).index(row), ticks(ax.xaxis).index(column)
    return ax.images[0].get_array()[at]


@pytest.mark.parametrize("name", OF_ROWS)
def test_the_worst_rows_are_named_and_no_names_overlap(fitted, name):
    model, X = fitted
    before = X.copy()
    ax = getattr(rp.plots, name)(model, X)
    notes = names_on(ax)
    named = set(PLANTED) & ({note.get_text() for note in notes} | set(ticks(ax.yaxis)))
    assert len(named) >= (3 if name == "scatter_matrix" else 5)  # Its panels have little room.
    boxes = [Text.get_window_extent(note) for note in notes]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    pd.testing.assert_frame_equal(X, before)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["dd_plot", "outlier_map", "scores"])
def test_each_name_stands_at_its_own_point(name, seed):
    X = table(60 + 80 * seed, seed=seed)
    X.iloc[20:30] += np.random.default_rng(seed).normal(0, 4, (10, 4))
    ax = getattr(rp.plots, name)(rp.RobustPCA().fit(X), X, names=15)
    notes, marks = names_on(ax), ax.transData.transform(points_on(ax))
    point = ax.figure.dpi / 72
    assert len(notes) >= 5
    for note in notes:
        low, high = Text.get_window_extent(note).get_points()
        gaps = np.hypot(*(marks - marks.clip(low, high)).T) / point
        off = np.hypot(*(marks[gaps.argmin()] - ax.transData.transform(note.xy))) / point
        # Its own mark or blot is the nearest; or it stands clear of its cluster, on a line.
        assert off <= 6 or (off <= 24 and gaps.min() >= 12 and note.arrow_patch.get_visible())


@pytest.mark.parametrize("seed", range(3))
def test_a_second_group_has_marks_of_its_own(seed):
    X = table(300, seed=seed).drop(PLANTED)
    X.iloc[:40, 2] += 15
    model = rp.RobustPCA().fit(X)
    ax = rp.plots.scores(model, X)
    assert "separate group" in [text.get_text() for text in ax.get_legend().get_texts()]
    np.testing.assert_allclose(ax.collections[3].get_offsets(), model.transform(X[:40])[:, :2])


def band_of(ax):
    """Its lower and upper edge, in order of time."""
    corners = pd.DataFrame(ax.collections[0].get_paths()[0].vertices)
    return corners.groupby(0)[1].agg(["min", "max"]).to_numpy().T


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("width", [1, 5])
def test_a_shift_lies_outside_a_smooth_band_and_apart_from_what_was_replaced(width, seed):
    rng, truth = np.random.default_rng(seed), np.sin(np.arange(1200) * np.pi / 48)
    values = rng.normal(truth[:, None], 0.05, (1200, width))
    values[500:540, 0] += 1
    values[450, 0] = 9
    hours = pd.date_range("2024-10-01", periods=1200, freq="h", tz="Europe/Berlin")
    ax = rp.plots.trace(rp.decompose(pd.DataFrame(values, hours)), 0, rows=hours[420:660])
    low, high = band_of(ax)
    assert len(low) == 240  # The clocks go back, and the line does not.
    assert (values[500:540, 0] > high[80:120]).all() and (low < truth[420:660]).all()
    assert np.diff(low + high, 2).std() / 2 < np.diff(values[:400, 0], 2).std() / 3
    marks = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert list(marks["replaced"]) == [9] and set(marks["kept"]) >= set(values[502:538, 0])
    assert marks["put in"] == pytest.approx([truth[450]], abs=0.15)
    assert ax.get_xlabel() == "Europe/Berlin"


def test_a_log_with_nothing_replaced_is_traced_at_its_worst_episode():
    values = np.random.default_rng(0).normal(np.sin(np.arange(900) / 9)[:, None], 0.05, (900, 5))
    values[700:730, 3] += 1
    log = pd.DataFrame(values, pd.date_range("2024-01-01", periods=900, freq="h"), [*"abcde"])
    ax = rp.plots.trace(rp.decompose(log))
    assert ax.get_ylabel() == "d" and "kept" in [line.get_label() for line in ax.lines]


@pytest.mark.parametrize("kind", ["array", "series", "shuffled log"])
def test_a_series_and_a_log_are_traced_in_time(kind):
    rng = np.random.default_rng(0)
    values = rng.normal(np.sin(np.arange(600) * np.pi / 12)[:, None], 0.05, (600, 5))
    values[400, 0] += 5
    log = pd.DataFrame(values, pd.date_range("2024-01-01", periods=600, freq="h"))
    X = {"array": values[:, 0], "series": log[0]}.get(kind, log.iloc[rng.permutation(600)])
    parts = rp.decompose(X)
    ax = rp.plots.trace(parts)
    low, high = band_of(ax)
    truth = np.sin(np.arange(280, 520) * np.pi / 12)
    assert (low < truth).all() and (truth < high).all() and np.median(high - low) < 0.4
    assert names_on(ax)[0].get_text() == ("400" if kind == "array" else "2024-01-17 16:00")
    assert ("400" if kind == "array" else "2024-01-17 16:00") in ticks(
        rp.plots.cell_map(parts).yaxis
    )


def test_the_plots_read_nothing_private_of_a_model():
    sources = [
        path.read_text(encoding="utf-8") for path in Path(rp.plots.__file__).parent.glob("*.py")
    ]
    assert not re.findall(r"\b(?:model|parts|result)(?:\.|, \")_\w+", "".join(sources))


def test_names_part_again_when_the_figure_shrinks(fitted):
    ax = rp.plots.scores(*fitted, Figure((9, 9)).add_subplot(), names=20)
    names_on(ax)
    ax.figure.set_size_inches(3, 2.5)
    boxes = [Text.get_window_extent(note) for note in names_on(ax)]
    assert len(boxes) >= 3
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_every_plot_draws_on_the_given_axes(fitted, parts, layers):
    given = dict.fromkeys(OF_ROWS, fitted) | {"scree": fitted[:1], "loadings": fitted[:1]}
    given |= {"trace": [parts], "strip": [layers], "activity": [layers]}
    given["control_chart"] = rp.Monitor().fit(fitted[1]), fitted[1]
    assert sorted(given) == sorted(rp.plots.__all__)
    for name, arguments in given.items():
        ax = Figure().add_subplot()
        assert getattr(rp.plots, name)(*arguments, ax=ax) is ax
        assert ax.has_data()
        assert ax.figure.axes == [ax]


def test_a_plot_shows_in_a_notebook_and_saves_without_pyplot(tmp_path):
    script = """
import sys, numpy as np, robustpca as rp
ax = rp.plots.scree(rp.RobustPCA().fit(np.random.default_rng(0).normal(size=(50, 3))))
assert ax._repr_png_().startswith(b"\\x89PNG") and ax.figure._repr_png_() == ax._repr_png_()
ax.figure.savefig("scree.pdf")
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
    assert (tmp_path / "scree.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("name", ["loadings", "biplot", "scatter_matrix", "profiles", "cell_map"])
def test_awkward_column_names_stay_text(fitted, name):
    ax = getattr(rp.plots, name)(*fitted[: 1 if name == "loadings" else 2])
    ax.figure.draw_without_rendering()
    assert set(AWKWARD) <= {text.get_text() for text in ax.findobj(Text)}


def test_the_distance_plots_draw_the_diagnosis():
    X = table()
    model = rp.RobustPCA(2).fit(X)
    found = model.diagnose(X).sort_values(["outlier", "group"], kind="stable")
    ax = rp.plots.dd_plot(model, X)
    np.testing.assert_allclose(points_on(ax), found[["classical_distance", "robust_distance"]])
    identity, cutoff = ax.lines
    np.testing.assert_array_equal(*identity.get_data())
    assert cutoff.get_ydata()[0] == model.distance_cutoff_
    ax = rp.plots.outlier_map(model, X)
    np.testing.assert_allclose(points_on(ax), found[["score_distance", "orthogonal_distance"]])
    assert ax.lines[0].get_xdata()[0] == model.score_cutoff_
    assert ax.lines[1].get_ydata()[0] == model.orthogonal_cutoff_


def test_with_all_components_kept_the_outlier_map_is_that_of_the_leading_ones(fitted):
    model, X = fitted
    ax, expected = rp.plots.outlier_map(model, X), rp.plots.outlier_map(rp.RobustPCA(2).fit(X), X)
    np.testing.assert_allclose(points_on(ax), points_on(expected))
    for line, same in zip(ax.lines, expected.lines, strict=True):
        np.testing.assert_allclose(line.get_xydata(), same.get_xydata())


def test_scores_can_leave_the_outliers_out(fitted):
    model, X = fitted
    ax = rp.plots.scores(model, X, components=(3, 1), outliers=False)
    np.testing.assert_allclose(points_on(ax), model.transform(X)[~model.outliers_][:, [2, 0]])


def test_the_scree_plot_takes_both_estimators(fitted):
    model, X = fitted
    robust, classical = rp.plots.scree(model).lines
    np.testing.assert_array_equal(robust.get_ydata(), model.explained_variance_ratio_)
    np.testing.assert_array_equal(classical.get_ydata(), model.classical_explained_variance_ratio_)
    X = table(width=24)
    cells = rp.R2PCA(2).fit(X)
    np.testing.assert_array_equal(
        rp.plots.scree(cells).lines[0].get_ydata(), cells.singular_values_
    )
    np.testing.assert_array_equal(
        rp.plots.loadings(cells).lines[1].get_ydata(), cells.components_[1]
    )
    for plot in (rp.plots.scores, rp.plots.biplot, rp.plots.scatter_matrix, rp.plots.cell_map):
        assert plot(cells, X)._repr_png_()


@pytest.mark.parametrize("wild", [1e3, -1e12, 1e300])
@pytest.mark.parametrize("name", ["dd_plot", "outlier_map", "scores"])
def test_one_wild_row_is_in_view_and_leaves_the_rest_room(fitted, name, wild):
    model, X = fitted
    X = X.copy()
    X.iloc[3, 0] = wild
    ax = getattr(rp.plots, name)(model, X)
    assert "case 3" in [note.get_text() for note in names_on(ax)]
    to_frame = (ax.transData - ax.transAxes).transform
    assert np.ptp(to_frame(ax.collections[0].get_offsets()), axis=0).min() > 0.15
    assert np.abs(to_frame(points_on(ax)) - 0.5).max() < 0.5


@pytest.mark.parametrize("seed", range(20))
def test_a_ruler_keeps_order_and_can_be_read_back(seed):
    rng = np.random.default_rng(seed)
    values = np.sort(rng.standard_cauchy(rng.integers(1, 60)) ** 3) * 10.0 ** rng.integers(
        -150, 150
    )
    ruler = Ruler(values, rng.random(len(values)) < 0.9)
    shares = ruler.share(values)
    assert (np.diff(shares) >= 0).all()
    assert 0 < shares[0] <= shares[-1] < 1
    back = ruler.inverse(ruler.forward(values))
    np.testing.assert_allclose(back, values, 1e-9, 1e-9 * ruler.half)


def test_many_rows_are_thinned_but_a_lone_one_is_kept():
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    X[777] = 0, 7
    model = rp.RobustPCA().fit(X)
    ax = rp.plots.scores(model, X)
    assert len(points_on(ax)) < 12_000
    assert np.isclose(points_on(ax), model.transform(X[[777]])).all(axis=1).any()
    assert names_on(ax)[0].get_text() == "777"


def test_the_cell_map_finds_the_bad_cells_of_a_large_matrix(parts):
    ax = rp.plots.cell_map(parts)
    high, low = cell(ax, "2024-07-21", "$s^33"), cell(ax, "2024-01-08", "$s^41")
    assert high[0] > high[2] + 0.3
    assert low[2] > low[0] + 0.3
    assert cell(ax, "2024-05-30", "$s^33").sum() < cell(ax, "2024-05-30", "$s^41").sum()
    assert "of 300 rows" in ax.get_xlabel()
    chosen = rp.plots.cell_map(parts, rows=slice("2024-01-01", "2024-01-09"), columns=["$s^41"])
    assert chosen.images[0].get_array().shape[:2] == (9, 1)


def test_a_blamed_cell_is_judged_against_the_rest_of_its_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1)) + rng.normal(0, 0.05, (200, 4))
    X[5] = 2, 2, 1, 2  # above its column's mean, but too low for its row
    low = cell(rp.plots.cell_map(rp.RobustPCA().fit(X), X), "5", "2")
    assert low[2] > low[0] + 0.3


def test_a_trace_shows_the_worst_cell(parts):
    ax = rp.plots.trace(parts)
    assert ax.get_ylabel() == "$s^33"
    assert [(note.get_text(), note.xy[1]) for note in names_on(ax)] == [
        ("2024-07-21", 213 * 44 + 5000)
    ]


def test_the_plots_of_a_recording_show_its_mask(layers):
    picture = rp.plots.strip(layers, frames=[15]).images[0].get_array()
    assert layers.mask[15].any()
    np.testing.assert_array_equal(picture[:, -64:, 0] > 0, layers.mask[15])
    seconds, shares = rp.plots.activity(layers, rate=10).lines[0].get_data()
    np.testing.assert_allclose(seconds, np.arange(30) / 10)
    np.testing.assert_allclose(shares, layers.mask.mean(axis=(1, 2)))


def test_a_figure_can_be_pickled(fitted):
    figure = pickle.loads(pickle.dumps(rp.plots.dd_plot(*fitted).figure))
    assert isinstance(names_on(figure.axes[0])[0], Annotation)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model, X: rp.plots.scree(rp.RobustPCA()), "not fitted"),
        (lambda model, X: rp.plots.dd_plot(X, model), "not a DataFrame"),
        (
            lambda model, X: rp.plots.dd_plot(rp.R2PCA(2).fit(table(width=24)), X),
            "needs a RobustPCA",
        ),
        (lambda model, X: rp.plots.scores(model, X, components=(0, 1)), "from 1 to 4"),
        (lambda model, X: rp.plots.scores(model, X.iloc[:, :3]), "feature names"),
        (lambda model, X: rp.plots.scatter_matrix(model, X, columns=["age"]), "age"),
        (lambda model, X: rp.plots.cell_map(model), r"cell_map\(model, X\)"),
        (lambda model, X: rp.plots.scree(model, X), "ax must be"),
        (lambda model, X: rp.plots.strip(X), "result of separate"),
    ],
)
def test_misuse_names_its_cause(fitted, draw, message):
    with pytest.raises(rp.InputError, match=message):
        draw(*fitted)


def test_a_biplot_names_only_rows_that_lie_far_out():
    X = table(600).drop(PLANTED[2:])
    model = rp.RobustPCA().fit(X)
    assert model.outliers_.sum() > 8
    names = {note.get_text() for note in names_on(rp.plots.biplot(model, X))}
    assert names - set(X.columns) == set(PLANTED[:2])


@pytest.mark.parametrize("column", ["zz", 0, ["$s^1", "zz"]])
def test_an_unknown_label_is_named_beside_the_known_ones(parts, column):
    with pytest.raises(rp.InputError, match=r"labels \(\$s\^0, .*…\), but ('zz'|0) is not$"):
        rp.plots.trace(parts, column)
