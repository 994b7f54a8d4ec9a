# RUN: env AUTODIFF_TEST_BACKEND=upstream %python %s
"""The sparse solvers and products as plain IR, in LLVM's own tools."""

import stock
from batch import Batch
from commands import start
from harness import GPU_ALONE
from sparse_systems import check_derivatives

if not GPU_ALONE:
    with Batch(runner=lambda *given: stock.run(*given, options="sparse-arrays")) as batch:
        check_derivatives(batch, "f8", "csr")
# Our own pipeline of upstream's passes calls the runtime's solvers.
with Batch() as batch:
    check_derivatives(batch, "c16", "csr")

SOURCE = """!csr = tensor<4x4xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
func.func @f(%a: !csr) -> tensor<f64> {
  %r = autodiff.sparse_logdet %a : !csr
  return %r : tensor<f64>
}"""
plain, calling = (start("autodiff-opt", f"--convert-autodiff-to-linalg={option}", input=SOURCE) for option in ("", "runtime-calls"))
assert "autodiffRt" not in plain.stdout and "3:8: remark: this factors a dense copy" in plain.stderr
assert "autodiffRtSparseLogdet" in calling.stdout and not calling.stderr
