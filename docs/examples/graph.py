# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Trains the network of graph.mlir to classify the nodes of a graph, from 140 labelled ones.

A data folder has citations.npz (symmetric, nodes x nodes), words.npz (nodes x words) and
labels.npy. The first nodes are for training, and the last 1000 for testing.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import mlir_autodiff
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

TRAINING, TESTING, HIDDEN, EPOCHS = 140, 1000, 16, 200
Data = tuple[Any, Any, NDArray[Any]]


def generate() -> Data:
    """Four communities, whose members mostly cite each other and favour some words."""
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=1200)
    cites = np.triu(rng.random((1200, 1200)) < np.where(labels[:, None] == labels, 0.012, 0.001), 1)
    uses = rng.random((1200, 200)) < np.where(labels[:, None] == np.arange(200) % 4, 0.08, 0.04)
    return sparse.csr_array(cites | cites.T), sparse.csr_array(uses), labels


def load(folder: Path) -> Data:
    citations, words = (sparse.load_npz(folder / f"{name}.npz") for name in ("citations", "words"))
    return sparse.csr_array(citations), sparse.csr_array(words), np.load(folder / "labels.npy")


def normalize(citations: Any, words: Any) -> tuple[Any, Any]:
    """Adds self-loops and scales by the degrees; makes each node's words sum to 1."""
    graph = citations + sparse.eye_array(citations.shape[0])
    scale = sparse.diags_array(graph.sum(1) ** -0.5)
    shares = sparse.diags_array(1 / np.maximum(words.sum(1), 1e-12)) @ words
    return (scale @ graph @ scale).tocsr(), shares.tocsr()


def draw_weights(seed: int, sizes: list[int]) -> list[NDArray[Any]]:
    rng = np.random.default_rng(seed)
    shapes = zip(sizes, sizes[1:], strict=False)
    return [rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape)) for shape in shapes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="by default, a generated graph")
    parser.add_argument("--seeds", type=int, default=5, help="how many times to train")
    options = parser.parse_args()
    try:
        citations, words, labels = load(options.folder) if options.folder else generate()
    except (OSError, ValueError) as error:
        sys.exit(f"error: cannot read the data: {error}")

    train = mlir_autodiff.compile(Path(__file__).with_suffix(".mlir"))
    matrices, accuracies = normalize(citations, words), []
    for seed in range(max(options.seeds, 1)):
        weights = draw_weights(seed, [words.shape[1], HIDDEN, labels.max() + 1])
        start = time.perf_counter()
        classes = train(*weights, *matrices, labels[:TRAINING], EPOCHS, seed * EPOCHS)
        seconds = time.perf_counter() - start
        accuracies.append(np.mean(classes[-TESTING:] == labels[-TESTING:]))
        print(f"seed {seed}: {accuracies[-1]:.1%} in {seconds:.2f} s")
    print(f"Mean test accuracy: {np.mean(accuracies):.1%}")


if __name__ == "__main__":
    main()
