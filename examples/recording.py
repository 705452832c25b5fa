"""Split a microscope clip into specks that flicker and cells that swim.

Run `python examples/recording.py [PICTURE]`. The clip is the one that `robustpca demo` uses.
"""

import sys

import robustpca as rp
from robustpca.datasets import dark_field

frames = dark_field().frames  # your own (frames, height, width) array goes here
layers = rp.separate(frames)
print(layers)
print(layers.objects().groupby("particle")[["area", "mass"]].median())

picture = sys.argv[1] if len(sys.argv) > 1 else "recording.png"
rp.plots.strip(layers, frames=[40]).figure.savefig(picture, dpi=110, bbox_inches="tight")
rp.plots.activity(layers, rate=20).figure.savefig("activity.png")
