# RUN: %python %s %source/docs/examples %libraries
# REQUIRES: aarch64
"""Libraries that are cross-compiled for AArch64, run under qemu-user."""

import re
import sys

import mlir_autodiff
import numpy as np
from aarch64 import build_caller, call
from commands import run_tests, succeeds, write
from harness import assert_all_close

EXAMPLES, LIBRARIES = sys.argv[1:]
sys.path.append(EXAMPLES)


def test_digits():
    import digits

    arguments, answers = digits.prepare(epochs=4)
    losses, seen = call(build_caller("./caller"), digits.SOURCE, arguments)
    assert np.mean(seen == answers) > 0.9
    np.testing.assert_allclose(losses, mlir_autodiff.compile(digits.SOURCE)(*arguments)[0], rtol=1e-3)


def test_neon():
    source = write("f.mlir", """
    func.func @f(%x: tensor<?xf32>) -> tensor<f32> {
      %0 = autodiff.atan %x : tensor<?xf32>
      %1 = autodiff.reduce_sum %0 : tensor<?xf32>
      return %1 : tensor<f32>
    }""")
    x = np.linspace(-3, 5, 1003)
    assert_all_close(call(build_caller("./caller"), source, [x], ["--grad"]), [np.arctan(x).sum(), 1 / (1 + x * x)])
    succeeds("autodiff-compile", source, "--triple=aarch64-linux-gnu", "--cpu=neoverse-n1", "--emit=object", "-o", "f.o")
    assert re.search(r"fmla\s+v\d+\.4s", succeeds("llvm-objdump", "-d", "f.o"))
    assert not re.search("atan", succeeds("llvm-nm", "--undefined-only", "f.o"))

    # The GEMM's largest tiles keep their 24 sums in registers.
    runtime = succeeds("llvm-objdump", "-d", f"{LIBRARIES}/aarch64-linux-gnu/libAutodiffRuntime.a")
    tiles = [body for body in runtime.split("\n\n") if "multiplyTile" in body.partition("\n")[0]]
    for lanes in "4s", "2d":
        assert max(len(set(re.findall(rf"fmla\s+(v\d+)\.{lanes}", body))) for body in tiles) >= 24


run_tests(globals())
