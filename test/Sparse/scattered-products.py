# RUN: %python %s
"""The adjoint of a large matrix times a vector. Few threads share its entries and many its result, with the same bits."""

import numpy as np
from harness import assert_all_close, expect, invoke
from scipy import sparse

SOURCE = """!matrix = tensor<{rows}x{columns}x{type}, #sparse_tensor.encoding<{{map = (i, j) -> ({levels})}}>>
!long = tensor<6001x{type}>
!short = tensor<4100x{type}>
func.func @f(%a: !matrix, %x: !long, %n: index) -> !short {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zeros = arith.constant dense<0.0> : !short
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zeros) -> !short {{
    %1 = autodiff.sparse_matmul %a, %x{flag} : !matrix, !long
    %2 = autodiff.add %sum, %1 : !short
    scf.yield %2 : !short
  }}
  return %0 : !short
}}"""
FORMATS = {
    "csr": "i : dense, j : compressed",
    "csc": "j : dense, i : compressed",
    "coo": "i : compressed(nonunique), j : singleton",
}
rng = np.random.default_rng(0)
for name, bits, count in ("csr", 64, 90001), ("csc", 32, 90001), ("coo", 64, 90001), ("csr", 32, 0):
    # The first columns are empty, and the last is crowded.
    places = rng.integers(6001, size=count), np.minimum(rng.integers(50, 4200, size=count), 4099)
    a = sparse.csr_array((rng.normal(size=count), places), shape=(6001, 4100), dtype=f"float{bits}")
    x = rng.normal(size=6001).astype(a.dtype)
    given, flag = (a.T, "") if name == "csc" else (a.asformat(name), ", adjoint_a")
    rows, columns = given.shape
    source = SOURCE.format(rows=rows, columns=columns, type=f"f{bits}", levels=FORMATS[name], flag=flag)
    flags = ["--mlir-print-ir-after=ad-schedule"]
    runs = [invoke(source, [given, x, np.int64(2)], [*flags, f"--threads={threads}"]) for threads in (1, 2, 70)]
    for process, results in runs:
        assert process.returncode == 0 and "autodiffRtScatterProduct" in process.stderr, process.stderr[-2000:]
        assert_all_close(results, [(2 * a.T.astype(float) @ x).astype(a.dtype)])
        assert np.array_equal(results[0], runs[0][1][0])

# The pattern is first used with dynamic extents, which leaves its coordinates wide.
CAST = """#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @f(%a: tensor<?x?xf64, #CSR>, %x: tensor<4100xf64>) -> tensor<4100xf64> {
  %0 = autodiff.sparse_matmul %a, %x : tensor<?x?xf64, #CSR>, tensor<4100xf64> -> tensor<?xf64>
  %known = tensor.cast %a : tensor<?x?xf64, #CSR> to tensor<6001x4100xf64, #CSR>
  %1 = autodiff.sparse_matmul %known, %0, adjoint_a : tensor<6001x4100xf64, #CSR>, tensor<?xf64>
  return %1 : tensor<4100xf64>
}"""
a, x = sparse.random_array((6001, 4100), density=1e-4, format="csr", rng=rng), rng.normal(size=4100)
expect(CAST, [a, x], [a.T @ (a @ x)])
