# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Trains the classifier of parallel.mlir in several processes, on the digits of digits.py."""

import argparse
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import driver
import numpy as np
from sklearn.datasets import load_digits

STEPS, BATCH, HIDDEN = 600, 64, 96


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--mpirun", default=shutil.which("mpirun.mpich") or "mpirun")
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    pixels, digits = load_digits(return_X_y=True)
    held_out, training = np.split(rng.permutation(len(digits)), [len(digits) // 5])
    batches = np.array([rng.choice(training, BATCH, replace=False) for _ in range(STEPS)])
    weights = [rng.normal(0, 0.1, shape) for shape in ((64, HIDDEN), (HIDDEN, 10))]

    with tempfile.TemporaryDirectory() as folder:
        for rank, share in enumerate(np.array_split(batches, options.ranks, axis=1)):
            inputs = [pixels, digits[:, None], share, pixels[held_out], *weights, 0.3 / BATCH]
            for i, value in enumerate(inputs):
                np.save(f"{folder}/{rank}.{i}.npy", value)
        launcher = [*shlex.split(options.mpirun), "-n", str(options.ranks)]
        flags = [f"--input={folder}/{{rank}}.{i}.npy" for i in range(len(inputs))]
        flags += [f"--output-dir={folder}/{{rank}}", "--threads=1"]
        source = str(Path(__file__).with_suffix(".mlir"))
        if subprocess.call([*launcher, driver.find("autodiff-run"), source, *flags]):
            sys.exit(1)
        seen = np.load(f"{folder}/0/0.npy")
        copies = [np.load(f"{folder}/{rank}/1.npy") for rank in range(options.ranks)]

    print(
        f"{options.ranks} processes took {STEPS} steps. Their weights differ by {np.ptp(copies, axis=0).max():g}."
    )
    print(f"Held-out accuracy: {np.mean(seen == digits[held_out]):.1%}")


if __name__ == "__main__":
    main()
