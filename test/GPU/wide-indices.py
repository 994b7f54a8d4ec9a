# RUN: %python %s
"""A kernel with dynamic extents computes in 32 bits only while its indices fit."""

import os

import numpy as np
from harness import GPU_TARGET, assert_all_close, invoke

SOURCE = """func.func @f(%x: tensor<?x?xi64>, %scale: index, %shift: index) -> tensor<?x?xi64> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%x : tensor<?x?xi64>) {
  ^bb0(%old: i64):
    %c7 = arith.constant 7 : index
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %0 = arith.muli %i, %scale : index
    %1 = arith.subi %0, %shift : index
    %2 = arith.muli %1, %j : index
    %3 = arith.divsi %2, %c7 : index
    %4 = arith.remsi %1, %c7 : index
    %5 = arith.xori %3, %4 : index
    %6 = arith.maxsi %5, %1 : index
    %7 = arith.index_cast %6 : index to i64
    %8 = arith.addi %7, %old : i64
    linalg.yield %8 : i64
  } -> tensor<?x?xi64>
  return %r : tensor<?x?xi64>
}"""
os.environ["AUTODIFF_EMULATOR_TRACE"] = "1"
x = np.arange(37 * 50).reshape(37, 50)
i, j = np.indices(x.shape)
# Only the last rows of the third case pass 2^31.
for scale, shift, fits in (3, 40, True), (-900, -5, True), (1_250_000, 0, False), (1, 1 << 40, False), (1, -1 << 31, False):
    first = i * scale - shift
    quotient = (first * j - np.fmod(first * j, 7)) // 7
    process, results = invoke(SOURCE, [x, np.int64(scale), np.int64(shift)], [f"--target={GPU_TARGET}"])
    assert process.returncode == 0, process.stderr
    assert_all_close(results, [x + np.maximum(quotient ^ np.fmod(first, 7), first)])
    if GPU_TARGET == "cuda-emulated":
        assert "kernel_" in process.stderr and ("_wide" not in process.stderr) == fits, process.stderr
