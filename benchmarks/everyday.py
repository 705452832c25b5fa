"""Each feature through the library and the command, beside the plain way to do the like.

python -m benchmarks.everyday [PATTERN] [--cpu]

Every job runs in its own process, under a cap on memory, on an input and on ten times that input.
With --cpu the figures are processor time, which suits a machine that is busy.
"""

import argparse
import compileall
import os
import re
import resource
import subprocess
import sys
import time
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

import robustpca
from benchmarks.measure import table

ADDRESS_SPACE = 4 * 2**30
REPEATS = 2


def measurements(rows, columns):
    rng = np.random.default_rng([rows, columns])
    values = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns))
    values += rng.normal(50, 0.2, values.shape) + 30 * (rng.random(values.shape) < 0.005)
    return pd.DataFrame(values.round(3)).add_prefix("x")


def log(rows):
    return measurements(rows, 8).set_axis(pd.date_range("2024", periods=rows, freq="min", name="t"))


def frames(count):
    rng = np.random.default_rng(count)
    scene = np.kron(rng.uniform(60, 160, (24, 32)), np.ones((10, 10)))
    for number in range(count):
        frame = scene + rng.normal(0, 2, scene.shape)
        frame[100:120, 3 * number % 300 :][:, :20] = 240
        yield frame.astype(np.uint8)


def save_video(path, count):
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=320, height=240)
        for frame in frames(count):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        file.mux(stream.encode())


def save_pictures(path, count):
    path.mkdir()
    for number, frame in enumerate(frames(count)):
        Image.fromarray(frame).save(path / f"{number:05}.png", compress_level=1)


# Each input's smaller size, and how it is saved.
INPUTS = {
    "tall.csv": (20_000, lambda path, n: measurements(n, 20).to_csv(path, index=False)),
    "wide.csv": (2000, lambda path, n: measurements(60, n).to_csv(path, index=False)),
    "log.csv": (10_000, lambda path, n: log(n).to_csv(path)),
    "tall.xlsx": (2000, lambda path, n: measurements(n, 20).to_excel(path, index=False)),
    "tall.parquet": (20_000, lambda path, n: measurements(n, 20).to_parquet(path)),
    "clip.mp4": (100, save_video),
    "stack.tif": (100, lambda path, n: tifffile.imwrite(path, np.array([*frames(n)]))),
    "pictures": (100, save_pictures),
}
IMPORTS = """
import pathlib, av, numpy as np, pandas as pd, robustpca as rp, tifffile
from PIL import Image
from sklearn.decomposition import PCA
"""
CSV, LOG = "pd.read_csv(path)", "pd.read_csv(path, index_col=0, parse_dates=True)"
DECODE = "[frame.to_ndarray(format='gray') for frame in av.open(path).decode(video=0)]"
OPENED = "[np.array(Image.open(one)) for one in sorted(pathlib.Path(path).iterdir())]"
READ, FRAMES, FIT = (
    "rp.read_table(path)",
    "list(rp.read_recording(path))",
    "PCA(3).fit_transform(X)",
)
# The input, what is done before the clock starts, our job, and the peer's name and job.
LIBRARY = [
    ("tall.csv", "", READ, "pandas", CSV),
    ("wide.csv", "", READ, "pandas", CSV),
    ("log.csv", "", READ, "pandas", LOG),
    ("tall.xlsx", "", READ, "pandas", "pd.read_excel(path, engine='calamine')"),
    ("tall.parquet", "", READ, "pandas", "pd.read_parquet(path)"),
    ("clip.mp4", "", FRAMES, "FFmpeg", DECODE),
    ("stack.tif", "", FRAMES, "tifffile", "tifffile.imread(path)"),
    ("pictures", "", FRAMES, "Pillow", OPENED),
    ("tall.csv", f"X = {CSV}", "rp.decompose(X).repaired", "PCA", FIT),
    ("wide.csv", f"X = {CSV}", "rp.decompose(X).repaired", "PCA", FIT),
    ("log.csv", f"X = {LOG}", "rp.decompose(X).episodes()", "PCA", FIT),
    ("tall.csv", f"X = {CSV}", "rp.RobustPCA().fit(X).diagnose(X)", "PCA", FIT),
    ("wide.csv", f"X = {CSV}", "rp.RobustPCA().fit(X).diagnose(X)", "PCA", FIT),
    ("log.csv", f"X = {LOG}", "rp.Monitor().fit(X[: len(X) // 2]).episodes(X)", "PCA", FIT),
    ("clip.mp4", f"X = np.array({DECODE})", "rp.separate(X).objects()", "FFmpeg", DECODE),
]
SCRIPT = "import pandas as pd\nfrom sklearn.decomposition import PCA\nX = {}\npca = PCA(3).fit(X)\n"
SCORES = SCRIPT + "pd.DataFrame(pca.transform(X)).to_csv('peer.csv')"
FITTED = SCRIPT + "pd.DataFrame(pca.inverse_transform(pca.transform(X))).to_csv('peer.csv')"
TRANSCODE = """
import av
with av.open(path) as source, av.open('peer.mp4', 'w') as target:
    stream = target.add_stream('libx264', 25, {'preset': 'veryfast'}, width=320, height=240)
    for frame in [*source.decode(video=0), None]:
        target.mux(stream.encode(frame))
"""
COMMANDS = [
    ("tall.csv", "matrix", "pandas and PCA", FITTED.format(CSV)),
    ("wide.csv", "matrix", "pandas and PCA", FITTED.format(CSV)),
    ("log.csv", "matrix", "pandas and PCA", FITTED.format(LOG)),
    ("tall.csv", "table", "pandas and PCA", SCORES.format(CSV)),
    ("wide.csv", "table", "pandas and PCA", SCORES.format(CSV)),
    ("log.csv", "monitor --good 5000", "pandas and PCA", SCORES.format(LOG)),
    ("clip.mp4", "video", "FFmpeg, recoding once", TRANSCODE),
]


class Bench:
    def __init__(self, folder, cpu):
        self.folder, self.cpu = folder, cpu

    def inputs(self, name):
        size, save = INPUTS[name]
        for count in size, 10 * size:
            if not (path := self.folder / f"{count}-{name}").exists():
                # Apart, since a child's peak of memory starts from its parent's.
                (saver := get_context("fork").Process(target=save, args=(path, count))).start()
                saver.join()
            yield path.name

    def process(self, *words, **settings):
        """Its seconds, its peak of memory in MB, and what it printed."""
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-W", "ignore", *words],
            cwd=self.folder,
            env=os.environ | settings,
            stdout=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE,) * 2),
        ) as child:
            printed = child.stdout.read()
            _, status, used = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{words} failed")
        seconds = used.ru_utime + used.ru_stime if self.cpu else time.perf_counter() - start
        return seconds, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024), printed

    def whole(self, *words, **settings):
        return min(self.process(*words, **settings)[:2] for _ in range(REPEATS))

    def call(self, path, before, job):
        clock = "time.process_time" if self.cpu else "time.perf_counter"
        runs = f"timeit.repeat(lambda: {job}, timer={clock}, number=1, repeat={REPEATS})"
        code = f"import time, timeit{IMPORTS}path = {path!r}\n{before}\nprint(min({runs}))"
        _, peak, printed = self.process("-c", code)
        return float(printed), peak


def line(job, name, peer, ours, theirs):
    (small, _), (large, peak) = ours
    ratios = [f"{own / other:.1f}" for (own, _), (other, _) in zip(ours, theirs, strict=True)]
    return (
        job,
        name,
        peer,
        f"{small:.3f}",
        f"{large:.2f}",
        *ratios,
        f"{large / small:.1f}",
        round(peak),
    )


def features(bench, pattern):
    for name, before, job, peer, plain in LIBRARY:
        if re.search(pattern, f"{job} {name}"):
            ours, theirs = (
                [bench.call(p, before, c) for p in bench.inputs(name)] for c in (job, plain)
            )
            yield line(f"`{re.search(r'rp[.]([A-Za-z_]+)', job)[1]}`", name, peer, ours, theirs)
    for name, command, peer, script in COMMANDS:
        if re.search(pattern, f"robustpca {command} {name}"):
            command, *options = command.split()
            words = ("-m", "robustpca", command, *options, "--force", "-o")
            paths = list(bench.inputs(name))
            ours = [bench.whole(*words, command + name + ".out", path) for path in paths]
            theirs = [bench.whole("-c", f"path = {path!r}\n{script}") for path in paths]
            yield line(f"`robustpca {command}`", name, peer, ours, theirs)


def start_up(bench):
    measurements(40, 6).to_csv(bench.folder / "small.csv", index=False)
    peer = ("-c", SCRIPT.format("pd.read_csv('small.csv')"))
    call = "import robustpca as rp; rp.decompose(rp.read_table({!r})).repaired"
    jobs = {
        f"`robustpca {name}`, 40×6": ("-m", "robustpca", name, "small.csv", "--force", "-o", name)
        for name in ("matrix", "table")
    }
    log(300).to_csv(bench.folder / "plant.csv")
    watch = "monitor plant.csv --good 200 --force -o monitor"
    jobs["`robustpca monitor`, 300×8"] = ("-m", "robustpca", *watch.split())
    jobs["`decompose`, 40×6"] = "-c", call.format("small.csv")
    jobs["`decompose`, 20000×20"] = "-c", call.format(next(bench.inputs("tall.csv")))
    jobs["`robustpca --help`"] = "-m", "robustpca", "--help"
    compileall.compile_dir(robustpca.__path__[0], quiet=1)  # as pip does when it installs
    bench.process(*peer)
    for number, (name, words) in enumerate(jobs.items()):
        # An install has neither numba's code nor matplotlib's list of fonts.
        fresh = dict.fromkeys(["NUMBA_CACHE_DIR", "MPLCONFIGDIR"], f"{bench.folder}/cache{number}")
        first, later = bench.process(*words, **fresh)[0], bench.whole(*words, **fresh)[0]
        unit = bench.whole(*peer)[0]
        yield name, *(f"{seconds:.2f} s, {seconds / unit:.1f}×" for seconds in (first, later))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="for the job, its input or 'start'")
    parser.add_argument("--cpu", action="store_true", help="measure processor time")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arguments.cpu)
        if re.search(arguments.pattern, "start"):
            title = "Start-up, over a script that imports pandas and scikit-learn and runs PCA"
            table(title, ["process", "first after an install", "later"], start_up(bench))
        columns = ["job", "input", "peer", "seconds", "at 10×", "over the peer's", "at 10×"]
        columns += ["growth", "peak MB at 10×"]
        table("Every feature beside its plain peer", columns, features(bench, arguments.pattern))


if __name__ == "__main__":
    main()
