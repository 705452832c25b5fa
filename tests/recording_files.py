"""Small recordings, and ways to save and read them, for the tests of files and commands."""

from fractions import Fraction
from functools import partial
from itertools import product

import av
import numpy as np
import tifffile
from astropy.io import fits
from PIL import Image

from robustpca.io.recordings import Selection, layer_writers, open_recording, select
from robustpca.video.passes import FrameLayers

# With AVX-512, x264 otherwise gives other bytes from run to run.
_REPEATABLE = {"x264-params": "cpu-independent=1"}


def clip(count=12, height=32, width=48, colour=False):
    """A bright square that crosses a noisy ramp, in 8 bits."""
    rng = np.random.default_rng(0)
    ramp = np.add.outer(np.linspace(40, 80, height), np.linspace(0, 60, width))
    frames = ramp + rng.normal(0, 1.5, (count, height, width))
    for time, frame in enumerate(frames):
        left = 3 * time % (width - 8)
        frame[8:16, left : left + 8] = 230
    return (frames[..., None] * [1, 0.8, 0.5] if colour else frames).round().astype(np.uint8)


def save_video(path, frames, codec="libx264", layout="yuv420p", rate=15, prepare=None, **muxing):
    with av.open(f"file:{path}", "w", container_options=muxing) as container:
        stream = container.add_stream(codec, rate)
        coder = stream.codec_context
        coder.height, coder.width = frames[0].shape[:2]
        coder.pix_fmt, coder.thread_count = layout, 1
        coder.options = dict(_REPEATABLE) if codec == "libx264" else {}
        if prepare:
            prepare(stream)
        for frame in frames:
            given = layout if frame.itemsize > 1 else "rgb24" if frame.ndim == 3 else "gray"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=given)))
        container.mux(stream.encode())
    return path


def save_timed(path, milliseconds, stated=25, coding=None, sound=False, noise=0, **options):
    """A clip with a time for each frame. `coding` is a codec and its layout."""
    codec, layout = coding or ("libvpx-vp9" if path.suffix == ".webm" else "libx264", "yuv420p")
    options |= _REPEATABLE if codec == "libx264" else {}
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, stated, options, width=48, height=32, pix_fmt=layout)
        stream.codec_context.thread_count = 1
        if path.suffix not in (".avi", ".mpg") and codec != "mpeg2video":
            stream.codec_context.time_base = Fraction(1, 1000)
        audio = sound and container.add_stream("mp2", 32000, layout="mono")
        frames = clip(len(milliseconds))
        frames += np.random.default_rng(0).integers(0, noise + 1, frames.shape, np.uint8)
        for time, pixels in zip(milliseconds, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format="gray")
            frame.pts, frame.time_base = int(time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        for block in range(int(milliseconds[-1] + 500) // 36 if audio else 0):
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 1152), np.int16), layout="mono")
            samples.rate, samples.pts = 32000, 1152 * block
            container.mux(audio.encode(samples))
        container.mux(stream.encode())
    return path


def load_video(path, layout="gray"):
    with av.open(f"file:{path}") as container:
        return np.array([frame.to_ndarray(format=layout) for frame in container.decode(video=0)])


def save_pictures(folder, frames, name="frame_{}.png", **options):
    folder.mkdir(exist_ok=True)
    for time, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / name.format(time), **options)
    return folder


def opened(path, channel=None, plane=None, **selection):
    return select(open_recording(path, channel=channel, plane=plane), Selection(**selection))


def read(path, **options):
    return np.array(list(opened(path, **options)))


def write_layers(source, folder, **options):
    """Write layers that are known: the background is the frame, the foreground 100 less."""
    recording = opened(source, **options)
    frames = [frame.astype(np.result_type(frame.dtype, np.float32)) for frame in recording]
    folder.mkdir()
    with layer_writers(folder, recording, len(frames)) as writers:
        for frame, write in product(frames, writers):
            write(FrameLayers(frame, frame, frame - 100, np.atleast_3d(frame)[..., 0] > 100))
    return np.array(frames)


def _save_tiled_fits(path, frames):
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(frames)]).writeto(path)


def _save_pages(path, frames):
    first, *others = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=others)


def _save_times(path, frames, **options):
    tifffile.imwrite(path, frames, metadata={"axes": "TYX"}, **options)


# Each saves 8-bit gray frames under the given path.
LOSSLESS = {
    "ffv1.mkv": lambda path, frames: save_video(path, frames, "ffv1", "gray"),
    "live.mkv": lambda path, frames: save_video(path, frames, "ffv1", "gray", live="1"),
    "raw.avi": lambda path, frames: save_video(path, frames, "rawvideo", "bgr24"),
    "pages.gif": _save_pages,
    "pages.tif": _save_pages,
    "plain.TIFF": tifffile.imwrite,
    "zipped.tif": lambda path, frames: tifffile.imwrite(path, frames, compression="zlib"),
    "tiled.tif": lambda path, frames: tifffile.imwrite(path, frames, tile=(16, 16), bigtiff=True),
    "imagej.tif": partial(_save_times, imagej=True),
    "huge.tif": partial(_save_times, imagej=True, truncate=True),
    "stack.ome.tif": _save_times,
    "cube.fits": fits.writeto,
    "cube.fits.gz": fits.writeto,
    "cube.fits.fz": _save_tiled_fits,
    "array.npy": np.save,
    "fortran.npy": lambda path, frames: np.save(path, np.asfortranarray(frames)),
}
LOSSY = {
    "h264.mp4": save_video,
    "web.mp4": lambda path, frames: save_video(path, frames, movflags="faststart"),
    "pieces.mp4": lambda path, frames: save_video(path, frames, movflags="empty_moov"),
    "h264.mkv": save_video,
    "h264.flv": save_video,
    "h264.ts": save_video,
    "vp9.webm": lambda path, frames: save_video(path, frames, "libvpx-vp9"),
    "wmv2.wmv": lambda path, frames: save_video(path, frames, "wmv2"),
    "planes.y4m": lambda path, frames: save_video(path, frames, "wrapped_avframe"),
    "mpeg4.avi": lambda path, frames: save_video(path, frames, "mpeg4"),
    "mjpeg.mov": lambda path, frames: save_video(path, frames, "mjpeg", "yuvj420p"),
}
SAVERS = LOSSLESS | LOSSY


def saved(folder, name, frames):
    SAVERS[name](folder / name, frames)
    return folder / name
