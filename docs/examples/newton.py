# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Solves a nonlinear PDE by Newton's method, with a sparse Jacobian that the compiler finds."""

import argparse
import time
from pathlib import Path

import mlir_autodiff as ad
import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse
from scipy.sparse.linalg import LinearOperator, cg

SOURCE = Path(__file__).with_suffix(".mlir")
RATE = 6.0
Array = NDArray[np.float64]

# What the compiler does with a pattern. It is spelled out here only for the picture.
COLOUR = """!list = tensor<?xi64>
func.func @main(%none: !list, %rows: !list, %columns: !list, %n: index) -> tensor<?xi32> {
  %sets = autodiff.unite %none, %columns, %rows : !list
  %ticket = autodiff.colour_pattern %none, %sets, %n, site = 0, method = "both"
      : !list, !list, index
  %colouring:6 = autodiff.read_colouring %ticket : tensor<i64>
  return %colouring#3 : tensor<?xi32>
}"""
PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"]


def invert_laplacian(n: int) -> LinearOperator:
    """The preconditioner: sines are the eigenvectors of the linear part."""
    line = 2 - 2 * np.cos(np.pi * np.arange(1, n + 1) / (n + 1))

    def solve(r: Array) -> Array:
        modes = fft.dstn(r.reshape(n, n), type=1) / (line[:, None] + line)
        return np.ravel(fft.idstn(modes, type=1))

    return LinearOperator((n * n, n * n), solve, dtype=float)


def draw(matrix: sparse.csr_array, n: int) -> str:
    """An SVG picture of the colours on a grid of n x n, and of the pattern beside it."""
    rows, columns = matrix.tocoo().coords
    colours = ad.compile(COLOUR)(np.zeros(n * n, int), rows, columns + 1, n * n)

    def square(x: int, y: int, side: int, column: int) -> str:
        fill = PALETTE[colours[column]]
        return f'<rect x="{x}" y="{y}" width="{side - 1}" height="{side - 1}" fill="{fill}"/>'

    size = 5 * n * n
    grid = [square(k % n * 5 * n, k // n * 5 * n, 5 * n, k) for k in range(n * n)]
    entries = [square(size + 40 + 5 * j, 5 * i, 5, j) for i, j in zip(rows, columns, strict=True)]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * size + 40}" height="{size}">'
    return "\n".join([head, *grid, *entries, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1023, help="points along a side of the grid")
    parser.add_argument("--picture", type=Path, help="an SVG file for the pattern of a small grid")
    options = parser.parse_args()
    n = options.size

    residual, jacobian = ad.compile(SOURCE), ad.jacobian(SOURCE, sparse=True)
    u, parameters, preconditioner = np.zeros((n, n)), (1 / (n + 1), RATE), invert_laplacian(n)
    r = residual(u, *parameters)
    first = np.linalg.norm(r)
    while (size := np.linalg.norm(r) / first) > 1e-9:
        start = time.perf_counter()
        matrix = jacobian(u, *parameters)
        took = time.perf_counter() - start
        print(f"residual {size:.1e}, {matrix.nnz} entries in {1000 * took:.0f} ms")
        u -= cg(matrix, r.ravel(), rtol=1e-8, M=preconditioner)[0].reshape(n, n)
        r = residual(u, *parameters)
    print(f"{u.size} unknowns, of which the largest is {u.max():.5f}")
    if options.picture:
        options.picture.write_text(draw(jacobian(np.zeros((8, 8)), *parameters), 8))


if __name__ == "__main__":
    main()
