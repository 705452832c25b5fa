import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[2]


def test_damaged_copies_end_in_a_result_or_one_message():
    pytest.importorskip("resource")
    # In its own process, so that its memory can be measured and a crash is only a failure.
    command = [sys.executable, "-m", "damaged_recordings", "10"]
    run = subprocess.run(command, cwd=TESTS, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")
    assert "refused" in run.stdout
    assert "read" in run.stdout
