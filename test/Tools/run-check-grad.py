# RUN: %python %s
"""--check-grad accepts right gradients, and catches custom rules that are wrong."""

import numpy as np
from commands import refuses, run_tests, succeeds, write

RUN = ["autodiff-run", "--check-grad", "a.mlir"]
AGREES = "agrees with finite differences"


def write_sine(element, loss=True):
    """The sine of x, or its sum, with a rule that multiplies the true gradient by `factor`."""
    t = f"tensor<?x{element}>"
    total = f"%r = autodiff.reduce_sum %0 : {t}\n return %r : tensor<{element}>"
    write(
        "a.mlir",
        f"""func.func @main(%x: {t}, %factor: {t}) -> {f"tensor<{element}>" if loss else t} {{
          %0 = call @sine(%x, %factor) : ({t}, {t}) -> {t}
          {total if loss else f"return %0 : {t}"}
        }}
        func.func private @sine(%x: {t}, %factor: {t}) -> {t} attributes {{autodiff.bprop = @rule}} {{
          %0 = autodiff.sin %x : {t}
          return %0 : {t}
        }}
        func.func private @rule(%x: {t}, %factor: {t}, %out: {t}, %dout: {t}) -> ({t}, {t}) {{
          %0 = autodiff.cos %x : {t}
          {f"%1 = autodiff.conj %0 : {t}" if "complex" in element else ""}
          %2 = autodiff.mul {"%1" if "complex" in element else "%0"}, %dout : {t}
          %3 = autodiff.mul %2, %factor : {t}
          %4 = autodiff.zeros_like %factor : {t}
          return %3, %4 : {t}, {t}
        }}""",
    )


def test_small_arguments():
    x = "--input=[0.3, -1.2, 2]"
    for element, error in {"f64": 1.0001, "f32": 1.02}.items():
        for loss in (True, False):
            write_sine(element, loss)
            lines = succeeds(*RUN, x, "--input=[1, 1, 1]").splitlines()
            assert len(lines) == 2 and all(AGREES in line for line in lines), lines
            refuses(r"a.mlir:1:.*argument 0 differs.*at \[1\]", *RUN, x, f"--input=[1, {error}, 1]")
    for factor in ("0", "-1", "nan"):
        refuses(r"argument 0 differs.*at \[2\]", *RUN, x, f"--input=[1, 1, {factor}]", "-O0")
    assert succeeds(*RUN, x, "--input=[5, 5, 5]", "--wrt=1").startswith("gradient in argument 1")


def test_one_wrong_element_of_many():
    write_sine("f64")
    factor = np.ones(5000)
    np.save("x.npy", np.linspace(-1, 1, factor.size))
    np.save("right.npy", factor)
    factor[1234] = 0
    np.save("wrong.npy", factor)
    assert AGREES in succeeds(*RUN, "--wrt=0", "--input=x.npy", "--input=right.npy")
    refuses("differs", *RUN, "--wrt=0", "--input=x.npy", "--input=wrong.npy", "--output-dir=out")


def test_complex():
    write_sine("complex<f64>", loss=False)
    assert AGREES in succeeds(*RUN, "--input=[1+0.5j]", "--input=[1]")
    refuses("differs", *RUN, "--input=[1+0.5j]", "--input=[1+0.001j]")


def test_awkward_points():
    def unary(name):
        write(
            "a.mlir",
            f"func.func @f(%x: f64) -> f64 {{\n%0 = autodiff.{name} %x : f64\nreturn %0 : f64 }}",
        )
        return RUN

    points = [("relu", 0), ("abs", 1e-9), ("log", 1e-12), ("sin", 1e6), ("floor", 2.5), ("cos", 0)]
    for name, x in points:
        assert AGREES in succeeds(*unary(name), f"--input={x}"), name
    refuses("where a result is nan", *unary("log"), "--input=-1")
    output = succeeds(*unary("square"), "--input=3", "--grad")
    assert AGREES in output and output.endswith("gradient in argument 0: f64 = 6\n")
    write("a.mlir", "func.func @f(%n: i32) -> i32 { return %n : i32 }")
    refuses("no differentiable argument", *RUN, "--input=1")


run_tests(globals())
