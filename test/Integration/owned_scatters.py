# RUN: %python %s
"""Tasks share the gradient of a large table by its rows, with the same bits at any thread count."""

import numpy as np
from harness import assert_all_close, assert_refused, invoke

SOURCE = """func.func @f(%table: tensor<ROWSx40xf64>, %places: tensor<3xCOUNTxi64>) -> tensor<f64> {
  %0 = autodiff.gather %table, %places : tensor<ROWSx40xf64>, tensor<3xCOUNTxi64>
  %1 = autodiff.sin %0 : tensor<3xCOUNTx40xf64>
  %2 = autodiff.reduce_sum %1 : tensor<3xCOUNTx40xf64>
  return %2 : tensor<f64>
}"""
rng = np.random.default_rng(0)
for rows, count, spelled in (7001, 5003, ("7001", "5003")), (7001, 5003, "??"), (9, 5003, "??"), (7001, 0, "??"):
    source = SOURCE.replace("ROWS", spelled[0]).replace("COUNT", spelled[1])
    table, places = rng.normal(size=(rows, 40)), rng.integers(-rows, rows, size=(3, count))
    places[0, ::2] = rows - 1
    counts = np.bincount(places.ravel() % rows, minlength=rows)[:, None]
    flags = ["--grad", "--wrt=0", "--mlir-print-ir-after=ad-schedule"]
    runs = [invoke(source, [table, places], [*flags, f"--threads={threads}"]) for threads in (1, 2, 70)]
    for process, results in runs:
        assert process.returncode == 0 and "autodiffRtGroupKeys" in process.stderr, process.stderr[-2000:]
        assert_all_close(results, [(counts * np.sin(table)).sum(), counts * np.cos(table)])
        assert np.array_equal(results[1], runs[0][1][1])

# An index is checked before it chooses a group.
SCATTER = """func.func @f(%table: tensor<7001x40xf64>, %places: tensor<?xi64>, %rows: tensor<?x40xf64>) -> tensor<7001x40xf64> {
  %0 = autodiff.index_add %table, %places, %rows : tensor<7001x40xf64>, tensor<?xi64>, tensor<?x40xf64>
  return %0 : tensor<7001x40xf64>
}"""
places = rng.integers(7001, size=30000)
places[20000] = 1 << 40
assert_refused(invoke(SCATTER, [table, places, np.ones((30000, 40))])[0], f"index {1 << 40} is out of range")
