# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times a loss and its gradients, in a process of their own: autodiff-run, or this script."""

import importlib
import importlib.metadata
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from workloads import WORKLOADS, Array

# As many as autodiff-run makes.
WARM_UP_CALLS = 3
# Peers keep the memory that they free, as our arena does, so that page faults do not flatter us.
KEEP_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "MALLOC_ARENA_MAX": "1",
}


class BenchmarkError(Exception):
    pass


@dataclass(frozen=True)
class Peer:
    package: str
    compiled: bool = True
    # Workloads that it cannot run in reasonable time.
    skips: tuple[str, ...] = ()

    def version(self) -> str | None:
        installed = importlib.util.find_spec(self.package)
        return importlib.metadata.version(self.package) if installed else None


PEERS = {
    # On two cores, its batched LAPACK calls wait for each other for ever.
    "jax": Peer("jax", skips=("small_solves",)),
    "torch": Peer("torch", compiled=False),
    # It would unroll every step of these loops.
    "torch.compile": Peer("torch", skips=("ode", "recurrent", "heat", "hidden_markov")),
}


@dataclass
class Measurement:
    results: list[Array]
    compile_ms: float
    median_ms: float
    # The most that results and temporaries took at once. Only eager PyTorch tells, of the peers.
    peak_bytes: int

    def check(self, expected: Sequence[Array], what: str) -> None:
        """Fails, saying `what`, unless each result is as expected to a fraction of its norm."""
        if [(r.shape, r.dtype) for r in self.results] != [(e.shape, e.dtype) for e in expected]:
            raise BenchmarkError(f"{what} in the types of results")
        for i, (got, want) in enumerate(zip(self.results, expected, strict=True)):
            # In f32, rounding flips a few of millions of ReLUs, and each changes the gradient.
            limit = 2e-3 if want.dtype == np.float32 else 1e-8
            error = np.linalg.norm(got - want) / np.linalg.norm(want)
            if not error <= limit:
                raise BenchmarkError(f"{what} in result {i}, by {error:.1e} of its norm")


def execute(command: Sequence[str | Path], folder: Path, settings: dict[str, str]) -> Measurement:
    """Runs a command that writes its results in `folder`, and prints its times."""
    return finish(command[0], start(command, settings), folder)


def start(command: Sequence[str | Path], settings: dict[str, str]) -> subprocess.Popen[str]:
    pipe, environment = subprocess.PIPE, os.environ | settings
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=environment
    )


def finish(name: str | Path, process: subprocess.Popen[str], folder: Path) -> Measurement:
    output, errors = process.communicate()
    if process.returncode != 0:
        raise BenchmarkError(f"{name} failed:\n{errors[-3000:]}")
    report = json.loads(output.splitlines()[-1])
    results = [np.load(file) for file in sorted(folder.iterdir(), key=lambda f: int(f.stem))]
    peak_bytes = report.get("peak_bytes", 0)
    return Measurement(results, report["compile_ms"], report["median_ms"], peak_bytes)


def measure_own(
    runner: Sequence[str],
    source: str,
    inputs: Sequence[Array],
    wrt: Sequence[int],
    calls: int,
    request: str = "--grad",
) -> Measurement:
    """With no `wrt`, of the loss alone."""
    with tempfile.TemporaryDirectory() as scratch:
        program, results = Path(scratch, "program.mlir"), Path(scratch, "results")
        program.write_text(source)
        flags = [f"--benchmark={calls}"]
        flags += [request, f"--wrt={','.join(map(str, wrt))}"] if wrt else []
        for i, value in enumerate(inputs):
            np.save(Path(scratch, f"{i}.npy"), value)
            flags.append(f"--input={scratch}/{i}.npy")
        return execute([*runner, program, *flags, f"--output-dir={results}"], results, {})


def start_peer(
    peer: str, workload: str, calls: int, folder: Path, device: str
) -> subprocess.Popen[str]:
    """The peer warms up, creates `folder`, and times its calls in `finish`."""
    command = [sys.executable, "-B", __file__, peer, workload, str(calls), str(folder), device]
    # Peers that share a GPU must not each take most of its memory.
    return start(command, KEEP_MEMORY | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})


def measure_peer(peer: str, workload: str, calls: int) -> Measurement:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "results")
        return finish(peer, start_peer(peer, workload, calls, folder, "cpu"), folder)


def be_peer(peer: Peer, workload: str, calls: int, folder: Path, device: str) -> None:
    module = importlib.import_module(f"peer_{peer.package}")
    step = module.prepare(WORKLOADS[workload], peer.compiled, device)
    times = []
    for call in range(WARM_UP_CALLS + calls):
        if call == WARM_UP_CALLS:
            folder.mkdir()
            sys.stdin.read()
        began = time.perf_counter()
        results = step()
        times.append(1000 * (time.perf_counter() - began))
    for i, result in enumerate(results):
        np.save(folder / f"{i}.npy", module.to_numpy(result))
    median = statistics.median(times[WARM_UP_CALLS:])
    peak_bytes = 0 if peer.compiled or device != "cpu" else module.measure_peak_bytes(step)
    print(
        json.dumps({"compile_ms": times[0] - median, "median_ms": median, "peak_bytes": peak_bytes})
    )


if __name__ == "__main__":
    be_peer(PEERS[sys.argv[1]], sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]), sys.argv[5])
