"""The same rows of frames for real recordings. They go to a folder outside the project."""

import math

import numpy as np

from benchmarks.papers.page import save
from benchmarks.papers.strips import backgrounds, strips
from robustpca import InputError
from robustpca.io.recordings import Selection, open_recording, select

# RPCA-ALM holds several copies of a recording, so long and large ones are thinned to this.
MOST_FRAMES, MOST_PIXELS = 200, 40_000


def read(path):
    """A recording in gray, thinned."""
    whole = open_recording(path)
    shrink = math.ceil(math.sqrt(whole.shape[0] * whole.shape[1] / MOST_PIXELS))
    thinned = select(whole, Selection(step=math.ceil(whole.count / MOST_FRAMES), shrink=shrink))
    return np.array([np.atleast_3d(frame).mean(axis=2) for frame in thinned], dtype=float)


def draw(folder, pictures):
    """Draw each file or folder of frames in `folder`, and say why any is passed over."""
    drawn = 0
    for path in sorted(folder.iterdir()):
        try:
            frames = read(path)
            figure = strips(frames, backgrounds(frames))
        except InputError as error:
            print(f"skipped {path.name}: {error}", flush=True)
            continue
        save(figure, pictures / f"{path.name}.png")
        print(f"drew {pictures / path.name}.png", flush=True)
        drawn += 1
    if not drawn:
        raise InputError(f"{folder} holds no recording that can be read")
