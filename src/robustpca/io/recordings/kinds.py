"""Choose a file's reader by its name. Each reader's library is loaded only when it is needed."""

from pathlib import Path

from robustpca.base.errors import InputError
from robustpca.io.failures import decoding
from robustpca.io.recordings.recording import Recording

TIFF = (".tif", ".tiff", ".btf", ".tf8")
FITS = (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz", ".fts.gz", ".fz")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pnm", ".webp", ".jp2")
MICROSCOPES = (".nd2", ".czi", ".lif")
# Of a folder's files. A single file of any other name is tried as video too.
VIDEOS = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".wmv", ".asf", ".flv", ".ogv", ".3gp", ".mxf", ".dv", ".y4m", ".h264", ".ser", ".cine"),
)


def open_file(path: Path, position: str | None = None) -> Recording:
    """All the frames of one file, however few. FFmpeg gets whatever has no known suffix."""
    if not path.is_file():
        cause = "is not a regular file, and must be read more than once"
        raise InputError(f"{path} {cause if path.exists() else 'does not exist'}")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty")
    name = path.name.lower()
    if name.endswith(MICROSCOPES):
        from robustpca.io.recordings.microscope import open_microscope

        with decoding(path):
            return open_microscope(path, position)
    if name.endswith(TIFF):
        from robustpca.io.recordings.tiff_reader import open_tiff as reader
    elif name.endswith(FITS):
        from robustpca.io.recordings.fits_reader import open_fits as reader
    elif name.endswith(".npy"):
        from robustpca.io.recordings.npy import open_npy as reader
    elif name.endswith(PICTURES):
        from robustpca.io.recordings.picture import open_picture as reader
    else:
        from robustpca.io.recordings.video_reader import open_video as reader
    with decoding(path):
        return reader(path)
