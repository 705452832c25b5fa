import errno
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from robustpca import InputError
from robustpca.cli.main import main
from robustpca.cli.output import result_folder

FRAME = pd.DataFrame(np.outer(np.arange(11, 71), np.arange(11, 26)) / 7).add_prefix("ΔT")
HOLD = """
import sys
from pathlib import Path
from robustpca.cli.output import result_folder
with result_folder(Path(sys.argv[1]), ["a"], force=False, inputs=[]) as scratch:
    (scratch / "a").write_text("first")
    print(flush=True)
    input()
"""


def write(folder, force=False, inputs=()):
    with result_folder(folder, ["a"], force=force, inputs=inputs) as scratch:
        (scratch / "a").write_text("second")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture
def first_run(tmp_path):
    """Another process, in the middle of writing to tmp_path until it is sent a line."""
    command = [sys.executable, "-c", HOLD, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        yield run
        run.kill()


@pytest.mark.parametrize("force", [False, True])
def test_a_second_run_is_refused_and_the_first_keeps_its_result(tmp_path, first_run, force):
    for _ in range(2):  # A refused run must leave the lock in place.
        with pytest.raises(InputError, match="another run is writing"):
            write(tmp_path, force)
    first_run.communicate(b"\n")
    assert contents(tmp_path) == {"a": "first"}


def test_a_later_run_clears_what_a_killed_one_left(tmp_path, first_run):
    first_run.kill()
    first_run.wait()
    assert list(tmp_path.glob(".unfinished-*/fresh/a"))
    write(tmp_path)
    assert contents(tmp_path) == {"a": "second"}


def test_a_users_own_files_and_inputs_are_not_taken_for_leftovers(tmp_path):
    kept = [tmp_path / name for name in (".unfinished-book/notes", ".unfinished-7/fresh/in.csv")]
    for path in kept:
        path.parent.mkdir(parents=True)
        path.touch()
    write(tmp_path, inputs=kept[1:])
    assert all(path.exists() for path in kept)


def test_the_scratch_folder_has_the_permissions_of_an_ordinary_one(tmp_path):
    with result_folder(tmp_path / "out", [], force=False, inputs=[]) as scratch:
        assert scratch.parent.stat().st_mode == (tmp_path / "out").stat().st_mode


def test_a_read_only_folder_is_named(tmp_path, monkeypatch):
    def refuse(path, *_, **__):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    with monkeypatch.context() as patch, pytest.raises(InputError) as refusal:
        patch.setattr(os, "open", refuse)  # Permissions would not stop the superuser.
        write(tmp_path)
    assert str(refusal.value) == f"cannot write the result to {tmp_path}: Permission denied"


@pytest.mark.parametrize(
    ("command", "name", "options"),
    [
        ("table", "in.csv", []),
        ("matrix", "in.csv", []),
        ("matrix", "in.xlsx", []),
        ("matrix", "in.parquet", []),
        ("matrix", "in.npy", []),
        ("matrix", "in.npy", ["--labels", "1"]),
    ],
)
def test_a_full_disk_names_the_folder_and_leaves_nothing(tmp_path, command, name, options):
    resource = pytest.importorskip("resource")
    source, folder = tmp_path / name, tmp_path / "out"
    save = {".csv": FRAME.to_csv, ".xlsx": FRAME.to_excel, ".parquet": FRAME.to_parquet}
    save.get(source.suffix, lambda path: np.save(path, FRAME))(source)
    arguments = [command, str(source), *options, "-o"]
    CliRunner().invoke(main, [*arguments, str(tmp_path / "compiles")])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limits[1]))
    try:
        result = CliRunner().invoke(main, [*arguments, str(folder)], catch_exceptions=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.stderr == f"Error: cannot write the result to {folder}: File too large\n"
    assert not folder.exists()


@pytest.mark.parametrize("encoding", ["cp1252", "cp1251", "cp437"])
def test_a_character_that_the_console_lacks_is_no_error(tmp_path, encoding):
    FRAME.to_csv(tmp_path / "in.csv")
    runs = [["matrix", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out")]]
    for arguments in runs + [[name, "--help"] for name in main.commands]:
        result = CliRunner(charset=encoding).invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0
    assert "ΔT0" in (tmp_path / "out/summary.json").read_text(encoding="utf-8")


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
@pytest.mark.parametrize(("megabytes", "enough"), [(550, False), (1500, True)])
def test_a_limit_on_address_space_ends_in_a_result_or_a_message(tmp_path, megabytes, enough):
    np.savetxt(tmp_path / "in.csv", np.random.default_rng(0).normal(size=(40, 3)), delimiter=",")
    line = f'ulimit -v {megabytes << 10}; exec "$0" -m robustpca table in.csv -o out --n-jobs 1'
    command = ["sh", "-c", line, sys.executable]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (tmp_path / "out/report.html").exists() == enough
    assert enough or run.stderr.endswith("raise ulimit -v\n")
