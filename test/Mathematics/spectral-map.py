# RUN: %python %s
"""spectral_map and its derivatives at repeated and close eigenvalues, against mpmath."""

import mlir_autodiff as ad
import mpmath
import numpy as np
from batch import Batch
from harness import assert_close, expect_error
from scipy import linalg
from spectra import adjoint, draw, hermitian, qr

mpmath.mp.dps = 160


def write(body, real="f64", element=None, directions=0):
    t = f"tensor<?x?x{element or real}>"
    names = ["%a", *(f"%e{i}" for i in range(directions))]
    return f"""func.func private @scalar(%x: {real}) -> {real} {{
      %one = arith.constant 1.0 : {real}
      {body.replace("$", real)}
      return %y : {real}
    }}
    func.func @f({", ".join(f"{name}: {t}" for name in names)}) -> {t} {{
      %r = autodiff.spectral_map {", ".join(names)}, callee = @scalar : {t}
      return %r : {t}
    }}"""


def differentiate(function, values, direction, order):
    """A derivative at a diagonal matrix, by differences in many digits."""

    def at(step):
        w, v = mpmath.eigh(mpmath.diag(values) + step * mpmath.matrix(direction))
        return v * mpmath.diag([function(x) for x in w]) * v.H

    h = mpmath.mpf(10) ** -45
    found = (at(h) - at(-h)) / (2 * h) if order == 1 else (at(h) - 2 * at(0) + at(-h)) / h**2
    return np.array(found.tolist(), float)


SQRT, STEP = "%y = math.sqrt %x : $", "%low = arith.cmpf olt, %x, %one : $\n%y = arith.uitofp %low : i1 to $"
CASES = [
    ("%y = math.exp %x : $", mpmath.exp, [1.0, 1e-9, -20]),
    (SQRT, mpmath.sqrt, [1.0, 1e-20, 1e12]),
    ("%y = math.log %x : $", mpmath.log, [1.0, 1e-6]),
    # The value has lost its digits, but the slope has not.
    ("%s = arith.addf %x, %one : $\n%y = math.log %s : $", mpmath.log1p, [1e-12]),
    ("%y = math.cos %x : $", mpmath.cos, [-2.0]),
]
direction = hermitian(draw("f8", 3, 3))
for body, function, starts in CASES:
    for real, dtype, limits in ("f64", "f8", (1e-11, 1e-9)), ("f32", "f4", (1e-4,)):
        for order, limit in enumerate(limits, 1):
            compiled = ad.compile(write(body, real, directions=order), entry="f", tuned=False)
            for start in starts:
                for gap in 0, 1e-15, 1e-11, 1e-7, 1e-5, 1e-3, 1e-2, 0.1, 1, 2:
                    values = (start + abs(start) * gap * np.array([0, 1, 2])).astype(dtype)
                    got = compiled(np.diag(values), *[direction.astype(dtype)] * order)
                    want = differentiate(function, values.astype(float), direction, order)
                    assert_close(got, want, limit, limit * abs(want).max(), f"derivative {order} of `{body}` at {values}")

# A projector has the jump between its two sides, however close they are, and nothing else.
values = np.array([0.5, 0.5, 1 - 2.0**-40, 1, 1])
found = ad.compile(write(STEP, directions=1), entry="f")(np.diag(values), np.ones((5, 5)))
assert_close(found, [[-1 / abs(x - y) if (x < 1) != (y < 1) else 0 for y in values] for x in values], atol=0)

turn = qr(draw("c16", 3, 3))[0]
twice = turn * [2, 2, 3] @ adjoint(turn)
# The callee may branch, and may have such an op itself.
NESTED = """%m = tensor.from_elements %x : tensor<1x1x$>
  %c0 = arith.constant 0 : index
  %big = arith.cmpf ogt, %x, %one : $
  %y = scf.if %big -> $ {
    %r = autodiff.spectral_map %m, callee = @root : tensor<1x1x$>
    %e = tensor.extract %r[%c0, %c0] : tensor<1x1x$>
    scf.yield %e : $
  } else {
    scf.yield %x : $
  }"""
ROOT = "func.func private @root(%x: f64) -> f64 { %y = math.sqrt %x : f64\n return %y : f64 }\n"
with Batch() as batch:
    root = lambda a: linalg.sqrtm(hermitian(a))
    batch.gradients(write(SQRT, element="complex<f64>"), [twice], root, order=2, jvp=True)
    batch.gradients(write(SQRT), [4 * np.eye(2)], root, order=2, jvp=True)
    batch.gradients(ROOT + write(NESTED), [4 * np.eye(2)], root)
    batch.expect(write(SQRT), [np.zeros((0, 0))], [np.zeros((0, 0))])

entry = ["--entry=f"]
expect_error(write(NESTED.replace("@root", "@scalar")), [np.eye(2)], "is reached from its own callee", "spectral_map %m", entry)
expect_error(write(SQRT, directions=1), [np.eye(2), np.eye(3)], "a direction", "spectral_map", entry)
