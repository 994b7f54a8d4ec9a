# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The least time that a program's arithmetic and memory traffic allow on this machine."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import BenchmarkError, Measurement
from workloads import Array

HERE = Path(__file__).resolve().parent
# An exponential or a logarithm, in f32 and in f64.
EXP, EXP64 = 20, 36

# The operations of a loss and its gradients. A multiply-add counts as two.
OPERATIONS = {
    "mlp": 2 * 256 * (2 * 784 * 512 + 3 * 512 * 512 + 3 * 512 * 10),
    "transformer": 6 * 1024 * 256 * (4 * 256 + 2 * 1024 + 2 * 128),
    "norm_cross_entropy": 4096 * 1024 * (EXP + 24),
    "broadcast": 2048**2 * (2 * EXP + 30),
    "convolution": 6 * 16 * 9 * (16 * 32 * 32**2 + 32 * 64 * 14**2),
    "ode": 1000 * 256 * 3 * 29,
    "gaussian_mixture": 25 * 10_000 * 20 * (6 * 20 + 6),
    "graph_network": 6 * 10**6 * (64 + 16) + 10**5 * 64 * (4 * 64 + 6 * 16 + EXP),
    "sparse_iteration": 20 * 6 * 500_000,
    # Two each of lgamma and digamma take two logarithms' worth, as do i0e, i1e and the rest.
    "likelihood": 10**6 * 16 * EXP64,
    "gaussian_process": 1024**3 + 1024**2 * (EXP64 + 48),
    "small_solves": 20_000 * (2 * 8**3 + 6 * 8**2),
    "spectral": 4 * 32 * 256**2 * 40 + 32 * 256**2 * (EXP + 12),
    "recurrent": 64 * 64 * 128 * (12 * 128 + 2 * EXP),
    "n_body": 2048**2 * 30,
    "embedding": 200_000 * 32 * 6,
    "heat": 50 * 256**2 * 18,
    "hidden_markov": 200 * 64 * 32**2 * (EXP + 8),
    "rendering": 8192 * 128 * (7 * EXP + 40),
}
# What must be read again beside the arguments, since it is too large for a core's cache.
FURTHER_BYTES = {
    "graph_network": 2 * 10**6 * 4 * (64 + 16),
    "sparse_iteration": 2 * 20 * 500_000 * 12,
    "embedding": 4 * 200_000 * 32 * 4,
}


@dataclass
class Machine:
    # Of all cores, each second.
    f32_operations: float
    copied_bytes: float
    tiny_call_seconds: float

    def floor_ms(self, program: str, inputs: list[Array], measured: Measurement) -> float:
        traffic = sum(x.nbytes for x in inputs + measured.results) + FURTHER_BYTES.get(program, 0)
        peak = self.f32_operations * 4 / measured.results[0].itemsize
        return 1000 * max(OPERATIONS[program] / peak, traffic / self.copied_bytes)


def probe(runner: str) -> Machine:
    """Runs probes.c on every core at once."""
    compiler = Path(runner).with_name("autodiff-compile")
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-I."]
    with tempfile.TemporaryDirectory() as folder:
        for command in (
            [str(compiler), f"{HERE}/programs/tiny.mlir", "--grad", "-o", "tiny.so"],
            [os.environ.get("CC", "cc"), *flags, f"{HERE}/probes.c", "./tiny.so", "-o", "probes"],
        ):
            if subprocess.call(command, cwd=folder):
                raise BenchmarkError(f"{command[0]} failed")
        processes = [
            subprocess.Popen("./probes", cwd=folder, stdout=subprocess.PIPE)
            for _ in os.sched_getaffinity(0)
        ]
        figures = [map(float, process.communicate()[0].split()) for process in processes]
    operations, copied, seconds = zip(*figures, strict=True)
    return Machine(sum(operations), sum(copied), max(seconds))
