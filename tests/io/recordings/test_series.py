from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

import pytest
from recording_files import clip, save_pictures

from robustpca import InputError
from robustpca.io.recordings import open_recording
from robustpca.io.recordings.series import one_series


def ordered(names):
    return [path.stem for path in one_series(Path("in"), [Path(f"{n}.tif") for n in names[::-1]])]


def grid(pattern, *sizes):
    return [pattern.format(*place) for place in product(*map(range, sizes))]


def stamps(pattern, seconds, start=datetime(2023, 12, 31, 23, 58)):
    return [format(start + timedelta(seconds=seconds * at), pattern) for at in range(300)]


@pytest.mark.parametrize(
    "names",
    [
        grid("img_t{:03}_p{}", 12, 2),
        grid("img_t{:03}_p{}", 12, 2)[:-1],
        grid("img_channel{:03}_position{:03}_time{:09}_z000", 2, 2, 12),
        grid("s{}_t{:02}", 2, 100),
        [*grid("t{}_pos0", 12), "t0_pos1"],
        grid("{}_{}", 12, 3)[:-1],
        grid("{}_{:03}", 2, 40),
        grid("20240101_1200{:02}_{}", 12, 2),
    ],
    ids=lambda names: names[-1],
)
def test_a_grid_of_numbers_is_refused(names):
    with pytest.raises(InputError, match="form a grid"):
        ordered(names)


@pytest.mark.parametrize(
    "names",
    [
        grid("img_t{:03}_c{}", 6, 2),
        grid("img_t{:03}_c{}", 6, 2)[:-1],
        grid("img_channel{:03}_position000_time{:09}_z000", 2, 6),
        [*grid("t{}_c0", 6), "t0_c1"],
        grid("t{:03}z{}", 2, 10),
        grid("img_t{:04}_z{:04}", 3, 2),
        grid("t{}_z{}_c{}", 2, 3, 2),
        grid("2024-01-01_12-00-{:02}_c{}", 6, 2),
        grid("t_{}.5s_ch{}", 6, 2),
    ],
    ids=lambda names: names[-1],
)
def test_channels_and_planes_in_names_must_be_chosen_from(tmp_path, names):
    for name in names:
        save_pictures(tmp_path, clip(1), f"{name}.png")
    with pytest.raises(InputError, match=r"hyperstack .* choose --(channel|plane) 0"):
        open_recording(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        stamps("%Y-%m-%d_%H-%M-%S", 10),
        stamps("cam1_%Y%m%d_%H%M%S", 6 * 3600),
        stamps("%y%m%d_%H%M%S", 6 * 3600),
        stamps("%Y-%m-%dT%H_%M_%S.%f", 0.25),
        stamps("%Y%m%d-%H%M%S_%f", 0.25),
        stamps("Shot %Y-%m-%d at %H.%M.%S", 900),
        stamps("%Y_%m_%d", 86400),
        stamps("%Y-%m-%d_%H", 6 * 3600),
        stamps("%H-%M-%S", 15, datetime(2024, 1, 1)),
        stamps("%Hh%Mm%Ss", 15, datetime(2024, 1, 1)),
        stamps("%d.%m.%Y_%H%M", 3600, datetime(2024, 1, 1)),
        stamps("A1_%Yy%mm%dd_%Hh%Mm", 6 * 3600),
        [f"{1700000000 + at // 4}_{at % 4 * 250:03}" for at in range(24)],
        grid("run_{}_{:02}", 3, 100),
        grid("run_{}_{:02}", 3, 25)[7:-3],
        grid("{}_{:03}", 2, 1000)[990:1010],
        [f"frame{at}_exposure{at % 2}" for at in range(24)],
        [f"IMG_{at % 9999 + 1:04}" for at in range(9990, 10010)],
        [f"t_{at / 4}s" for at in range(50)],
        [f"t_{at / 4:g}s" for at in range(50)],
        [f"t_{at / 4:.2f}" for at in range(50)],
        [f"scan_7.{at}" for at in range(5, 25)],
        [f"v1.2.{at}" for at in range(25)],
    ],
    ids=lambda names: names[-1],
)
def test_timestamps_counters_and_decimals_come_in_order(names):
    assert ordered(names) == names


def test_dates_that_would_be_misordered_are_refused():
    with pytest.raises(InputError, match="year first"):
        ordered(stamps("%d-%m-%Y", 86400, datetime(2024, 1, 1)))
