# RUN: %python %s
# UNSUPPORTED: asan
"""Calls, failing ones among them, leave no memory behind, and a context outlives a lack of it."""

import resource
from pathlib import Path

import mlir_autodiff as ad
import numpy as np
from commands import raises

SOURCE = """func.func @f(%x: tensor<?xf64>, %at: tensor<i64>, %n: tensor<2xi64>) -> tensor<f64> {
  %wide = autodiff.broadcast_to %x, %n : tensor<?xf64>, tensor<2xi64>
  %sums = autodiff.cumsum %wide, axis = 0 : tensor<?x?xf64>
  %row = autodiff.gather %sums, %at : tensor<?x?xf64>, tensor<i64>
  %squares = autodiff.square %row : tensor<?xf64>
  %loss = autodiff.reduce_sum %squares : tensor<?xf64>
  return %loss : tensor<f64>
}"""


def mapped_bytes():
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()


def call(function, count):
    for i in range(count):
        x = np.ones(1 + i % 40)
        if i % 4 == 1:
            raises(ad.CallError, "out of range", function, x, 3, [3, len(x)])
        elif i % 100 == 2:
            raises(MemoryError, "out of memory", function, x, 1, [2**48, len(x)])
        else:
            assert function(x, 1, [3, len(x)])[0] == 4 * len(x)


for target, count in ("cpu", 100_000), ("cuda-emulated", 1000):
    function = ad.value_and_grad(SOURCE, target=target, threads=1)
    call(function, 1000)
    before = mapped_bytes()
    call(function, count)
    # The smallest block takes 128 bytes.
    assert mapped_bytes() - before < 1 << 20, mapped_bytes() - before

    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (before + (200 << 20), limits[1]))
    raises(MemoryError, r":\d+: error: .*memory", function, np.ones(10_000), 1, [10_000, 10_000])
    call(function, 10)
    resource.setrlimit(resource.RLIMIT_AS, limits)

# LLVM would end the host, so compiling stops while there is room to say so.
outcomes = set()
for megabytes in 10, 40, 55, 400:
    resource.setrlimit(resource.RLIMIT_AS, (mapped_bytes() + (megabytes << 20), limits[1]))
    try:
        call(ad.value_and_grad(SOURCE, threads=1), 1)
        outcomes.add("compiled")
    except ad.CompileError as error:
        assert "out of memory: compiling may need" in str(error), error
        outcomes.add("refused")
    resource.setrlimit(resource.RLIMIT_AS, limits)
assert outcomes == {"compiled", "refused"}
