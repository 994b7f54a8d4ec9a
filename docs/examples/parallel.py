# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Trains the classifier of parallel.mlir on the digits of digits.py. Start it with mpirun."""

import os
import zlib
from pathlib import Path

import mlir_autodiff
import numpy as np
from sklearn.datasets import load_digits

STEPS, BATCH, HIDDEN = 600, 64, 96
SUM = """func.func @sum(%x: tensor<i64>) -> tensor<i64> {
  %0 = autodiff.all_reduce %x : tensor<i64>
  return %0 : tensor<i64>
}"""


def main() -> None:
    # Launchers name the rank in their own ways, and some do not tell how many there are.
    names = "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PMIX_RANK"
    rank = next((int(os.environ[name]) for name in names if name in os.environ), 0)
    ranks = int(mlir_autodiff.compile(SUM)(1))

    rng = np.random.default_rng(0)
    pixels, digits = load_digits(return_X_y=True)
    held_out, training = np.split(rng.permutation(len(digits)), [len(digits) // 5])
    batches = np.array([rng.choice(training, BATCH, replace=False) for _ in range(STEPS)])
    weights = [rng.normal(0, 0.1, shape) for shape in ((64, HIDDEN), (HIDDEN, 10))]

    share = np.array_split(batches, ranks, axis=1)[rank]
    train = mlir_autodiff.compile(Path(__file__).with_suffix(".mlir"), threads=1)
    seen, trained = train(pixels, digits[:, None], share, pixels[held_out], *weights, 0.3 / BATCH)
    accuracy, checksum = np.mean(seen == digits[held_out]), zlib.crc32(trained)
    print(f"Rank {rank} of {ranks}: accuracy {accuracy:.1%}, weights {checksum:08x}\n", end="")


if __name__ == "__main__":
    main()
