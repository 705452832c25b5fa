import numpy as np
import pandas as pd
import pytest

import robustpca as rp
from robustpca.plots.alarms import draw_sensor


@pytest.mark.parametrize(("usual", "changed"), [(0, 1), (50, 55), (-3, -4)])
@pytest.mark.parametrize("length", [1, 5, 40])
def test_a_sensor_that_never_varied_has_an_axis_as_long_as_its_change(usual, changed, length):
    values = np.full(100, float(usual))
    values[50 : 50 + length] = changed
    band = usual + np.outer([-1e-5, 0, 1e-5], np.ones(100))
    ticks = draw_sensor(values, band, pd.RangeIndex(100), 50, 49 + length).get_yticks()
    assert np.diff(ticks).min() > abs(changed - usual) / 10


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["Oak (Quercus robur)", "Pine (Pinus sylvestris)"], ["Oak (Quercus…", "Pine (Pinus…"]),
        (["treated with drug A", "treated with drug B"], ["…A", "…B"]),
    ],
)
def test_a_key_keeps_whole_words_that_tell_the_labels_apart(names, keys):
    X = np.random.default_rng(0).normal(size=(60, 3))
    ax = rp.plots.scores(rp.RobustPCA().fit(X), X, labels=np.repeat(names, 30))
    legend = ax.get_legend() or ax.figure.legends[0]
    assert [text.get_text() for text in legend.get_texts()][:2] == keys
