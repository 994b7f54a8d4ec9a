# RUN: %python %s %cc
"""Functions without a body come from --shared-libs, or from the C library."""

import sys
from pathlib import Path

from commands import refuses, run_tests, succeeds, write

SOURCE = """func.func private @cube(f64) -> f64 attributes {autodiff.bprop = @cube_bprop}
func.func private @cube_bprop(f64, f64, f64) -> f64
func.func @main(%x: f64) -> f64 {
  %0 = call @cube(%x) : (f64) -> f64
  return %0 : f64
}"""


def library(name, code):
    succeeds(sys.argv[1], "-shared", "-fPIC", "-xc", "-", "-o", name, input=code)
    return name


def test_libraries():
    value = library("value.so", "double cube(double x) { return x * x * x; }")
    rule = library(
        str(Path("the rule.so").resolve()),
        "double cube_bprop(double x, double out, double dout) { return 3 * x * x * dout; }",
    )
    run = ["autodiff-run", write("a.mlir", SOURCE), "--input=2"]
    assert succeeds(*run, f"--shared-libs={value}") == "result 0: f64 = 8\n"
    both = f"--shared-libs={value},{rule}"
    assert succeeds(*run, both, "--grad", "--check-grad").endswith("argument 0: f64 = 12\n")
    assert succeeds(*run, both, "--grad", "-O0").endswith("argument 0: f64 = 12\n")

    refuses("a.mlir:1:.*external function @cube ", *run)
    refuses("a.mlir:2:.*external function @cube_bprop", *run, f"--shared-libs={value}", "--grad")
    refuses("cannot load the library 'missing.so'", *run, "--shared-libs=missing.so")
    refuses("cannot load the library 'a.mlir'", *run, "--shared-libs=a.mlir")


def test_c_library():
    run = ["autodiff-run", write("a.mlir", SOURCE.replace("cube", "logb")), "--input=9"]
    assert succeeds(*run) == "result 0: f64 = 3\n"
    own = library("own.so", "double logb(double x) { return -x; }")
    assert succeeds(*run, f"--shared-libs={own}") == "result 0: f64 = -9\n"


run_tests(globals())
