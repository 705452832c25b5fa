"""Are files read as they were written? The ablation's suite for `io`.

Tables of several shapes are saved in the forms that people use, and recordings in several
containers. With a folder of public data, its CSV files are compared with pandas' reading.
"""

import sys
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import pandas as pd

import robustpca as rp
from benchmarks.measure import table

SHAPES = [(6, 3), (40, 6), (300, 12)]
VALUES = {
    "measured": lambda rng, shape: rng.normal(rng.uniform(5, 500, shape[1]), 3, shape).round(2),
    "counts": lambda rng, shape: rng.poisson(rng.uniform(3, 3000, shape[1]), shape),
    "spectra": lambda rng, shape: rng.uniform(0.1, 1, shape).cumsum(axis=1).round(4),
}


def dated(frame, times, name="when", **options):
    return frame.set_axis(pd.Index(times, name=name)).to_csv(**options)


def hours(frame):
    return pd.date_range("2023-12-30", periods=len(frame), freq="h")


def numbered(frame, start, step):
    return frame.set_axis(start + step * np.arange(frame.shape[1]), axis=1).to_csv(index=False)


FORMS = {
    "plain": lambda frame: frame.to_csv(index=False),
    "index": lambda frame: frame.to_csv(),
    "bare": lambda frame: frame.to_csv(index=False, header=False, sep=" "),
    "german": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "title and note": lambda frame: f"Survey 12\n\n{frame.to_csv()}\nSource: our own\n",
    "total": lambda frame: pd.concat([frame, frame.sum().to_frame("Total").T]).to_csv(),
    "years": lambda frame: numbered(frame, 1995, 1),
    "wavelengths": lambda frame: numbered(frame, 4000.5, 2),
    "row numbers": lambda frame: dated(frame, np.arange(len(frame)) + 1, "No."),
    "dates": lambda frame: dated(frame, hours(frame), date_format="%d/%m/%Y %H:%M"),
    "seconds": lambda frame: dated(frame, (np.arange(len(frame)) / 30).round(2), "Time (s)"),
    "compact dates": lambda frame: dated(frame, hours(frame), "date", date_format="%Y%m%d%H%M"),
}
CODINGS = {"mkv": ("ffv1", "gray"), "mp4": ("libx264", "yuv420p"), "ts": ("libx264", "yuv420p")}
CLOCKS = {
    "steady": lambda rng: np.full(80, 40),
    "drops": lambda rng: 40 * rng.choice([1, 2, 3], 80, p=[0.92, 0.05, 0.03]),
    "varying": lambda rng: rng.integers(20, 300, 80),
}


def table_case(form, kind, shape):
    values = VALUES[kind](np.random.default_rng(shape), shape)
    frame = pd.DataFrame(values).add_prefix("probe_")
    with TemporaryDirectory() as folder:
        (path := Path(folder, "a.csv")).write_text(FORMS[form](frame))
        return _compared(path, values)


def _compared(path, values):
    try:
        found = rp.read_table(path).to_numpy()
    except rp.InputError:
        return {"right": 0, "not misread": 1}
    right = found.shape == values.shape and np.allclose(found, values, equal_nan=True)
    return {"right": right, "not misread": right}


def video_case(suffix, clock, damaged):
    """Whether each frame is there, at its own time."""
    rng = np.random.default_rng(0)
    times = np.cumsum([0, *CLOCKS[clock](rng)])
    with TemporaryDirectory() as folder:
        with av.open(path := Path(folder, f"a.{suffix}"), "w") as file:
            codec, layout = CODINGS[suffix]
            stream = file.add_stream(codec, 25, {"g": "10"}, width=64, height=48, pix_fmt=layout)
            stream.codec_context.time_base, stream.codec_context.thread_count = Fraction(1, 1000), 1
            for time in times:
                frame = av.VideoFrame.from_ndarray(rng.integers(99, 160, (48, 64), "u1"), "gray")
                frame.pts, frame.time_base = int(time), Fraction(1, 1000)
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
        with path.open("r+b") as file:
            file.seek(path.stat().st_size // 2)
            file.write(bytes(damaged * path.stat().st_size // 25))
        try:
            recording = rp.read_recording(path)
            right = len(list(recording)) == len(times)
        except rp.InputError:
            return {"right": 0, "not misread": 1}
    right = right and np.allclose(recording.times, times / 1000)
    return {"right": right, "not misread": right}


def public_case(path):
    numbers = pd.read_csv(path).select_dtypes("number")
    return _compared(path, numbers.drop(columns=numbers.filter(regex="^Unnamed")).to_numpy(float))


def suite(folder):
    cases = {
        f"{form}, {kind}, {shape}": partial(table_case, form, kind, shape)
        for form, kind, shape in product(FORMS, VALUES, SHAPES)
    }
    for suffix, clock, damaged in product(CODINGS, CLOCKS, (False, True)):
        name = f"{suffix}, {clock}" + ", damaged" * damaged
        cases[name] = partial(video_case, suffix, clock, damaged)
    public = [*folder.glob("tables/*.csv"), *folder.glob("series/*.csv")] if folder else []
    return cases | {path.stem: partial(public_case, path) for path in sorted(public)}


if __name__ == "__main__":
    import warnings

    warnings.simplefilter("ignore", rp.UnreliableWarning)
    cases = suite(Path(sys.argv[1]) if sys.argv[1:] else None)
    found = pd.DataFrame({name: case() for name, case in cases.items()}, dtype=float).T
    refused = (found["not misread"] > found["right"]).sum()
    counts = [len(found), int(found["right"].sum()), refused, (found["not misread"] == 0).sum()]
    table("Files", ["cases", "right", "refused", "misread"], [counts])
    print("\nNot right:", "; ".join(found.index[found["right"] == 0]) or "none")
