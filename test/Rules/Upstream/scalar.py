# RUN: %python %s
"""Values and derivatives of arith, math and complex ops."""

import math

import numpy as np
from batch import Batch, op

x = np.array([[0.3, -0.7, 0.55], [-0.2, 0.8, 0.45]])
y = np.array([[1.3, 0.4, -0.9], [0.65, -1.1, 0.21]])
positive = np.abs(y) + 1
erf = np.vectorize(math.erf)

UNARY = {
    "arith.negf": (x, np.negative),
    "math.absf": (x, np.abs),
    "math.sqrt": (positive, np.sqrt),
    "math.rsqrt": (positive, lambda x: x**-0.5),
    "math.cbrt": (x, np.cbrt),
    "math.exp": (x, np.exp),
    "math.exp2": (x, np.exp2),
    "math.expm1": (x, np.expm1),
    "math.log": (positive, np.log),
    "math.log2": (positive, np.log2),
    "math.log10": (positive, np.log10),
    "math.log1p": (x, np.log1p),
    "math.sin": (x, np.sin),
    "math.cos": (x, np.cos),
    "math.sincos": (x, lambda x: (np.sin(x), np.cos(x))),
    "math.tan": (x, np.tan),
    "math.asin": (x, np.arcsin),
    "math.acos": (x, np.arccos),
    "math.atan": (x, np.arctan),
    "math.sinh": (x, np.sinh),
    "math.cosh": (x, np.cosh),
    "math.tanh": (x, np.tanh),
    "math.asinh": (x, np.arcsinh),
    "math.acosh": (positive, np.arccosh),
    "math.atanh": (x, np.arctanh),
    "math.erf": (x, erf),
    "math.erfc": (x, lambda x: 1 - erf(x)),
    "math.ceil": (y, np.ceil),
    "math.floor": (y, np.floor),
    "math.round": (y, np.round),
    "math.roundeven": (y, np.round),
    "math.trunc": (y, np.trunc),
}
OTHERS = {
    "arith.addf": ([x, y], np.add),
    "arith.subf": ([x, y], np.subtract),
    "arith.mulf": ([x, y], np.multiply),
    "arith.divf": ([x, y], np.divide),
    "arith.remf": ([y, x], np.fmod),
    "arith.maximumf": ([x, y], np.maximum),
    "arith.minimumf": ([x, y], np.minimum),
    "arith.maxnumf": ([x, y], np.fmax),
    "arith.minnumf": ([x, y], np.fmin),
    "arith.select": ([x > y, x, y], np.where),
    "math.powf": ([positive, x], np.power),
    "math.fpowi": ([x, np.int32([[3, 0, -2], [1, 2, -1]])], np.power),
    "math.atan2": ([x, y], np.arctan2),
    "math.copysign": ([x, y], np.copysign),
    "math.fma": ([x, y, positive], lambda a, b, c: a * b + c),
    "math.clampf": ([y, x - 0.6, x + 0.7], np.clip),
}

z, w = np.complex128(0.6 - 0.4j), np.complex128(0.9 + 0.3j)
COMPLEX = {
    "create": ([0.3, -0.8], lambda a, b: a + 1j * b),
    "re": ([z], np.real),
    "im": ([z], np.imag),
    "conj": ([z], np.conj),
    "abs": ([z], np.abs),
    "angle": ([z], np.angle),
    "sign": ([z], lambda z: z / abs(z)),
    "neg": ([z], np.negative),
    "add": ([z, w], np.add),
    "sub": ([z, w], np.subtract),
    "mul": ([z, w], np.multiply),
    "div": ([z, w], np.divide),
    "sqrt": ([z], np.sqrt),
    "rsqrt": ([z], lambda z: 1 / np.sqrt(z)),
    "pow": ([z, w], np.power),
    "powi": ([z, np.int32(3)], np.power),
    "exp": ([z], np.exp),
    "expm1": ([z], np.expm1),
    "log": ([z], np.log),
    "log1p": ([z], np.log1p),
    "sin": ([z], np.sin),
    "cos": ([z], np.cos),
    "tan": ([z], np.tan),
    "tanh": ([z], np.tanh),
    "atan2": ([z, w], lambda y, x: np.arctan(y / x)),
}


def on_scalars(name, element):
    """`op(name)`, with results that are scalars."""
    return lambda operands, types, results: op(name)(operands, types, [element] * len(results))


def gradient_of(name, inputs):
    """A function that gives the gradients of the sum of `name` on tensors."""
    types = ", ".join(f"$T{i}" for i in range(len(inputs)))
    names = ", ".join(f"%x{i}" for i in range(len(inputs)))
    declared = ", ".join(f"%x{i}: $T{i}" for i in range(len(inputs)))
    wrt = [i for i, value in enumerate(inputs) if value.dtype.kind == "f"]
    gradients = ", ".join(f"$T{i}" for i in wrt)
    return f"""
    func.func @g({declared}) -> tensor<f64> {{
      %y = "{name}"({names}) : ({types}) -> $T0
      %s = "autodiff.reduce_sum"(%y) : ($T0) -> tensor<f64>
      return %s : tensor<f64>
    }}
    func.func @f({declared}) -> ({gradients}) {{
      %r:{len(wrt) + 1} = "autodiff.grad"({names})
          {{callee = @g, wrt = array<i64: {", ".join(map(str, wrt))}>}}
          : ({types}) -> (tensor<f64>, {gradients})
      return {", ".join(f"%r#{i + 1}" for i in range(len(wrt)))} : {gradients}
    }}"""


with Batch() as batch:
    cases = {name: ([value], f) for name, (value, f) in UNARY.items()} | OTHERS
    for name, (inputs, reference) in cases.items():
        batch.gradients(op(name), inputs, reference, dynamic=len(inputs) > 1)
        batch.gradients(on_scalars(name, "f64"), [v[0, 0] for v in inputs], reference, order=2)

    for name, (inputs, reference) in COMPLEX.items():
        element = "complex<f64>" if np.iscomplexobj(reference(*inputs)) else "f64"
        batch.gradients(on_scalars(f"complex.{name}", element), inputs, reference, order=2)

    batch.gradients(
        """%narrow = arith.truncf %a : f64 to f32
        %square = arith.mulf %narrow, %narrow : f32
        %wide = arith.extf %square : f32 to f64
        return %wide : f64""",
        [0.7], np.square, rtol=1e-6,
    )  # fmt: skip

    # One condition picks between whole tensors, whose shapes differ.
    whole = """%r = arith.select %a, %b, %c : tensor<?xf64>
        return %r : tensor<?xf64>"""
    signature = "func.func @f(%a: i1, %b: tensor<?xf64>, %c: tensor<?xf64>) -> tensor<?xf64>"
    for condition in (True, False):
        inputs = [np.bool_(condition), x[0], y[0, :1]]
        batch.gradients(f"{signature} {{\n{whole}\n}}", inputs, lambda c, a, b: a if c else b)

    # Kinks, ties and other awkward points.
    nan = np.nan
    for name, inputs, expected in [
        ("math.absf", [[0.0, -2.0]], [[0, -1]]),
        ("arith.maximumf", [[1.0, 2.0], [1.0, 0.0]], [[0.5, 1], [0.5, 0]]),
        ("arith.minnumf", [[1.0, nan, 2.0], [1.0, 3.0, nan]], [[1, 0, 1], [0, 1, 0]]),
        ("arith.remf", [[1.0], [0.1]], [[1], [-9]]),
        ("math.fpowi", [[0.0, 0.0, 0.0], np.int32([0, 1, 2])], [[0, 1, 0]]),
        ("math.powf", [[0.0, 0.0], [0.0, 2.0]], [[0, 0], [0, 0]]),
    ]:
        arrays = [np.asarray(v) for v in inputs]
        wanted = [np.float64(v) for v in expected]
        batch.expect(gradient_of(name, arrays), arrays, wanted, dynamic=False)
