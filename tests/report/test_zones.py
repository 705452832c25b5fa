import pandas as pd
import pytest

from robustpca.findings.labels import zone_name
from robustpca.report.zones import in_own_zone


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("zone", "name"),
    [
        ("America/Denver", "UTC-07:00/-06:00"),
        ("Asia/Kolkata", "UTC+05:30"),
        ("Europe/London", "UTC+00:00/+01:00"),
    ],
)
def test_times_get_the_offsets_that_their_text_has(zone, name, step):
    times = pd.date_range("2038-01-01", periods=9000, freq="h", tz=zone)[::step]
    labels = pd.DataFrame({"site": "A-1200", "time": times.astype(str)})
    found = in_own_zone(times.tz_convert("UTC"), labels)
    assert list(found.astype(str)) == list(labels["time"])
    assert zone_name(found) == name


def test_times_with_no_offsets_stay_as_they_are():
    times = pd.date_range("2024-01-01", periods=9, freq="h", tz="UTC")
    assert in_own_zone(times, pd.DataFrame({"time": times.strftime("%FT%TZ")})) is times
