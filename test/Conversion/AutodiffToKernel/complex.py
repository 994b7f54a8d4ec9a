# RUN: %python %s
"""The values of elementwise ops on complex numbers, against NumPy."""

import numpy as np
from batch import Batch, op

np.seterr(all="ignore")

SAME_NAME = "abs angle conj real imag square reciprocal sqrt exp expm1 log log1p"
UNARY = {name: getattr(np, name) for name in f"{SAME_NAME} sin cos tan sinh cosh tanh".split()}
UNARY |= {
    "neg": np.negative,
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "sign": lambda z: np.where(z == 0, 0, z / abs(z)),
    "is_nan": np.isnan,
    "is_finite": np.isfinite,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "eq": np.equal,
    "ne": np.not_equal,
}


def plane(reals, imaginaries):
    return [complex(re, im) for re in reals for im in imaginaries]


def check(batch, dtype, names, *operands, reference=None):
    """The error allowed is relative to each result, however small."""
    inputs = [np.array(operand, dtype) for operand in operands]
    for name in names.split():
        function = reference or (UNARY | BINARY)[name]
        batch.values(op(f"autodiff.{name}"), inputs, function, atol=0, dynamic=False)


def check_each_part(batch, dtype, name, points):
    """A small part must be right beside a large one."""
    z = np.array(points, dtype)
    body = f"""%z = autodiff.{name} %a : $T0
               %re = autodiff.real %z : $T0
               %im = autodiff.imag %z : $T0
               return %re, %im : $R0, $R1"""
    want = UNARY[name](z.astype(complex))
    batch.expect(body, [z], [want.real, want.imag], atol=0, dynamic=False)


with Batch() as batch:
    for dtype in "c8", "c16":
        info = np.finfo(dtype)
        huge, tiny, edge = float(info.max) / 2, float(info.tiny) * 2, np.log(float(info.max))

        # Both zeros put points on either side of the cuts along the negative axis.
        points = plane([-4, -0.75, 0.25, 2], [-3, -0.0, 0.0, 0.5])
        check(batch, dtype, " ".join(UNARY), points)
        check(batch, dtype, " ".join(BINARY), points, np.array(points)[::3, None])

        extremes = plane([-huge, -tiny, tiny, huge], [-huge, tiny])
        check(batch, dtype, "abs angle sign sqrt log", extremes)
        check(batch, dtype, "div", [complex(huge, huge) / 4, tiny * 1j], [huge / 8 * 1j, tiny])
        check(batch, dtype, "abs angle sign sqrt exp tanh", [0])
        check(batch, dtype, "pow", [0, 0, 0, 1j], [0, 2, 1 + 1j, 0])
        check(batch, dtype, "abs is_nan is_finite", plane([1, np.inf, np.nan], [1, np.nan]))

        # The exponential of the real part overflows, and the result does not.
        check(batch, dtype, "exp sinh cosh", [complex(edge + 0.25, 0.8), complex(edge, -2.4)])
        check(batch, dtype, "sin cos", [complex(0.8, -edge - 0.25), complex(1, 25)])
        check(batch, dtype, "tanh tan", plane([-1000, 1000], [-1000, 1000]))
        for name in "sqrt", "sin", "sinh", "cos", "cosh", "tan", "tanh", "exp":
            check_each_part(batch, dtype, name, [complex(-2, 2**-30), complex(2**-30, 1), 10 + 1j])
        near = np.array([3 + 4j, -1 + 2j]) * 2.0**-30
        check(batch, dtype, "expm1", near, reference=lambda z: z + z * z / 2)
        check(batch, dtype, "log1p", near, reference=lambda z: z - z * z / 2)
        check(batch, dtype, "log", 1 + near * 2**14)

        x, y = np.array([1 + 2j, np.inf, -3j], dtype), np.array([2 - 1j, 0, 0], dtype)
        batch.expect(op("autodiff.mul_no_nan"), [x, y], [np.array([4 + 3j, 0, 0])])
        batch.expect(op("autodiff.div_no_nan"), [x, y], [np.array([1j, 0, 0])])
        batch.values(op("autodiff.lerp"), [y, y * 1j, y], lambda a, b, w: a + w * (b - a))
        re, im = np.array([[-2], [0.5]], info.dtype), np.array([0, 1, -4], info.dtype)
        batch.values(op("autodiff.complex"), [re, im], lambda re, im: re + 1j * im)
        batch.values(op("autodiff.polar"), [re, im], lambda r, theta: r * np.exp(1j * theta))
