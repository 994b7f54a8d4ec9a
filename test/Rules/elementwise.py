# RUN: %python %s
"""The rules of elementwise ops: to second order against finite differences, and at kinks."""

import numpy as np
from batch import Batch, op
from scipy import special

rng = np.random.default_rng(1)
inf, nan = np.inf, np.nan


def draw(low, high, *shape):
    return rng.uniform(low, high, shape)


SMOOTH = {
    **{name: getattr(np, name) for name in ["square", "exp", "expm1", "sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    "neg": np.negative,
    "sech": lambda x: 1 / np.cosh(x),
    "reciprocal": np.reciprocal,
    "abs": np.abs,
    "sign": lambda x: x / abs(x),
    "conj": np.conj,
    "real": np.real,
    "imag": np.imag,
    "angle": np.angle,
}
POSITIVE = {"sqrt": np.sqrt, "rsqrt": lambda x: x**-0.5, "log": np.log, "log1p": np.log1p}
REAL = {
    **{f"a{f}": getattr(np, f"arc{f}") for f in ["sin", "cos", "tan", "sinh", "tanh"]},
    **{name: getattr(np, name) for name in ["floor", "ceil", "round", "trunc", "zeros_like", "ones_like"]},
    "erf": special.erf,
    "erfc": special.erfc,
    "sigmoid": special.expit,
    "half_sech": lambda x: 0.5 / np.cosh(x / 2),
    "softplus": lambda x: np.logaddexp(0, x),
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * special.ndtr(x),
    "nan_to_num": lambda x: x,
}
ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "mul_no_nan": np.multiply,
    "div_no_nan": np.divide,
}
REAL_BINARY = {
    **{name: getattr(np, name) for name in ["hypot", "maximum", "minimum", "fmax", "fmin", "logaddexp"]},
    "atan2": np.arctan2,
    "xlogy": special.xlogy,
    "complex": lambda re, im: re + 1j * im,
    "polar": lambda radius, theta: radius * np.exp(1j * theta),
    "next_after": lambda x, y: x + 0 * y,
}
OTHERS = {
    "clamp": lambda x, low, high: np.where(x < low, low, np.where(x > high, high, x)),
    "lerp": lambda start, end, weight: start + weight * (end - start),
    "addcmul": lambda x, a, b, value: x + value * a * b,
    "addcdiv": lambda x, a, b, value: x + value * a / b,
}


def check(batch, ops, *inputs):
    for name, reference in ops.items():
        batch.gradients(op(f"autodiff.{name}"), inputs, reference, order=2, jvp=True)


def expect_gradients(batch, name, inputs, gradients, attributes=""):
    """The gradients of the sum of the op's result."""
    inputs = [np.array(x, float) for x in inputs]
    names = [f"%x{i}" for i in range(len(inputs))]
    declared, operands = ", ".join(f"{x}: $T0" for x in names), ", ".join(names)
    types = ", ".join(["$T0"] * len(inputs))
    source = f"""
    func.func @g({declared}) -> tensor<f64> {{
      %y = autodiff.{name} {operands} : $T0
      %sum = autodiff.reduce_sum %y : $T0
      return %sum : tensor<f64>
    }}
    func.func @f({declared}) -> ({types}) {{
      %r:{len(names) + 1} = autodiff.grad @g({operands}), wrt = {list(range(len(names)))}{attributes}
          : ({types}) -> (tensor<f64>, {types})
      return {", ".join(f"%r#{i + 1}" for i in range(len(names)))} : {types}
    }}"""
    batch.expect(source, inputs, [np.array(g, float) for g in gradients])


with Batch() as batch:
    signed = np.array([-0.8, -0.3, 0.2, 0.7])
    z = draw(0.3, 0.9, 3) + 1j * draw(-0.9, 0.9, 3)
    check(batch, SMOOTH | REAL, signed)
    check(batch, POSITIVE | {"acosh": np.arccosh}, draw(1.2, 2, 4))
    check(batch, SMOOTH | POSITIVE, z)

    # Each operand is broadcast, and with `?` only the run time knows along which axis.
    matrix, column, row = draw(0.5, 2, 2, 3), draw(0.5, 2, 2, 1), draw(0.5, 2, 3)
    check(batch, ARITHMETIC | REAL_BINARY, column, row)
    check(batch, ARITHMETIC, z[:2, None], z)
    check(batch, {name: OTHERS[name] for name in ("clamp", "lerp")}, matrix, column - 0.3, row)
    check(batch, {n: OTHERS[n] for n in ("addcmul", "addcdiv")}, matrix, column, row, row[:1])
    for terms in (matrix, column, row, row[:1]), (z, z[:2, None], z[::-1], z[:1]):
        batch.gradients(op("autodiff.ratio", "divisors = 2"), terms, lambda a, b, c, d: a * b / c / d, order=2, jvp=True)
    batch.gradients(op("autodiff.select"), [matrix > 1, column, row], np.where, order=2)
    batch.gradients(op("autodiff.mul"), [np.float64(1.5), row], np.multiply, order=2)
    batch.gradients(op("autodiff.mul"), [np.ones((0, 3)), row], np.multiply)
    batch.gradients(op("autodiff.cast"), [signed], lambda x: x + 0j, order=2)
    batch.gradients(op("autodiff.cast"), [z], np.real, order=2)
    for dtype in "f2", "f4":
        for name in "gelu", "tanh", "softplus":
            reference = (SMOOTH | REAL)[name]
            batch.gradients(op(f"autodiff.{name}"), [signed.astype(dtype)], reference)

    expect_gradients(batch, "abs", [[0, -2]], [[0, -1]])
    expect_gradients(batch, "relu", [[0, -2, 2]], [[0, 0, 1]])
    expect_gradients(batch, "hypot", [[0, 3], [0, 4]], [[0, 0.6], [0, 0.8]])
    expect_gradients(batch, "maximum", [[1, 2], [1, 3]], [[0.5, 0], [0.5, 1]])
    expect_gradients(batch, "minimum", [[1, 2], [1, 3]], [[0.5, 1], [0.5, 0]])
    expect_gradients(batch, "fmax", [[1, nan], [1, 3]], [[1, 0], [0, 1]])
    expect_gradients(batch, "fmin", [[1, 2], [1, nan]], [[1, 1], [0, 0]])
    expect_gradients(batch, "clamp", [[0, 1], [0, 0], [1, 1]], [[1, 1], [0, 0], [0, 0]])
    expect_gradients(batch, "pow", [[0, 0], [2, 0]], [[0, 0], [0, 0]])
    expect_gradients(batch, "xlogy", [[0], [0]], [[0], [0]])
    expect_gradients(batch, "nan_to_num", [[nan, inf, 1]], [[0, 0, 1]])
    expect_gradients(batch, "logaddexp", [[-inf, -inf], [0, -inf]], [[0, 0], [1, 0]])
    expect_gradients(batch, "div_no_nan", [[3], [0]], [[0], [0]])
    expect_gradients(batch, "stop_gradient", [[3]], [[0]])
    expect_gradients(batch, "scale_gradient", [[3, 4], [2, 5]], [[2, 5], [0, 0]])
    expect_gradients(batch, "assign", [[3], [4]], [[0], [1]])
