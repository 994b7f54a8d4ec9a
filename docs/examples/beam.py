# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Finds the stiffest beam that uses half of the material, by the gradient of a sparse solve.

The problem is the MBB beam of Andreassen and others, "Efficient topology optimization in MATLAB
using 88 lines of code" (2011). It rests on its two ends and is loaded in the middle. By symmetry,
only its right half is computed.
"""

import argparse
import itertools
import time
from pathlib import Path
from typing import Any

import mlir_autodiff as ad
import numpy as np
from numpy.typing import NDArray
from scipy import sparse, spatial

SOURCE = Path(__file__).with_suffix(".mlir")
VOLUME, POISSON, LARGEST_MOVE = 0.5, 0.3, 0.2
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
Array = NDArray[np.float64]


def integrate_element() -> Array:
    """The stiffness matrix of a bilinear unit square in plane stress, by Gauss's rule."""
    elasticity = np.array([[1, POISSON, 0], [POISSON, 1, 0], [0, 0, (1 - POISSON) / 2]])
    total, signs = np.zeros((8, 8)), 2 * CORNERS - 1
    for point in signs / np.sqrt(3):
        dx, dy = (signs * (1 + signs * point)[:, ::-1] / 2).T
        strain = np.zeros((3, 8))
        strain[0, ::2], strain[1, 1::2], strain[2, ::2], strain[2, 1::2] = dx, dy, dy, dx
        total += strain.T @ elasticity @ strain / (4 * (1 - POISSON**2))
    return total


def build_problem(width: int, height: int) -> tuple[sparse.csr_array, *tuple[NDArray[Any], ...]]:
    """The arguments of the compliance that follow the design."""
    cells = np.indices((width, height)).reshape(2, -1).T
    # Each node moves in x and y, unless it is on the axis of symmetry or on the support.
    is_free = np.ones((width + 1, height + 1, 2), bool)
    is_free[0, :, 0] = is_free[width, 0, 1] = False
    numbers = np.where(is_free, is_free.cumsum().reshape(is_free.shape) - 1, -1)
    load = np.zeros(is_free.sum())
    load[numbers[0, height, 1]] = -1

    nodes = cells[:, None] + CORNERS
    own = numbers[nodes[..., 0], nodes[..., 1]].reshape(-1, 8)
    owners, rows, columns = np.nonzero((own[:, :, None] >= 0) & (own[:, None] >= 0))
    places = np.stack([own[owners, rows], own[owners, columns]], 1)

    radius, tree = 0.04 * width, spatial.KDTree(cells)
    pairs = tree.sparse_distance_matrix(tree, radius, output_type="ndarray")
    cones = sparse.csr_array((radius - pairs["v"], (pairs["i"], pairs["j"])))
    average = sparse.csr_array(cones / cones.sum(1)[:, None])
    return average, places, owners, integrate_element()[rows, columns], load


def improve(design: Array, gradient: Array, volumes: Array) -> Array:
    """The update of the optimality criteria, with a multiplier that keeps the volume."""
    floor, ceiling = np.maximum(design - LARGEST_MOVE, 0), np.minimum(design + LARGEST_MOVE, 1)
    wanted = design * np.sqrt(np.maximum(-gradient, 0) / volumes)
    low, high = 1e-9, 1e9
    while high > 1.0001 * low:
        middle = np.sqrt(low * high)
        result: Array = np.clip(wanted / middle, floor, ceiling)
        low, high = (middle, high) if volumes @ result > VOLUME * design.size else (low, middle)
    return result


def draw(density: Array) -> str:
    """An SVG picture of the whole beam, in five shades."""
    shades = np.rint(4 * np.vstack([density[::-1], density]).T[::-1]).astype(int)
    paths = [""] * 5
    for y, row in enumerate(shades):
        x = 0
        for shade, run in itertools.groupby(row):
            length = len(list(run))
            paths[shade] += f"M{x} {y}h{length}v1h-{length}z"
            x += length
    height, width = shades.shape
    lines = [f'<path fill="#0072b2" opacity="{k / 4}" d="{paths[k]}"/>' for k in range(1, 5)]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="720" viewBox="0 0 {width} {height}">'
    return "\n".join([head, *lines, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--height", type=int, default=60, help="elements from bottom to top")
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--picture", type=Path, help="an SVG file for the beam")
    options = parser.parse_args()
    shape = 3 * options.height, options.height

    problem, evaluate = build_problem(*shape), ad.value_and_grad(SOURCE, wrt=[0])
    design, volumes = np.full(shape, VOLUME).ravel(), problem[0].sum(0)
    for step in range(options.steps + 1):
        start = time.perf_counter()
        (compliance, density), (gradient,) = evaluate(design, *problem)
        took = 1000 * (time.perf_counter() - start)
        if step % 25 == 0 or step == options.steps:
            volume = density.mean()
            print(f"step {step}: {took:.0f} ms, volume {volume:.3f}, compliance {compliance:.2f}")
        design = improve(design, gradient, volumes)
    if options.picture:
        options.picture.write_text(draw(density.reshape(shape)))


if __name__ == "__main__":
    main()
