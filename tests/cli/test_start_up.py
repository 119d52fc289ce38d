"""The command before its work begins."""

import os
import signal
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-X", "importtime", "-m", "gaiaspec_specutils"]


def test_help_does_not_wait_for_astropy():
    done = subprocess.run([*COMMAND, "fit", "--help"], capture_output=True, text=True, check=True)
    assert "--labels-only" in done.stdout
    assert "astropy" not in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_while_the_libraries_load_is_one_line():
    def hear_interrupts():  # a background job would ignore them
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    words = [*COMMAND, "fit", "star.csv"]
    options = {"stderr": subprocess.PIPE, "text": True, "preexec_fn": hear_interrupts}
    with subprocess.Popen(words, **options) as process:
        next(line for line in process.stderr if "numpy" in line)
        process.send_signal(signal.SIGINT)
        said = [line for line in process.stderr if not line.startswith("import time:")]
    assert (process.returncode, said) == (130, ["gaiaspec: interrupted\n"])
