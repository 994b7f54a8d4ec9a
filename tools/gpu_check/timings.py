# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times the benchmark's programs on the GPU. Many compile at once, and then each is timed alone."""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from measure import PEERS, BenchmarkError, Measurement, finish, start, start_peer

# The part of a group's time that is left for timing, once the slowest to compile are stopped.
SHARE_OF_TIMING = 0.25
# Eager PyTorch takes up to a second for a call of a long loop.
MAX_EAGER_CALLS = 5

Start = Callable[[str, Path], subprocess.Popen[str]]
"""Starts a process for a program, which creates the folder once it is ready to be timed."""


class OutOfTime(BenchmarkError):
    pass


def time_group(
    names: Sequence[str], begin: Start, deadline: float
) -> Iterator[tuple[str, Measurement | BenchmarkError]]:
    ready_by = deadline - SHARE_OF_TIMING * (deadline - time.monotonic())
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [(name, folder := Path(scratch, name), begin(name, folder)) for name in names]
        for _, folder, process in jobs:
            while not folder.exists() and process.poll() is None:
                if time.monotonic() > ready_by:
                    process.kill()
                time.sleep(0.1)
        for name, folder, process in jobs:
            watchdog = threading.Timer(deadline - time.monotonic(), process.kill)
            watchdog.start()
            outcome: Measurement | BenchmarkError
            try:
                outcome = finish(name, process, folder)
            except BenchmarkError as error:
                is_late = process.returncode == -9 and time.monotonic() > ready_by
                outcome = OutOfTime("out of time") if is_late else error
            watchdog.cancel()
            yield name, outcome


def time_all(
    names: Sequence[str], begin: Start, share: float, deadline: float
) -> Iterator[tuple[str, Measurement | BenchmarkError]]:
    """Takes at most `share` of the time that is left."""
    deadline -= (1 - share) * (deadline - time.monotonic())
    size = 2 * len(os.sched_getaffinity(0))
    for first in range(0, len(names), size):
        now, num_groups = time.monotonic(), math.ceil((len(names) - first) / size)
        yield from time_group(
            names[first : first + size], begin, now + (deadline - now) / num_groups
        )


def start_own(target: str, calls: int, name: str, folder: Path) -> subprocess.Popen[str]:
    script = Path(__file__).with_name("peer_autodiff.py")
    return start([sys.executable, script, name, str(calls), folder, target], {})


def start_other(
    peer: str, device: str, calls: int, name: str, folder: Path
) -> subprocess.Popen[str]:
    """PyTorch runs eagerly what it would take too long to compile."""
    if peer == "torch.compile" and name in PEERS[peer].skips:
        peer, calls = "torch", min(calls, MAX_EAGER_CALLS)
    return start_peer(peer, name, calls, folder, device)


def compare(own: dict[str, Measurement], device: str, calls: int, deadline: float) -> None:
    """Prints the times of the peers that are installed, and on a GPU the lead over the faster."""
    fastest: dict[str, float] = {}
    for peer, share in ("jax", 0.35), ("torch.compile", 1):
        names = list(own) if PEERS[peer].version() else []
        if device == "cpu":
            names = [x for x in names if peer != "jax" or x not in PEERS[peer].skips]
        begin = partial(start_other, peer, device, calls)
        for name, outcome in time_all(names, begin, share, deadline):
            who = "eager torch" if peer != "jax" and name in PEERS[peer].skips else peer
            try:
                if isinstance(outcome, BenchmarkError):
                    raise outcome
                own[name].check(outcome.results, "it differs")
            except BenchmarkError as error:
                print(
                    f"{name}: {who} has no time ({str(error).splitlines()[-1][:200]})", flush=True
                )
                continue
            print(f"{name}: {who} on {device} {outcome.median_ms:.3f} ms", flush=True)
            fastest[name] = min(fastest.get(name, math.inf), outcome.median_ms)
    leads = {name: ms / own[name].median_ms for name, ms in fastest.items()}
    if leads and device == "cuda":
        print("lead:", ", ".join(f"{name} {lead:.2f}x" for name, lead in leads.items()))
        print(f"geometric mean {statistics.geometric_mean(leads.values()):.2f}x")


def time_programs(
    names: Sequence[str], target: str, has_peers: bool, calls: int, deadline: float
) -> Iterator[str]:
    """Prints and yields the outcome of each program. A peer's failure is not one of ours."""
    own, share = {}, 0.3 if has_peers else 1
    who = "autodiff" if target == "cuda" else "emulated in"
    for name, outcome in time_all(names, partial(start_own, target, calls), share, deadline):
        if isinstance(outcome, OutOfTime):
            print(f"{name}: {outcome}", flush=True)
            yield "out of time"
        elif isinstance(outcome, BenchmarkError):
            print(outcome, flush=True)
            yield "failed"
        else:
            own[name] = outcome
            print(f"{name}: agrees; {who} {outcome.median_ms:.3f} ms", flush=True)
            yield "passed"
    if has_peers:
        compare(own, "cuda" if target == "cuda" else "cpu", calls, deadline)
