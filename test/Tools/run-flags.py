# RUN: %python %s
"""The flags of autodiff-run."""

import json
import os
import platform
from pathlib import Path

import numpy as np
from commands import refuses, run_tests, start, succeeds, write
from harness import assert_close

RUN = "autodiff-run"

LOSS = """
func.func @loss(%x: tensor<?xf64>, %n: i32, %y: f64) -> (tensor<f64>, i32) {
  %0 = autodiff.square %x : tensor<?xf64>
  %1 = autodiff.mul %0, %y : tensor<?xf64>, f64
  %2 = autodiff.reduce_sum %1 : tensor<?xf64>
  return %2, %n : tensor<f64>, i32
}
"""
INPUTS = ["--input=[1,2]", "--input=7", "--input=-0.5"]
RESULTS = "result 0: f64 = -2.5\nresult 1: i32 = 7\n"


def constant(name, value, visibility=""):
    return f"""func.func {visibility} @{name}() -> i32 {{
      %0 = arith.constant {value} : i32
      return %0 : i32
    }}
    """


def test_entry():
    def chosen(source, *flags):
        return int(succeeds(RUN, write("a.mlir", source), *flags).split()[-1])

    a, b, hidden = constant("a", 1), constant("b", 2), constant("hidden", 3, "private")
    assert chosen(a + constant("main", 4) + b) == 4
    assert chosen(hidden + b) == 2
    assert chosen(a + b, "--entry=b") == 2
    assert chosen(a + hidden, "--entry", "hidden") == 3
    assert chosen(constant('"a name.with$signs"', 5)) == 5
    refuses("no @main.*@a, @b", RUN, write("a.mlir", a + b))
    refuses("no function @c.*@a, @b", RUN, "a.mlir", "--entry=c")
    refuses("defines no function", RUN, write("a.mlir", ""))
    refuses("a.mlir:1:.*@main has no body", RUN, write("a.mlir", "func.func private @main()"))
    source = "func.func @main(%m: memref<*xf32>) { return }"
    refuses(r"argument 0.*memref<\*xf32>", RUN, write("a.mlir", source), "--input=[1,2]")


def test_command_line():
    write("a.mlir", LOSS)
    assert succeeds(RUN, *INPUTS, "a.mlir", "--target=cpu", "--verify-each") == RESULTS
    assert succeeds(RUN, "-", *INPUTS, "-O0", input=LOSS) == RESULTS
    assert succeeds(RUN, "a.mlir", "--input", "[1,2]", "--input", "7", "--input", "-.5") == RESULTS
    usage = succeeds(RUN, "--help")
    assert "autodiff-run" in usage and "--check-grad" in usage and len(usage.splitlines()) < 50
    refuses("no file", RUN)
    refuses("'missing.mlir': No such file", RUN, "missing.mlir")
    refuses("cannot read '.'", RUN, ".")
    refuses("positional", RUN, "a.mlir", "a.mlir")
    assert "autodiff-run --help" in refuses("--inputs", RUN, "a.mlir", "--inputs=1")
    refuses("a.mlir:2:.*takes 3 arguments, but --input gives 2", RUN, "a.mlir", *INPUTS[:2])
    refuses("takes 3 arguments, but --input gives 4", RUN, "a.mlir", *INPUTS, "--input=1")
    refuses("tpu", RUN, "a.mlir", *INPUTS, "--target=tpu")
    refuses("--profile needs --target=cpu", RUN, "a.mlir", *INPUTS, "--target=cuda", "--profile")
    for flag in ["--threads", "--benchmark"]:
        for value in ["0", "-1", "many", "99999999999"]:
            refuses(flag, RUN, "a.mlir", *INPUTS, f"{flag}={value}")


def test_source_encodings():
    write("a.mlir", LOSS)
    succeeds("autodiff-opt", "a.mlir", "--emit-bytecode", "-o", "a.mlirbc")
    windows = LOSS.replace("\n", "\r\n")
    names = [write(f"é {e}.mlir", windows.encode(e)) for e in ["utf-8", "utf-8-sig", "utf-16"]]
    for name in ["a.mlirbc", *names]:
        assert succeeds(RUN, name, *INPUTS) == RESULTS
    refuses("a.mlir:3:.*autodiff.squar", RUN, write("a.mlir", LOSS.replace("square", "squar")))
    refuses("", RUN, write("cut.mlirbc", Path("a.mlirbc").read_bytes()[:60]), *INPUTS)


def test_grad():
    write("a.mlir", LOSS)
    in_x = "gradient in argument 0: tensor<2xf64> = [-1, -2]\n"
    in_y = "gradient in argument 2: f64 = 5\n"
    assert succeeds(RUN, "a.mlir", *INPUTS, "--grad") == RESULTS + in_x + in_y
    assert succeeds(RUN, "a.mlir", *INPUTS, "--grad", "--wrt=2,0", "-O0") == RESULTS + in_y + in_x
    assert succeeds(RUN, "a.mlir", *INPUTS, "--grad", "--wrt=2", "--output-dir=out") == ""
    assert [np.load(f"out/{i}.npy") for i in range(3)] == [-2.5, 7, 5]
    refuses("--wrt needs --grad", RUN, "a.mlir", *INPUTS, "--wrt=0")
    for wrt, why in {"1": "i32", "3": "out of range", "-1": "out of range", "0,0": "twice"}.items():
        refuses(f"a.mlir:2:.*{why}", RUN, "a.mlir", *INPUTS, "--grad", f"--wrt={wrt}")
    vector = "func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }"
    refuses("a.mlir:1:.*scalar", RUN, write("a.mlir", vector), "--input=[1,2]", "--grad")


def test_benchmark():
    write("a.mlir", LOSS)
    x = np.linspace(0, 1, 100_000)
    np.save("x.npy", x)
    flags = ["--input=x.npy", *INPUTS[1:], "--grad", "--benchmark=3"]
    *results, last = succeeds(RUN, "a.mlir", *flags).splitlines()
    assert len(results) == 4
    report = json.loads(last)
    assert list(report) == ["compile_ms", "median_ms", "min_ms", "peak_bytes"]
    assert report["compile_ms"] > 0 and 0 < report["min_ms"] <= report["median_ms"]
    assert report["peak_bytes"] >= x.nbytes
    assert json.loads(succeeds(RUN, "a.mlir", *flags, "--output-dir=out")).keys() == report.keys()
    assert_close(np.load("out/2.npy"), -x)


def test_threads():
    write("a.mlir", LOSS)
    x = np.random.default_rng(0).normal(size=1_000_003)
    np.save("x.npy", x)
    command = [RUN, "a.mlir", "--input=x.npy", *INPUTS[1:]]
    outputs = {succeeds(*command, f"--threads={n}") for n in (1, 2, 7)}
    one_core = {min(os.sched_getaffinity(0))}
    outputs.add(succeeds(*command, preexec_fn=lambda: os.sched_setaffinity(0, one_core)))
    assert len(outputs) == 1
    assert_close(float(outputs.pop().split()[4]), -0.5 * (x @ x))


def test_code_generation():
    write("a.mlir", LOSS)
    refuses("'abacus' is not", RUN, "a.mlir", *INPUTS, "--cpu=abacus")
    shown = {"--print-llvm": "@autodiff_loss(", "--print-asm": "autodiff_loss:"}
    shown |= {"--mlir-timing": "Total Execution Time", "--mlir-print-ir-after-all": "IR Dump"}
    process = start(RUN, "a.mlir", *INPUTS, *shown)
    assert process.stdout == RESULTS and all(text in process.stderr for text in shown.values())
    if platform.machine() == "x86_64":
        process = start(RUN, "a.mlir", *INPUTS, "--cpu=x86-64", "--print-asm")
        assert process.stdout == RESULTS
        assert "%xmm" in process.stderr and "%ymm" not in process.stderr
        assert "%zmm" not in process.stderr


run_tests(globals())
