# RUN: %python %s %cc %source
"""What a call does on the device, and what it says when the device is missing or full."""

import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from commands import refuses, run_tests, start, succeeds, write
from harness import expect_error

EMULATED = "--target=cuda-emulated"
SQUARE = """func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = autodiff.square %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}"""
LOOP = """func.func @f(%x: tensor<?xf64>, %steps: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %r:2 = scf.for %i = %c0 to %steps step %c1 iter_args(%y = %x, %cost = %zero) -> (tensor<?xf64>, f64) {
    %weights = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf64>
    %0 = autodiff.mul %y, %weights : tensor<?xf64>, tensor<3xf64> -> tensor<?xf64>
    %1 = autodiff.sin %0 : tensor<?xf64>
    %2 = tensor.extract %1[%c1] : tensor<?xf64>
    %3 = tensor.insert %2 into %1[%c0] : tensor<?xf64>
    %4 = arith.addf %cost, %2 : f64
    scf.yield %3, %4 : tensor<?xf64>, f64
  }
  return %r#1 : f64
}"""


def trace(source, *flags):
    """The kind of each thing that the device did."""
    process = start("autodiff-run", write("a.mlir", source), EMULATED, *flags, env=os.environ | {"AUTODIFF_EMULATOR_TRACE": "1"})
    assert process.returncode == 0, process.stderr
    return [line.split()[1] for line in process.stderr.splitlines() if line.startswith("emulator: ")]


def test_loops_do_not_copy():
    short, long = (trace(LOOP, "--grad", "--input=[1,2,3]", f"--input={n}") for n in (2, 30))
    assert long.count("launch") > short.count("launch") + 28
    assert all(long.count(copy) == short.count(copy) for copy in ("read", "write")), long


def test_later_calls_do_not_allocate():
    once, often = (trace(SQUARE, "--input=[1,2]", *flags) for flags in ([], ["--benchmark=5"]))
    assert often.count("allocate") == once.count("allocate") and often.count("launch") == 9


def test_later_calls_replay_a_graph():
    flags = "--grad", "--input=[1,2,3]", "--input=5", "--benchmark=5"
    replayed = trace(LOOP, *flags)
    with mock.patch.dict(os.environ, AUTODIFF_CUDA_DISABLE="graphs"):
        plain = trace(LOOP, *flags)
    # Of nine calls, the first has a constant to copy, and the second is not yet known to repeat.
    assert replayed.count("graph") >= 7 and "graph" not in plain
    assert replayed.count("launch") == plain.count("launch")
    # The constant is copied once, and the two arguments each time.
    assert replayed.count("write") == 1 + 2 * 9


def test_empty_tensors_launch_nothing():
    assert "launch" not in trace(SQUARE, "--input=[]")


def test_broadcast_is_fused():
    program = Path(sys.argv[2], "tools/benchmark/programs/broadcast.mlir").read_text().replace("2048", "96")
    for i, shape in enumerate([(96, 96), (1, 96), (96, 1), ()]):
        np.save(f"{i}.npy", np.ones(shape))
    assert 1 <= trace(program, "--grad", *(f"--input={i}.npy" for i in range(4))).count("launch") <= 4


def test_the_first_bad_index_is_reported():
    source = """func.func @f(%x: tensor<?xi64>, %i: tensor<?xi64>) -> tensor<?xi64> {
      %0 = autodiff.gather %x, %i : tensor<?xi64>
      %1 = autodiff.cumsum %0, axis = 0 : tensor<?xi64>
      %2 = autodiff.gather %i, %1 : tensor<?xi64>
      return %2 : tensor<?xi64>
    }"""
    indices = np.zeros(5000, int)
    indices[[700, 701, 4000]] = 77, 88, 99
    expect_error(source, [np.zeros(3, int), indices], "77", at="%0 =")


def test_no_memory():
    np.save("x.npy", np.ones(1000))
    command = ["autodiff-run", write("a.mlir", SQUARE), EMULATED, "--input=x.npy"]
    refuses("a.mlir:2:.*cannot allocate 4000 bytes on the GPU", *command, env=os.environ | {"AUTODIFF_EMULATOR_BYTES": "6000"})


def test_no_driver_or_device():
    def run(pattern, driver):
        environment = os.environ | {"AUTODIFF_CUDA_DRIVER": driver}
        refuses(pattern, "autodiff-run", "a.mlir", "--target=cuda", "--input=[1]", env=environment)

    write("a.mlir", SQUARE)
    run("there is no CUDA driver .*absent.so", "absent.so")
    for status, pattern in (100, "finds no GPU"), (34, "only the toolkit's stub"), (0, "lacks cuGetErrorString"):
        succeeds(sys.argv[1], "-shared", write("mock.c", f"int cuInit(unsigned flags) {{ return {status}; }}"), "-o", "mock.so")
        run(pattern, "./mock.so")


def test_host_work_has_a_remark():
    source = """!coo = tensor<4xf32, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>
    func.func @f(%i: tensor<2x1xi64>, %v: tensor<2xf32>, %shape: tensor<1xi64>) -> !coo {
      %0 = autodiff.make_coo %i, %v, %shape : tensor<2x1xi64>, tensor<2xf32>, tensor<1xi64> -> !coo
      return %0 : !coo
    }"""
    command = ["autodiff-run", write("a.mlir", source), EMULATED, "--input=[[3],[1]]", "--input=[1,2]"]
    assert "a.mlir:3:12: remark: this runs on the host" in start(*command, "--input=[4]").stderr
    refuses("shape|extent", *command, "--input=[5]")


def test_refusals():
    refuses("sm_50' is none of", "autodiff-run", write("a.mlir", SQUARE), EMULATED, "--input=[1]", "--chip=sm_50")
    external = """func.func private @g(tensor<2xf32>)
    func.func @f(%x: tensor<2xf32>) { call @g(%x) : (tensor<2xf32>) -> ()\n return }"""
    refuses("a.mlir:2:.*external function", "autodiff-run", write("a.mlir", external), EMULATED, "--input=[1,2]")


run_tests(dict(globals()))
