# RUN: %python %s %cc %libraries %source/docs/examples/c
# UNSUPPORTED: asan
"""autodiff-compile: what it makes serves a C program, and what it refuses leaves no file."""

import os
import re
import sys
from pathlib import Path

from commands import refuses, run_tests, start, succeeds, write

CC, LIBRARIES, EXAMPLE = sys.argv[1:]
SPARSE = f"{EXAMPLE}/loss.mlir"
COMPILE = "autodiff-compile"
LOSS = """func.func @loss(%x: tensor<?xf64>, %places: tensor<?xi64>) -> tensor<f64> {
  %0 = autodiff.gather %x, %places : tensor<?xf64>, tensor<?xi64>
  %1 = autodiff.square %0 : tensor<?xf64>
  %2 = autodiff.reduce_sum %1 : tensor<?xf64>
  return %2 : tensor<f64>
}"""


def call(*linked, **options):
    succeeds(CC, "-std=c99", "-Wall", "-Wextra", "-Werror", "-I.", f"{EXAMPLE}/ahead.c", *linked, "-pthread", "-o", "caller")
    assert re.fullmatch(r"(19: 421 \[90, 56\] after .*loss.mlir:4:\d+: error: .*\b9\b.*\n){3}", text := succeeds("./caller", **options)), text
    assert not re.search(r"LLVM|MLIR|c\+\+", succeeds("ldd", "caller"))


def test_shared():
    succeeds(COMPILE, SPARSE, "--grad", "--wrt=1", "-o", "loss.so")
    call("./loss.so")
    assert Path("loss.so").stat().st_size < 1e6
    assert "autodiffRt" not in succeeds("llvm-nm", "-D", "loss.so")


def test_object():
    succeeds(COMPILE, SPARSE, "--grad", "--wrt=1", "--emit=object", "-o", "loss.o")
    call("loss.o", f"{LIBRARIES}/libAutodiffRuntime.a", "-lm", "-ldl")


def test_emulated_gpu():
    assert start(COMPILE, SPARSE, "--grad", "--wrt=1", "--target=cuda-emulated", "-o", "loss.so").returncode == 0
    call("./loss.so", env=os.environ | {"AUTODIFF_CUDA_DRIVER": f"{LIBRARIES}/libAutodiffEmulator.so"})


def test_several_entries():
    sparse = """func.func private @total(%a: tensor<?x3xf32, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>) -> tensor<f32> {
      %0 = autodiff.sparse_reduce_sum %a : tensor<?x3xf32, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
      return %0 : tensor<f32>
    }"""
    succeeds(COMPILE, write("a.mlir", LOSS + sparse), "--entry=loss,total", "--grad", "-o", "two.so")
    assert {"autodiff_loss_grad", "autodiff_total_grad"} <= set(succeeds("llvm-nm", "-D", "two.so").split())
    assert "/// results[3]: tensor<?xf32>, values of a sparse tensor<?x3xf32>" in Path("two.h").read_text()


def test_text():
    assert "define i32 @autodiff_loss(" in succeeds(COMPILE, write("a.mlir", LOSS), "--emit=llvm", "-o", "-")
    assert ".target sm_90" in succeeds(COMPILE, "a.mlir", "--emit=ptx", "--chip=sm_90", "-o", "-")


def test_toolkit_without_libdevice():
    source = write("a.mlir", "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> { %y = math.exp %x : tensor<?xf32> return %y : tensor<?xf32> }")
    for folder in ".", "absent":
        environment = os.environ | {"CUDA_HOME": folder}
        succeeds(COMPILE, source, "--emit=ptx", "-o", "a.ptx", env=environment)
        assert "[1]" in succeeds("autodiff-run", source, "--input=[0]", "--target=cuda-emulated", env=environment)


def test_other_machines():
    source, arm = write("a.mlir", LOSS), "--triple=aarch64-linux-gnu"
    succeeds(COMPILE, source, arm, "--grad", "--emit=object", "-o", "a.o")
    assert "elf64-littleaarch64" in succeeds("llvm-objdump", "-h", "a.o")
    assert "generic of aarch64-linux-gnu" in Path("a.h").read_text().splitlines()[0]
    for triple in "arm64-apple-darwin", "riscv64-linux-gnu", "aarch64-linux-musl", "banana":
        refuses(f"cannot compile for '{triple}'", COMPILE, source, f"--triple={triple}", "-o", "b.so")
    refuses("'znver3' is not the name of a 64-bit aarch64", COMPILE, source, arm, "--cpu=znver3", "-o", "b.so")
    wide = write("b.mlir", """func.func @f(%x: f64) -> f64 {
      %0 = arith.extf %x : f64 to f80
      %1 = arith.mulf %0, %0 : f80
      %2 = arith.truncf %1 : f80 to f64
      return %2 : f64
    }""")
    refuses("b.mlir:3.*'f80', which only x86 has", COMPILE, wide, arm, "-o", "b.so")


def test_refusals():
    write("a.mlir", LOSS)
    write("old.so", "what was there")
    refuses("no output file", COMPILE, "a.mlir")
    refuses("no function @other", COMPILE, "a.mlir", "--entry=other", "-o", "old.so")
    refuses("cannot write 'absent/a.so'", COMPILE, "a.mlir", "-o", "absent/a.so")
    refuses("would replace the source", COMPILE, "a.mlir", "-o", "./a.mlir")
    refuses("no name for the header", COMPILE, "a.mlir", "-o", "a.h")
    refuses("need --target=cuda", COMPILE, "a.mlir", "--emit=ptx", "--target=cpu", "-o", "a.ptx")
    refuses("linking with .*false failed", COMPILE, "a.mlir", "-o", "old.so", env=os.environ | {"CC": "false"})
    refuses("C cannot name", COMPILE, write("b.mlir", LOSS.replace("@loss", "@a.b")), "-o", "old.so")


run_tests(dict(globals()))
