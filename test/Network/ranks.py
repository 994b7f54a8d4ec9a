# REQUIRES: mpi
# RUN: %python %s %mpirun
"""Several real processes get what one gets on their joined batch, and fail together."""

import re
import sys

import numpy as np
from commands import refuses, run_tests, start, succeeds, write
from harness import assert_close

rng = np.random.default_rng(0)

# Each process has a share of the loss. The model's gradient sums those of its copies.
MODEL = """!x = tensor<?x3xf64>
!w = tensor<3xf64>
!n = tensor<f64>
func.func private @loss(%x: !x, %w: !w) -> !n attributes {ATTRIBUTE} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %y = scf.for %i = %c0 to %c2 step %c1 iter_args(%h = %x) -> !x {
    %0:3 = autodiff.sync_batch_norm %h, %w, %w, %w, %w : !x, !w, !w, !w, !w
    %1 = autodiff.sin %0#0 : !x
    scf.yield %1 : !x
  }
  %sum = autodiff.reduce_sum %y : !x
  return %sum : !n
}
func.func private @steepness(%x: !x, %w: !w) -> (!n, !n, !x, !w) {
  %loss, %dx, %dw = autodiff.grad @loss(%x, %w), wrt = [0, 1] : (!x, !w) -> (!n, !x, !w)
  %0 = autodiff.square %dx : !x
  %1 = autodiff.reduce_sum %0 : !x
  %total = autodiff.all_reduce %loss : !n
  %dw_total = autodiff.all_reduce %dw : !w
  return %1, %total, %dx, %dw_total : !n, !n, !x, !w
}
func.func @main(%x: !x, %w: !w) -> (tensor<i32>, !n, !w, !w, !x, !x) {
  %r:6 = autodiff.grad @steepness(%x, %w), wrt = [0, 1] : (!x, !w) -> (!n, !n, !x, !w, !x, !w)
  %one = arith.constant dense<1> : tensor<i32>
  %size = autodiff.all_reduce %one : tensor<i32>
  %second = autodiff.all_reduce %r#5 : !w
  return %size, %r#1, %r#3, %second, %r#2, %r#4 : tensor<i32>, !n, !w, !w, !x, !x
}"""
SUM = """func.func @f(%x: tensor<?xf16>, %i: tensor<i64>) -> tensor<?xf16> {
  %0 = autodiff.gather %x, %i : tensor<?xf16>, tensor<i64>
  %1 = autodiff.add %x, %0 : tensor<?xf16>, tensor<f16>
  %2 = autodiff.all_reduce %1 GROUPS : tensor<?xf16>
  return %2 : tensor<?xf16>
}"""


def launch(source, inputs, *flags):
    """`inputs` has each rank's arguments."""
    for rank, own in enumerate(inputs):
        for i, value in enumerate(own):
            if value is not None:
                np.save(f"in{i}.{rank}.npy", value)
    files = [f"--input=in{i}.{{rank}}.npy" for i in range(len(inputs[0]))]
    command = ["autodiff-run", write("a.mlir", source), *files, "--output-dir=out{rank}", "--threads=1", *flags]
    return start(*sys.argv[1:], "-n", str(len(inputs)), *command, timeout=60)


def test_joined_batch():
    x, w = rng.normal(size=(7, 3)), rng.uniform(0.5, 1, 3)
    np.save("x.npy", x)
    np.save("w.npy", w)
    succeeds("autodiff-run", write("a.mlir", MODEL.replace("ATTRIBUTE", "")), "--input=x.npy", "--input=w.npy", "--output-dir=alone")
    alone = [np.load(f"alone/{i}.npy") for i in range(6)]
    assert alone[0] == 1
    for cuts, attribute, flag in ([2], "", "--target=cuda-emulated"), ([5, 5], "", "--target=cpu"), ([3], "autodiff.recompute", "-O0"):
        parts = np.split(x, cuts)
        process = launch(MODEL.replace("ATTRIBUTE", attribute), [[part, w] for part in parts], flag)
        assert process.returncode == 0, process.stderr
        results = [[np.load(f"out{rank}/{i}.npy") for rank in range(len(parts))] for i in range(6)]
        assert results[0] == [len(parts)] * len(parts)
        for i in 1, 2, 3:
            assert_close(results[i], [alone[i]] * len(parts), rtol=1e-9)
        for i in 4, 5:
            assert_close(np.concatenate(results[i]), alone[i], rtol=1e-9)


def test_groups():
    source = SUM.replace("GROUPS", ", groups = dense<[[0, 2], [3, 1]]> : tensor<2x2xi64>")
    assert launch(source, [[np.full(1 + rank % 2, 2.0**rank), 0] for rank in range(4)]).returncode == 0
    assert [np.load(f"out{rank}/0.npy").tolist() for rank in range(4)] == [[10], [20, 20], [10], [20, 20]]
    refuses("a.mlir:4:.*the groups have 4 ranks, but the job has 1", "autodiff-run", "a.mlir", "--input=[1]", "--input=0")


def test_one_rank_fails():
    good = [np.ones(2), 0]
    for bad, pattern in ([np.ones(2), 7], "a.mlir:2:.*index 7"), ([np.ones(3), 0], "a.mlir:4:.*another shape"), ([np.ones(2), 0.5], "in1.1.npy"):
        process = launch(SUM.replace("GROUPS", ""), [good, bad])
        assert process.returncode != 0 and re.search(pattern, process.stderr), process


run_tests(dict(globals()))
