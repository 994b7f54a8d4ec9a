# RUN: %python %s
"""Gradients of several ops keep their digits where a result is saturated, or a factor leaves the type."""

import mpmath as mp
import numpy as np
from batch import Batch
from floats import FORMATS
from formats import CSR

mp.mp.prec = 2000


def expect_gradient(batch, name, body, x, dy, function, ulps=16, order=1):
    """`body` makes `%y` of `%x`. Each entry of its gradient must be accurate, however small it is.

    Higher orders take an elementwise `body`, and a `dy` of ones.
    """
    form = FORMATS[name]
    x, dy = form.round(x), form.round(dy)
    t, u = (f"tensor<{len(v)}x{name}>" for v in (x, dy))
    source = f"func.func @g0(%x: {t}) -> {u} {{\n{body}\nreturn %y : {u}\n}}".replace("!t", t).replace("!e", name)
    for k in range(order):
        source += f"""
        func.func {f"@g{k + 1}" if k + 1 < order else "@f"}(%x: {t}) -> {t} {{
          %dy = arith.constant dense<[{", ".join(f"{v:.17e}" for v in dy)}]> : {u}
          %y, %dx = autodiff.vjp @g{k}(%x, %dy), wrt = [0] : ({t}, {u}) -> ({u}, {t})
          return %dx : {t}
        }}"""
    point, weights = ([mp.mpf(float(v)) for v in array] for array in (x, dy))

    def slope(i):
        def loss(own):
            return mp.fdot(weights, function([*point[:i], own, *point[i + 1 :]]))

        return float(mp.diff(loss, point[i], order, h=mp.ldexp(abs(point[i]) or 1, -70)))

    rtol = form.eps + ulps * min(form.eps, FORMATS["f32"].eps)
    batch.expect(source, [x], [np.array([slope(i) for i in range(len(x))])], rtol=rtol, atol=2.0**form.least_exponent)


def softmax(x):
    return [mp.exp(v) / mp.fsum(map(mp.exp, x)) for v in x]


def each(function):
    return lambda x: [function(v) for v in x]


SPARSE_SOFTMAX = f"""%row = autodiff.expand_dims %x, axis = 0 : !t
  %a = autodiff.dense_to_sparse %row : tensor<1x3x!e> -> tensor<1x3x!e, {CSR}>
  %b = autodiff.sparse_softmax %a : tensor<1x3x!e, {CSR}>
  %dense = autodiff.sparse_to_dense %b : tensor<1x3x!e, {CSR}>
  %y = autodiff.squeeze %dense, axis = 0 : tensor<1x3x!e>"""
NORMALIZED = """%squares = autodiff.square %x : !t
  %mean = autodiff.reduce_mean %squares : !t
  %scale = autodiff.rsqrt %mean : tensor<!e>
  %y = autodiff.mul %x, %scale : !t, tensor<!e>"""
ROW = "%row = autodiff.expand_dims %x, axis = 0 : !t\n%zero = arith.constant dense<0.0> : tensor<1xf16>\n"
SUMS_OF_SQUARES = [
    ROW + "%sum = autodiff.matmul %row, %x : tensor<1x2xf16>, !t",
    ROW + "%sum = linalg.matvec ins(%row, %x : tensor<1x2xf16>, !t) outs(%zero : tensor<1xf16>) -> tensor<1xf16>",
    ROW + """%squares = linalg.square ins(%row : tensor<1x2xf16>) outs(%row : tensor<1x2xf16>) -> tensor<1x2xf16>
    %sum = linalg.reduce { arith.addf } ins(%squares : tensor<1x2xf16>) outs(%zero : tensor<1xf16>) dimensions = [1]""",
    """%squares = autodiff.square %x : !t
    %first = autodiff.slice %squares, axis = 0, stop = 1 : !t
    %second = autodiff.slice %squares, axis = 0, start = 1 : !t
    %sum = autodiff.add %first, %second : tensor<1xf16>""",
]
# The slope of each half overflows, and that of the whole does not.
LOG_OF_RECIPROCAL = "%r = autodiff.reciprocal %x : !t\n%y = autodiff.log %r : !t"


def power(exponent, op="autodiff.pow %x, %n : !t, !e", kind="!e"):
    return f"%n = arith.constant {exponent} : {kind}\n%y = {op}"


with Batch() as batch:
    for name, lead in ("f16", 8), ("bf16", 9), ("f32", 20), ("f64", 40):
        sure = [lead, 0.5, -1]
        # The exponential magnifies the rounding of its argument.
        ulps = 2 * lead
        expect_gradient(batch, name, "%y = autodiff.softmax %x : !t", sure, [1, 0.25, 0], softmax, ulps)
        expect_gradient(batch, name, "%y = autodiff.log_softmax %x : !t", sure, [1, 0, 0], lambda x: map(mp.log, softmax(x)), ulps)
        if name in ("f32", "f64"):
            expect_gradient(batch, name, SPARSE_SOFTMAX, sure, [1, 0.25, 0], softmax, ulps)

        # A masked entry is so large that adding log(2) to it changes nothing.
        mask = -0.5 * FORMATS[name].largest
        source = """func.func @g(%x: !t) -> !t {
          %y = autodiff.cumulative_logsumexp %x, axis = 0 : !t
          return %y : !t
        }
        func.func @f(%x: !t) -> !t {
          %dy = autodiff.ones_like %x : !t
          %y, %dx = autodiff.vjp @g(%x, %dy), wrt = [0] : (!t, !t) -> (!t, !t)
          return %dx : !t
        }""".replace("!t", f"tensor<4x{name}>")
        batch.expect(source, [FORMATS[name].round([mask, mask, 0, 0])], [np.array([1.5, 0.5, 1.5, 0.5])])

        small = FORMATS[name].largest ** -0.5 / 16
        expect_gradient(batch, name, LOG_OF_RECIPROCAL, [small, 1 / small], [1, 1], each(lambda v: -mp.log(v)))

    def normalize(x):
        return [v / mp.sqrt(mp.fdot(x, x) / len(x)) for v in x]

    # The cube of the scale overflows. The squares and the scale are rounded to the type.
    expect_gradient(batch, "f16", NORMALIZED, [2.0**-6] * 4, [1, 0, 0, 0], normalize)
    expect_gradient(batch, "f32", NORMALIZED, [2.0**-50] * 4, [1, 0, 0, 0], normalize)

    # The cotangent of the squares, -5e5, does not fit f16. It passes through each of these.
    for between in SUMS_OF_SQUARES:
        body = f"{between}\n%y = autodiff.rsqrt %sum : tensor<1xf16>"
        expect_gradient(batch, "f16", body, [2.0**-7] * 2, [1], lambda x: [1 / mp.sqrt(mp.fdot(x, x))])
    product = "%product = autodiff.reduce_prod %x, keep_dims : !t\n%y = autodiff.log %product : tensor<1xf32>"
    expect_gradient(batch, "f32", product, [1e-25, 1e25, 1e25], [1], lambda x: [mp.log(mp.fprod(x))])

    for order in 1, 2, 3:
        for exponent in 1.0, 2.0, 3.0:
            if order <= exponent:
                expect_gradient(batch, "f64", power(exponent), [1e-100, -3], [1, 1], each(lambda v, n=exponent: v**n), order=order)
        expect_gradient(batch, "f32", power(-2.5), [0.01, 300], [1, 1], each(lambda v: v**-2.5), order=order)
    whole = power("dense<-9>", "math.fpowi %x, %n : !t, tensor<2xi32>", "tensor<2xi32>")
    expect_gradient(batch, "f32", whole, [1e-4, -1e4], [1e-20, 1e20], each(lambda v: v**-9))

    # More ties than the type can count.
    source = """func.func @g(%x: $T0) -> f16 {
      %least = arith.constant dense<0xFC00> : tensor<f16>
      %most = linalg.reduce { arith.maximumf } ins(%x : $T0) outs(%least : tensor<f16>) dimensions = [0]
      %y = tensor.extract %most[] : tensor<f16>
      return %y : f16
    }
    func.func @f(%x: $T0) -> $T0 {
      %y, %dx = autodiff.grad @g(%x), wrt = [0] : ($T0) -> (f16, $T0)
      return %dx : $T0
    }"""
    batch.expect(source, [np.ones(100_000, "f2")], [np.full(100_000, 1e-5)], atol=2.0**-24)
