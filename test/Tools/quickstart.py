# RUN: %python %s %source/tools/quickstart
"""What tools/quickstart says on a machine that lacks things. Its PATH holds only stand-ins."""

import shutil
import sys
from pathlib import Path

from commands import refuses, run_tests, start, succeeds, write
from harness import assert_refused


def bare_machine(**scripts):
    """The options that run a command with these shell scripts, and little else, on its PATH."""
    folder = Path("bin").resolve()
    folder.mkdir()
    for name in ("bash", "cat", "dirname", "env", "realpath", "tail"):
        (folder / name).symlink_to(shutil.which(name))
    for name, script in scripts.items():
        write(folder / name.replace("_", "-"), f"#!/bin/sh\n{script}\n").chmod(0o755)
    return {"env": {"PATH": str(folder)}}


def test_usage():
    assert "wheel  " in succeeds(sys.argv[1], "--help")
    refuses("expected an action", sys.argv[1], "dance")


def test_without_apt():
    refuses("missing: cmake ninja-build clang-22", sys.argv[1], "build", **bare_machine())


def test_without_root():
    machine = bare_machine(apt_get="exit 0", id="echo 1000", cmake="exit 0")
    advice = refuses("missing: ninja-build", sys.argv[1], "demo", **machine)
    assert "apt-get install ninja-build clang-22" in advice


def test_when_apt_fails():
    machine = bare_machine(apt_get='echo "cannot $*"; exit 100', id="echo 1000", sudo='"$@"')
    process = start(sys.argv[1], "lint", **machine)
    assert_refused(process, "missing: cmake.*clang-tidy-22")
    assert "Installing with apt: cmake" in process.stdout
    assert "cannot -qq install -y --no-install-recommends cmake" in process.stderr


run_tests(globals())
