# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Trains the classifier of parallel.mlir on the digits of digits.py. Start it with mpirun."""

import os
import zlib
from pathlib import Path

import mlir_autodiff
import numpy as np
from sklearn.datasets import load_digits

STEPS, BATCH, HIDDEN = 600, 64, 96


def main() -> None:
    # As MPICH and Open MPI tell them.
    rank = int(os.getenv("PMI_RANK") or os.getenv("OMPI_COMM_WORLD_RANK") or 0)
    ranks = int(os.getenv("PMI_SIZE") or os.getenv("OMPI_COMM_WORLD_SIZE") or 1)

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
