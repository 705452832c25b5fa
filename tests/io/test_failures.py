import av
import pandas as pd
import pytest
import tifffile
from recording_files import clip, read, saved

from robustpca import InputError
from robustpca.io.recordings import container, fits_reader, tiff_reader
from robustpca.io.tables import binary, read_table, workbook


@pytest.mark.parametrize("fault", [TypeError, KeyError, ValueError, ZeroDivisionError])
@pytest.mark.parametrize(
    ("name", "module", "function"),
    [
        ("h264.mp4", av, "open"),
        ("h264.mp4", container, "fraction"),
        ("plain.TIFF", tiff_reader, "as_frame"),
        ("cube.fits", fits_reader, "_physical"),
        ("a.xlsx", workbook, "_plain"),
        ("a.parquet", binary, "_typed_body"),
    ],
)
def test_a_fault_of_ours_is_not_blamed_on_the_file(
    tmp_path, monkeypatch, fault, name, module, function
):
    def fail(*_, **__):
        raise fault("ours")

    frame = pd.DataFrame(clip()[0])
    save = {"a.xlsx": frame.to_excel, "a.parquet": frame.to_parquet}.get(name)
    save(tmp_path / name) if save else saved(tmp_path, name, clip())
    monkeypatch.setattr(module, function, fail)
    with pytest.raises(fault, match=r"^'?ours'?$"):
        (read_table if save else read)(tmp_path / name)


@pytest.mark.parametrize("name", ["h264.mp4", "plain.TIFF"])
def test_a_call_that_a_library_does_not_take_is_not_damage(tmp_path, monkeypatch, name):
    path = saved(tmp_path, name, clip())
    monkeypatch.setattr(container, "_ANY_TITLE", {"withdrawn": True})
    monkeypatch.setattr(tiff_reader, "_open", lambda path: tifffile.TiffFile(path, withdrawn=True))
    with pytest.raises((InputError, TypeError), match="withdrawn") as caught:
        read(path)
    assert "is damaged" not in str(caught.value)
