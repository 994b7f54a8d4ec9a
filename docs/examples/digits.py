# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Trains the classifier of digits.mlir on scikit-learn's handwritten digits.

The 1,797 images are from "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository). Python only loads them, draws the initial weights and the order
of the batches, and prints: all of the training is one call of one compiled function.
"""

import re
import time
from pathlib import Path
from typing import Any

import mlir_autodiff
import numpy as np
from sklearn.datasets import load_digits

SOURCE = Path(__file__).with_suffix(".mlir")
EPOCHS, BATCH, HIDDEN = 40, 32, 96


def show_ir() -> None:
    module = mlir_autodiff.transform(SOURCE, "autodiff-reverse{entry=network wrt=2,3,4,5}")
    functions = {m[1]: m[0] for m in re.finditer(r"(?ms)^  func\.func @(\w+).*?^  }$", module)}
    print(f"The network, from {SOURCE.name}:\n\n{functions['network']}\n")
    print(f"Its gradient, from --autodiff-reverse:\n\n{functions['network_grad']}\n")


def prepare(epochs: int) -> tuple[list[Any], Any]:
    """The arguments of the compiled function, and the digits of the held-out images."""
    rng = np.random.default_rng(0)
    pixels, digits = load_digits(return_X_y=True)
    images, labels = pixels / 16, digits[:, None]
    held_out, training = np.split(rng.permutation(len(images)), [len(images) // 5])
    steps = len(training) // BATCH
    batches = [rng.choice(len(training), (steps, BATCH), replace=False) for _ in range(epochs)]
    w1 = rng.normal(0, (2 / 64) ** 0.5, (64, HIDDEN))
    w2 = rng.normal(0, (1 / HIDDEN) ** 0.5, (HIDDEN, 10))
    data = [images[training], labels[training], batches, images[held_out], labels[held_out]]
    return [*data, w1, np.zeros(HIDDEN), w2, np.zeros(10)], digits[held_out]


def train() -> None:
    arguments, answers = prepare(EPOCHS)
    count = len(arguments[0])
    print(f"Training on {count} digits (Alpaydin and Kaynak, UCI, through scikit-learn):\n")
    start = time.perf_counter()
    losses, seen = mlir_autodiff.compile(SOURCE)(*arguments)
    seconds = time.perf_counter() - start

    for epoch, loss in enumerate(losses, 1):
        if epoch <= 5 or epoch % 5 == 0:
            print(f"  epoch {epoch:2}  loss {loss:.4f}  {'#' * round(50 * loss / losses.max())}")
    right = np.count_nonzero(seen == answers)
    print(
        f"\nCompiled once and took {EPOCHS * (count // BATCH)} steps, in {seconds:.2f} s together."
    )
    print(f"Held-out accuracy: {right / len(answers):.1%} ({right} of {len(answers)} images)")


if __name__ == "__main__":
    show_ir()
    train()
