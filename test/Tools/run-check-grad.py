# RUN: %python %s
"""--check-grad accepts right gradients, and catches custom rules that are wrong."""

from pathlib import Path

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


def write_scaled(body, element):
    """`body` makes %y of %x. Its gradient is multiplied by a second argument."""
    t = f"tensor<?x{element}>"
    write(
        "a.mlir",
        f"""!t = {t}
        func.func @main(%x: !t, %factor: !t) -> !t {{
          %scaled = call @scale(%x, %factor) : (!t, !t) -> !t
          {body.replace("%x", "%scaled")}
          return %y : !t
        }}
        func.func private @scale(%x: !t, %factor: !t) -> !t attributes {{autodiff.bprop = @rule}} {{
          return %x : !t
        }}
        func.func private @rule(%x: !t, %factor: !t, %out: !t, %dout: !t) -> (!t, !t) {{
          %0 = autodiff.mul %dout, %factor : !t, !t
          return %0, %factor : !t, !t
        }}""",
    )
    return *RUN, "--wrt=0"


def test_changes_that_rounding_hides():
    tanh, softmax = "%y = autodiff.tanh %x : !t", "%y = autodiff.softmax %x, axis = 0 : !t"
    tail = "%0 = autodiff.erf %x : !t\n %1 = autodiff.ones_like %0 : !t\n %y = autodiff.sub %1, %0 : !t, !t"
    np.save("x.npy", np.linspace(0.5, 40, 64))
    np.save("ones.npy", np.ones(64))
    for element in "f64", "f32", "bf16":
        for body in tanh, tail, "%y = autodiff.sigmoid %x : !t", "%y = autodiff.erf %x : !t":
            assert AGREES in succeeds(*write_scaled(body, element), "--input=x.npy", "--input=ones.npy")
        assert AGREES in succeeds(*write_scaled(softmax, element), "--input=[60, 1, 0]", "--input=[1, 1, 1]")
    assert AGREES in succeeds(*write_scaled("%y = autodiff.erf %x : !t", "f64"), "--input=[20]", "--input=[1]")

    # Neither a saturated result nor a large neighbour excuses a wrong gradient.
    for factor in "0", "2", "-1":
        refuses(r"differs.*at \[2\]", *write_scaled(tanh, "f32"), "--input=[0.5, 1, 6]", f"--input=[1, 1, {factor}]")
    refuses(r"differs.*at \[0\]", *write_scaled("%y = autodiff.exp %x : !t", "f32"), "--input=[-20, 20]", "--input=[1.1, 1]")
    refuses(r"differs.*at \[1\]", *write_scaled(softmax, "f32"), "--input=[30, 1, 0]", "--input=[1, 2, 1]")
    write_sine("f32", loss=False)
    rule = Path("a.mlir").read_text()
    write("a.mlir", rule.replace("autodiff.sin", "autodiff.relu"))
    refuses(r"differs.*at \[1\]", *RUN, "--wrt=0", "--input=[-3, -0.1]", "--input=[0, 1e-3]")


def test_module_without_the_dialect():
    write(
        "a.mlir",
        """!a = tensor<2x2xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
        func.func @f(%a: !a, %x: tensor<2xf64>) -> tensor<2xf64> {
          %y = linalg.matvec ins(%a, %x : !a, tensor<2xf64>) outs(%x : tensor<2xf64>) -> tensor<2xf64>
          return %y : tensor<2xf64>
        }""",
    )
    assert succeeds(*RUN, "--input=[[0, 2], [3, 0]]", "--input=[5, 7]").count("2 of 2 directions") == 2


run_tests(globals())
