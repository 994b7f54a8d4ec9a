"""Runs the tools as a user does, in a scratch folder that is the test's working directory."""

import contextlib
import re
import subprocess
import tempfile
from pathlib import Path

from harness import assert_refused


@contextlib.contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def write(name, contents):
    """Writes text or bytes to a file, and returns its name."""
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


def start(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def succeeds(*command, **options):
    """Requires success with nothing on standard error. Returns standard output."""
    process = start(*command, **options)
    assert (process.returncode, process.stderr) == (0, ""), process
    return process.stdout


def snapshot():
    """Every file and folder under the working directory."""
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refuses(pattern, *command, **options):
    """Requires an error that matches `pattern`, no output, and no change to any file."""
    before = snapshot()
    process = start(*command, **options)
    assert_refused(process, pattern)
    assert "crashed" not in process.stderr and not process.stdout, process
    assert snapshot() == before, f"{command} failed, but changed files"
    return process.stderr


def run_tests(namespace):
    """Calls each function named `test_*`, in a scratch folder of its own."""
    tests = [function for name, function in namespace.items() if name.startswith("test_")]
    assert tests
    for test in tests:
        with scratch_folder():
            test()


def raises(kind, pattern, function, *arguments, **options):
    """Requires an exception of `kind` whose message matches `pattern`."""
    try:
        function(*arguments, **options)
    except kind as error:
        assert re.search(pattern, str(error)), f"/{pattern}/ is not in: {error}"
    else:
        raise AssertionError(f"nothing raised /{pattern}/")
