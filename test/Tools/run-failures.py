# RUN: %python %s
"""Whatever fails, autodiff-run says why, exits with 1 and leaves files as they were."""

import os
import resource
import subprocess
from pathlib import Path

from commands import refuses, run_tests, succeeds, write
from harness import CONFIGURATIONS, SANITIZED, expect_error

RUN = "autodiff-run"

# Returns its argument, and a tensor of that length.
FILL = """func.func @main(%n: index) -> (index, tensor<?xf64>) {
  %one = arith.constant 1.0 : f64
  %0 = tensor.splat %one[%n] : tensor<?xf64>
  return %n, %0 : index, tensor<?xf64>
}"""

RECURSION = """func.func @main(%x: f64, %n: i64) -> f64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %done = arith.cmpi eq, %n, %c0 : i64
  %r = scf.if %done -> f64 {
    scf.yield %x : f64
  } else {
    %m = arith.subi %n, %c1 : i64
    %0 = func.call @main(%x, %m) : (f64, i64) -> f64
    %1 = arith.addf %0, %x : f64
    scf.yield %1 : f64
  }
  return %r : f64
}"""


def limit(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


def test_errors_at_run_time():
    write(
        "a.mlir",
        """func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>, %i: tensor<i64>, %ok: i1) -> tensor<f32> {
          cf.assert %ok, "the user's own check"
          %0 = autodiff.add %x, %y : tensor<?xf32>
          %1 = autodiff.gather %0, %i : tensor<?xf32>, tensor<i64>
          return %1 : tensor<f32>
        }""",
    )
    for flags in CONFIGURATIONS.values():

        def command(y, index, ok, folder, flags=flags):
            inputs = [f"--input={value}" for value in ("[1,2,3]", y, index, ok)]
            return [RUN, "a.mlir", *inputs, f"--output-dir={folder}", *flags]

        succeeds(*command("[1]", 2, True, "earlier"))
        refuses("a.mlir:2:.*the user's own check", *command("[1]", 2, False, "earlier"))
        refuses("a.mlir:3:.*broadcast", *command("[1,2]", 2, True, "new/folder"))
        refuses("a.mlir:4:.*range", *command("[1]", 3, True, "earlier"), "--benchmark=2")


def test_memory():
    write("a.mlir", FILL)
    for flags in CONFIGURATIONS.values():
        for size in (2**50, 2**61, 2**63 - 1):
            refuses("memory|too large", RUN, "a.mlir", f"--input={size}", *flags)
        refuses("negative", RUN, "a.mlir", "--input=-1", *flags)
    if SANITIZED:
        return
    small = limit(resource.RLIMIT_AS, 2 << 30)
    succeeds(RUN, "a.mlir", "--input=1000000", preexec_fn=small)
    refuses("memory", RUN, "a.mlir", "--input=1000000000", preexec_fn=small)


def test_sizes_that_are_never_stored():
    source = """func.func @main(%x: f32, %n: tensor<2xi64>) -> tensor<f32> {
      %y = autodiff.broadcast_to %x, %n : f32, tensor<2xi64>
      %z = autodiff.concat %y, %y, %y, %y, axis = 0 : tensor<?x?xf32>
      %s = autodiff.reduce_sum %z : tensor<?x?xf32>
      return %s : tensor<f32>
    }"""
    for shape in [2**32, 2**32], [2**62, 1]:
        expect_error(source, [2, shape], "is too large", at="broadcast_to")

    pads = "".join(f"%x{i + 1} = autodiff.pad %x{i}, %v, low = [{2**61 - 1}], high = [{2**61 - 1}] : tensor<?xf32>, f32\n" for i in range(2))
    total = "%s = autodiff.reduce_sum %x2 : tensor<?xf32>\n return %s : tensor<f32> }"
    source = f"func.func @main(%x0: tensor<?xf32>, %v: f32) -> tensor<f32> {{\n{pads}{total}"
    expect_error(source, [[1] * 5, 1], "cannot pad an extent|is too large", at="autodiff.pad")

    # Each operand is within the limit, and 2^64 points would count as none.
    for extent in "?", 2**32:
        rows, columns = f"tensor<{extent}x1xf32>", f"tensor<1x{extent}xf32>"
        source = f"""func.func @main(%m: tensor<2xi64>, %n: tensor<2xi64>) -> tensor<f32> {{
          %a = autodiff.iota %m, axis = 0 : tensor<2xi64> -> {rows}
          %b = autodiff.iota %n, axis = 1 : tensor<2xi64> -> {columns}
          %zero = autodiff.zeros_like %a : {rows}
          %one = autodiff.ones_like %b : {columns}
          %c = autodiff.add %zero, %one : {rows}, {columns}
          %s = autodiff.reduce_sum %c : tensor<{extent}x{extent}xf32>
          return %s : tensor<f32>
        }}"""
        expect_error(source, [[2**32, 1], [1, 2**32]], r"4294967296, 4294967296\] is too large", at="reduce_sum")


def test_reserved_names():
    for name in "autodiffRtAllocate", "autodiff_main":
        call = f"%r = call @{name}() : () -> f32\n return %r : f32"
        write("a.mlir", f"func.func private @{name}() -> f32\nfunc.func @main() -> f32 {{ {call} }}")
        refuses(f"a.mlir:1:.*@{name} needs another name", RUN, "a.mlir")


def test_upstream_division():
    for kind in "i32", "tensor<2xi32>":
        write("a.mlir", f"func.func @f(%x: {kind}, %y: {kind}) -> {kind} {{\n %r = arith.divsi %x, %y : {kind}\n return %r : {kind} }}")
        flag = ("--input={}" if kind == "i32" else "--input=[1, {}]").format
        for flags in CONFIGURATIONS.values():
            assert "-3" in succeeds(RUN, "a.mlir", flag(7), flag(-2), *flags)
            for x, y in (1, 0), (-(2**31), -1):
                refuses("a.mlir:2:.*division is by zero, or overflows", RUN, "a.mlir", flag(x), flag(y), *flags)


def test_recursion():
    write("a.mlir", RECURSION)
    for flags in CONFIGURATIONS.values():
        output = succeeds(RUN, "a.mlir", "--input=2", "--input=100000", *flags)
        assert output == "result 0: f64 = 200002\n"
        refuses("recursion", RUN, "a.mlir", "--input=2", "--input=-1", *flags)


def test_deeply_nested_source():
    write("a.mlir", "module attributes {a.b = " + "[" * 5_000_000)
    for tool in (RUN, "autodiff-opt"):
        refuses("line 1: brackets nest deeper", tool, "a.mlir")
    for term in "- ", "i + ", "2 floordiv ":
        write("a.mlir", "#map = affine_map<(i) -> (" + term * 1_000_000)
        refuses("line 1: an expression has more operators", RUN, "a.mlir")


def test_output_that_cannot_be_written():
    command = [RUN, write("a.mlir", FILL), "--input=1000"]
    refuses("empty name", *command, "--output-dir=")
    refuses("'a.mlir' is not a directory", *command, "--output-dir=a.mlir/out")

    # The first result fits, and the second does not.
    succeeds(RUN, "a.mlir", "--input=3", "--output-dir=earlier")
    for folder in ("earlier", "new/folder"):
        full = limit(resource.RLIMIT_FSIZE, 4096)
        refuses(
            f"cannot write '{folder}/1.npy'", *command, f"--output-dir={folder}", preexec_fn=full
        )
    Path("earlier/1.npy").unlink()
    Path("earlier/1.npy").mkdir()
    refuses("cannot write 'earlier/1.npy'", *command, "--output-dir=earlier")


def test_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    write("a.mlir", FILL)
    for command in ([RUN, "a.mlir", "--input=3"], ["autodiff-opt", "a.mlir"]):
        process = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
        assert process.returncode == 1 and process.stderr.startswith("error: cannot write"), process


run_tests(globals())
