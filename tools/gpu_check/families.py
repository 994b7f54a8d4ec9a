# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Inputs for the program of each op family. Their sizes take several blocks, and leave tails."""

from collections.abc import Callable

import numpy as np
from workloads import Array, Draw, Workload, graph


def matrices(d: Draw) -> list[Array]:
    return [d.f64(67, 301), d.f64(67, 301)]


def indexed(d: Draw) -> list[Array]:
    return [d.f64(67, 301), d.f64(500, 301), d.rng.integers(-67, 67, size=500)]


def products(d: Draw) -> list[Array]:
    return [d.f32(3, 70, 33), d.f32(33, 65, fan_in=33)]


def sparse(d: Draw) -> list[Array]:
    indptr, indices, values = graph(d, 300, "f8")
    return [values, d.f64(300, 5), indptr, indices.astype(np.int64)]


INPUTS: dict[str, Callable[[Draw], list[Array]]] = {
    "elementwise": matrices,
    "indexing": indexed,
    "reduction": matrices,
    "products": products,
    "complex": matrices,
    "control": matrices,
    "sparse": sparse,
    "mathematics": matrices,
    "sequences": matrices,
}
FAMILIES = {name: Workload(name, draw, (0, 1)) for name, draw in INPUTS.items()}
