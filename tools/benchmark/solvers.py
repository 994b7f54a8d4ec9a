# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times the dense decompositions beside NumPy, and the sparse solvers beside SciPy's SuperLU."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import mlir_autodiff as ad
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

TYPES = """!v = tensor<?xf64>
!m = tensor<?x?xf64>
!b = tensor<?x?x?xf64>
!csr = tensor<?x?xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
"""
DENSE: dict[str, tuple[list[str], Callable[..., object]]] = {
    "eigh": (["!m", "!b"], np.linalg.eigh),
    "svd": (["!b", "!m", "!b"], partial(np.linalg.svd, full_matrices=False)),
    "qr": (["!b", "!b"], np.linalg.qr),
}
SHAPES = [(5000, 3, 3), (200, 16, 16), (50, 24, 24), (1, 600, 600)]


def write(op: str, arguments: list[str], results: list[str], flags: str = "") -> str:
    names = [f"%x{i}" for i in range(len(arguments))]
    declared, types = ", ".join(map("{}: {}".format, names, arguments)), ", ".join(results)
    return f"""{TYPES}func.func @main({declared}) -> ({types}) {{
      %r:{len(results)} = autodiff.{op} {", ".join(names)}{flags} : {", ".join(arguments)}
      return {", ".join(f"%r#{i}" for i in range(len(results)))} : {types}
    }}"""


def measure(step: Callable[[], object], count: int) -> list[float]:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        step()
        times.append(1000 * (time.perf_counter() - start))
    return times


def compare_dense() -> None:
    print("| Op |", " | ".join(f"{count} of {n} x {n}" for count, n, _ in SHAPES), "|")
    print("|---|" + "--:|" * len(SHAPES))
    for name, (results, peer) in DENSE.items():
        cells, ours = [], ad.compile(write(name, ["!b"], results))
        for shape in SHAPES:
            a = np.random.default_rng(0).normal(size=shape)
            own, other = (
                statistics.median(measure(partial(f, a + a.mT), 15)) for f in (ours, peer)
            )
            cells.append(f"{own:.3g} ({other / own:.1f}x)")
            # NumPy's threads go on spinning for a while.
            time.sleep(0.3)
        print(f"| `{name}` |", " | ".join(cells), "|")


def compare_sparse(sides: list[int]) -> None:
    a = sparse.csr_array((1, 1))
    for n in sides:
        line = sparse.diags_array([-1, 2.01, -1], offsets=[-1, 0, 1], shape=(n, n))
        a = sparse.csr_array(sparse.kronsum(a, line))
    b, grid = np.ones(a.shape[0]), " x ".join(map(str, sides))

    def report(label: str, run: Callable[[], object]) -> None:
        def change_and_run() -> None:
            a.data *= 1.001
            run()

        first, *later = measure(change_and_run, 8)
        cells = first, statistics.median(later), statistics.median(measure(run, 3))
        print(f"| {grid} | {label} |", " | ".join(f"{cell:.0f}" for cell in cells), "|", flush=True)

    for label, flags in ("`sparse_solve`, definite", ", definite"), ("`sparse_solve`", ""):
        report(
            label, partial(ad.compile(write("sparse_solve", ["!csr", "!v"], ["!v"], flags)), a, b)
        )
    logdet = ad.value_and_grad(write("sparse_logdet", ["!csr"], ["tensor<f64>"]))
    report("`sparse_logdet` and its gradient", partial(logdet, a))
    factor = partial(splu, a.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    print(f"| {grid} | SuperLU | {min(measure(lambda: factor().solve(b), 2)):.0f} | | |")


if __name__ == "__main__":
    compare_dense()
    print("\n| Grid | Op | New pattern | New values | Same matrix |\n|---|---|--:|--:|--:|")
    compare_sparse([500, 500])
    compare_sparse([40, 40, 40])
