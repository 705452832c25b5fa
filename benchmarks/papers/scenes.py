"""The astronomy and microscopy comparisons, on generated scenes."""

from benchmarks.cases import error
from benchmarks.papers.page import table
from benchmarks.papers.strips import backgrounds, strips
from benchmarks.papers.trials import decompose
from robustpca.datasets import dark_field, night_sky

# Each scene's generator, the rank of its background, and its noise.
SCENES = {"astronomy": (night_sky, 5, 0.0), "microscopy": (dark_field, 4, 0.5)}
METHODS = ("exact", "blocks", "consensus")


def write(page):
    figures, rows = [], []
    for name, (generate, rank, noise) in SCENES.items():
        frames, truth, _ = generate(noise=noise)
        found = backgrounds(frames)
        description = f"Frames of the {name} scene, with backgrounds and foregrounds"
        figures.append(page.figure(name, strips(frames, found), description))
        row = [name, f"{noise:g}", *(f"{error(one, truth):.2g}" for one in found.values())]
        for method in METHODS:
            parts = decompose(frames.reshape(len(frames), -1), method, rank, noise)
            mark = " (unreliable)" if parts.verdict == "unreliable" else ""
            row.append(f"{error(parts.low_rank.reshape(truth.shape), truth):.2g}{mark}")
        rows.append(row)
    header = ["scene", "noise", "`separate`", "RPCA-ALM", *(f'`"{name}"`' for name in METHODS)]
    page.fill("scenes", *figures, "The background's relative error:", table(header, rows))
