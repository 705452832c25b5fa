"""Rows of frames: the original, then each method's background and foreground."""

import numpy as np
from matplotlib.figure import Figure

import robustpca as rp

ROWS = 3
PANEL_INCHES = 1.8
# Grey levels span all but this share of the values, so that a few stars don't leave the rest black.
CLIPPED = 0.005


def backgrounds(frames):
    """Ours and the baseline's, each with no options."""
    pursued = rp.decompose(frames.reshape(len(frames), -1), method="pcp").low_rank
    return {"ours": rp.separate(frames).background, "RPCA-ALM": pursued.reshape(frames.shape)}


def strips(frames, found):
    """Frames and backgrounds share one grey scale, and foregrounds, as absolute values, another."""
    shown = np.linspace(0, len(frames), 2 * ROWS + 1)[1::2].astype(int)
    darkest, brightest = np.nanquantile(frames[shown], [CLIPPED, 1 - CLIPPED])
    foregrounds = {name: np.abs(frames[shown] - found[name][shown]) for name in found}
    strongest = np.nanquantile(list(foregrounds.values()), 1 - CLIPPED)
    columns = [("original", frames[shown], darkest, brightest)]
    for name, background in found.items():
        columns.append((f"{name}: background", background[shown], darkest, brightest))
        columns.append((f"{name}: foreground", foregrounds[name], 0, strongest))
    height = PANEL_INCHES * frames.shape[1] / frames.shape[2]
    figure = Figure((PANEL_INCHES * len(columns) + 0.3, height * ROWS + 0.3), layout="constrained")
    panels = figure.subplots(ROWS, len(columns), subplot_kw={"xticks": [], "yticks": []})
    for column, (title, pictures, low, high) in zip(panels.T, columns, strict=True):
        column[0].set_title(title, fontsize=9)
        for axes, picture in zip(column, pictures, strict=True):
            axes.imshow(picture, cmap="gray", vmin=low, vmax=high)
    for axes, index in zip(panels[:, 0], shown, strict=True):
        axes.set_ylabel(f"frame {index}", fontsize=9)
    return figure
