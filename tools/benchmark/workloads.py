# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The programs that are timed beside other frameworks, and their seeded inputs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def read_program(name: str) -> str:
    return (Path(__file__).parent / "programs" / f"{name}.mlir").read_text()


class Draw:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def f64(self, *shape: int) -> Array:
        return self.rng.standard_normal(shape)

    def f32(self, *shape: int, fan_in: int = 1) -> Array:
        return np.asarray(self.f64(*shape) / fan_in**0.5, np.float32)

    def weight(self, rows: int, columns: int) -> Array:
        return self.f32(rows, columns, fan_in=rows)

    def layer(self, rows: int, columns: int) -> list[Array]:
        return [self.weight(rows, columns), self.f32(columns)]

    def labels(self, count: int, classes: int) -> Array:
        return self.rng.integers(classes, size=(count, 1))


@dataclass(frozen=True)
class Workload:
    # The name of a file in programs/, and of a function in each peer's module.
    program: str
    draw: Callable[[Draw], list[Array]]
    wrt: tuple[int, ...]
    # Whether every extent is written `?`.
    dynamic: bool = False
    # The argument whose first extent is the size of the problem.
    lead: int = 0
    # Whether that extent also comes to stand on other axes.
    lead_moves: bool = False
    # How much shorter than it the first extent of a stencil's interior is.
    border: int = 0

    def inputs(self) -> list[Array]:
        return self.draw(Draw())

    def source(self) -> str:
        text = read_program(self.program)
        return re.sub(r"(?<=[<x])\d+x", "?x", text) if self.dynamic else text

    def source_with_dynamic_lead(self) -> str:
        """Each type that starts with the first extent of the argument `lead` has a `?` there."""
        extent = len(self.inputs()[self.lead])
        before = "[<x]" if self.lead_moves else "<"
        source = re.sub(rf"(?<={before})({extent}|{extent - self.border})x", "?x", self.source())
        # A constant cannot have one.
        splat = rf"""\1_zero = arith.constant 0.0 : f32
            \1_extent = arith.constant {extent} : index
            \1 = tensor.splat \1_zero[\1_extent] :"""
        return re.sub(r"(%\w+) = arith.constant dense<0.0> :", splat, source)


def mlp(d: Draw) -> list[Array]:
    layers = [*d.layer(784, 512), *d.layer(512, 512), *d.layer(512, 10)]
    return [d.f32(256, 784), d.labels(256, 10), *layers]


def transformer(d: Draw) -> list[Array]:
    attention = [d.weight(256, 256) for _ in "qkvo"]
    return [d.f32(8, 128, 256), *attention, d.weight(256, 1024), d.weight(1024, 256)]


def norm_cross_entropy(d: Draw) -> list[Array]:
    return [d.f32(4096, 1024), d.f32(1024), d.f32(1024), d.labels(4096, 1024)]


def broadcast(d: Draw) -> list[Array]:
    return [d.f32(2048, 2048), d.f32(1, 2048), d.f32(2048, 1), d.f32()]


def convolution(d: Draw) -> list[Array]:
    return [d.f32(16, 16, 34, 34), d.f32(32, 16, 3, 3, fan_in=144), d.f32(64, 32, 3, 3, fan_in=288)]


def ode(d: Draw) -> list[Array]:
    return [d.f64(256), d.f64(256) / 4 + 2]


def graph(d: Draw, nodes: int, dtype: str) -> list[Array]:
    """CSR with ten entries in an average row, and over a thousand in a few."""
    rows = d.rng.permutation(nodes)[(nodes * d.rng.random(10 * nodes) ** 2).astype(int)]
    rows, columns = np.divmod(
        np.unique(rows * nodes + d.rng.integers(nodes, size=rows.size)), nodes
    )
    counts = np.bincount(rows, minlength=nodes)
    return [
        np.r_[0, counts.cumsum()],
        columns,
        (d.rng.random(rows.size) / counts[rows]).astype(dtype),
    ]


def graph_network(d: Draw) -> list[Array]:
    return [*graph(d, 100_000, "f4"), d.f32(100_000, 64), d.weight(64, 64), d.weight(64, 16)]


def sparse_iteration(d: Draw) -> list[Array]:
    return [*graph(d, 50_000, "f8"), d.f64(50_000)]


def likelihood(d: Draw) -> list[Array]:
    return [d.rng.poisson(3, 10**6).astype(float), d.f64(10**6), d.f64(10**6)]


def gaussian_process(d: Draw) -> list[Array]:
    return [d.f64(1024, 8), d.f64(1024, 1), np.full(8, 0.5)]


def small_solves(d: Draw) -> list[Array]:
    return [d.f64(20_000, 8, 8) / 4 + 2 * np.eye(8), d.f64(20_000, 8, 1)]


def spectral(d: Draw) -> list[Array]:
    return [d.f32(32, 256, 256), d.f32(256, 129), d.f32(256, 129)]


def gaussian_mixture(d: Draw) -> list[Array]:
    return [d.f64(10_000, 20), d.f64(25, 1), d.f64(25, 1, 20), d.f64(25, 20, 20) / 8]


def recurrent(d: Draw) -> list[Array]:
    return [d.f32(64, 64, 128), d.f32(64, 128), d.weight(128, 128), d.weight(128, 128)]


def n_body(d: Draw) -> list[Array]:
    return [d.f32(2048, 3), abs(d.f32(2048))]


def embedding(d: Draw) -> list[Array]:
    picks = d.rng.integers(50_000, size=(2, 200_000))
    return [d.f32(50_000, 32), d.f32(50_000, 32), *picks, d.f32(200_000)]


def heat(d: Draw) -> list[Array]:
    return [d.f32(256, 256), 0.2 / (1 + d.f32(254, 254) ** 2)]


def hidden_markov(d: Draw) -> list[Array]:
    return [d.f32(200, 64, 32), d.f32(64, 32), d.f32(32, 32)]


def rendering(d: Draw) -> list[Array]:
    return [d.f32(8192, 128), d.f32(8192, 128, 3), d.f32(8192, 3)]


WORKLOADS = {
    "mlp": Workload("mlp", mlp, (2, 3, 4, 5, 6, 7)),
    "transformer": Workload("transformer", transformer, (0, 1, 2, 3, 4, 5, 6)),
    "norm_cross_entropy": Workload("norm_cross_entropy", norm_cross_entropy, (0, 1, 2)),
    "broadcast": Workload("broadcast", broadcast, (0, 1, 2, 3)),
    "broadcast_dynamic": Workload("broadcast", broadcast, (0, 1, 2, 3), dynamic=True),
    "convolution": Workload("convolution", convolution, (0, 1, 2)),
    "ode": Workload("ode", ode, (0, 1)),
    "graph_network": Workload("graph_network", graph_network, (2, 4, 5), lead=3),
    "sparse_iteration": Workload("sparse_iteration", sparse_iteration, (2, 3), lead=3),
    "likelihood": Workload("likelihood", likelihood, (1, 2)),
    "gaussian_process": Workload("gaussian_process", gaussian_process, (1, 2), lead_moves=True),
    "small_solves": Workload("small_solves", small_solves, (0, 1)),
    "spectral": Workload("spectral", spectral, (0, 1, 2)),
    "gaussian_mixture": Workload("gaussian_mixture", gaussian_mixture, (1, 2, 3), lead_moves=True),
    "recurrent": Workload("recurrent", recurrent, (1, 2, 3), lead_moves=True),
    "n_body": Workload("n_body", n_body, (0, 1), lead_moves=True),
    "embedding": Workload("embedding", embedding, (0, 1), lead=2),
    "heat": Workload("heat", heat, (0, 1), border=2),
    "hidden_markov": Workload("hidden_markov", hidden_markov, (0, 1, 2), lead=1, lead_moves=True),
    "rendering": Workload("rendering", rendering, (0, 1)),
}
