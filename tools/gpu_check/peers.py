# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times JAX and PyTorch on the GPU. Many compile at once, and then each is timed alone."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import PEERS, BenchmarkError, Measurement, finish, start_peer

# A peer that takes longer to compile has no time.
MAX_COMPILE_SECONDS = 120
# Eager PyTorch takes up to a second for a call of a long loop.
MAX_EAGER_CALLS = 5

Outcome = tuple[str, str, Measurement | BenchmarkError]


def time_group(group: Sequence[tuple[str, str]], calls: int, scratch: Path) -> Iterator[Outcome]:
    jobs = []
    for name, peer in group:
        folder = scratch / f"{name}.{peer}"
        is_slow = not PEERS[peer].compiled and name in PEERS["torch.compile"].skips
        count = min(calls, MAX_EAGER_CALLS) if is_slow else calls
        jobs.append((name, peer, folder, start_peer(peer, name, count, folder, "cuda")))
    deadline = time.monotonic() + MAX_COMPILE_SECONDS
    for *_, folder, process in jobs:
        while not folder.exists() and process.poll() is None:
            if time.monotonic() > deadline:
                process.kill()
            time.sleep(0.1)
    for name, peer, folder, process in jobs:
        try:
            yield name, peer, finish(peer, process, folder)
        except BenchmarkError as error:
            yield name, peer, error


def time_peers(names: Sequence[str], calls: int) -> Iterator[Outcome]:
    """Yields a program, a peer, and its measurement or why it has none."""
    jobs = [
        (name, peer)
        for peer, about in PEERS.items()
        for name in names
        # What JAX skips is slow only on a CPU.
        if about.version() and (peer == "jax" or name not in about.skips)
    ]
    size = os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as scratch:
        for first in range(0, len(jobs), size):
            yield from time_group(jobs[first : first + size], calls, Path(scratch))
