# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs the tests that execute code on a GPU, each by its first RUN line, without lit."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

# A test reaches the GPU through one of these parts of test/Support. A batch with a runner of its
# own does not.
USES_GPU = re.compile(
    r"\bBatch\((?!runner=)|^(from (devices|members) import|import harness|"
    r"from harness import .*\b(expect|expect_error|run|CONFIGURATIONS|GPU_TARGET)\b)",
    re.MULTILINE,
)


def find_tests(root: Path) -> dict[str, str]:
    """The command of each test, by its name."""
    commands = {}
    for path in sorted(root.glob("test/**/*.py")):
        text = path.read_text()
        line = re.search(r"^# RUN: (.*)", text, re.MULTILINE)
        if not line or not USES_GPU.search(text):
            continue
        toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
        words = {"python": sys.executable, "s": path, "source": root, "toolkit": toolkit}
        command = line[1].replace("%cc", "cc")
        for word, value in words.items():
            command = re.sub(rf"%{word}\b", shlex.quote(str(value)).replace("\\", r"\\"), command)
        commands[str(path.relative_to(root / "test"))] = command
    return commands


def run_test(command: str, is_emulated: bool, deadline: float) -> tuple[str, str]:
    """Its outcome, and what there is to say about it."""
    start = time.monotonic()
    if start >= deadline:
        return "out of time", ""
    settings = {
        "AUTODIFF_TEST_GPU": "emulated" if is_emulated else "only",
        "AUTODIFF_VERIFY_EACH": "1",
        # The tests run side by side, each on about one core.
        "OMP_NUM_THREADS": "1",
    }
    with subprocess.Popen(
        shlex.split(command),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        env=os.environ | settings,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=deadline - start)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return "out of time", ""
    if process.returncode != 0:
        return "failed", f" with status {process.returncode}\n{output[-1500:].rstrip()}"
    return "passed", f" in {time.monotonic() - start:.0f} s"


def run_tests(commands: dict[str, str], is_emulated: bool, deadline: float) -> Iterator[str]:
    """Prints and yields each outcome. The tests of the GPU's own parts start first."""
    names = sorted(commands, key=lambda name: not name.startswith("GPU/"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = {pool.submit(run_test, commands[x], is_emulated, deadline): x for x in names}
        for job in as_completed(jobs):
            outcome, details = job.result()
            print(f"{jobs[job]}: {outcome}{details}", flush=True)
            yield outcome
