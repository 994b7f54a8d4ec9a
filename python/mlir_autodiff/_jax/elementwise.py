# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Elementwise primitives. Where only XLA defines a case, a `select` gives its result."""

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..builder import Value
from ..builder.arithmetic import apply, bitcast, cast, clip, conj, select, stop_gradient
from ..builder.inverses import INVERSES
from ..builder.shapes import broadcast, is_uniform
from .importer import Site, imports, require_real

SAME_NAMES = """
    add atan2 bessel_i0e bessel_i1e ceil complex cos cosh digamma
    eq erf erfc exp expm1 floor ge gt igamma igammac imag is_finite le lgamma log log1p lt ne neg
    and or xor real rsqrt sin sinh sqrt square sub tan tanh
""".split()
OPS = {name: name for name in SAME_NAMES} | {
    "add_any": "add",
    "cbrt": "math.cbrt",
    "clz": "math.ctlz",
    "erf_inv": "erfinv",
    "exp2": "math.exp2",
    "igamma_grad_a": "igamma_slope",
    "logistic": "sigmoid",
    "max": "maximum",
    "min": "minimum",
    "nextafter": "next_after",
    "population_count": "math.ctpop",
}
# The dialect has the others for real numbers only.
COMPLEX = """
    add add_any cos cosh eq exp expm1 imag log log1p ne neg real rsqrt sin sinh sqrt square sub tan
    tanh
""".split()


@imports(*OPS)
def same_op(site: Site, *operands: Value, **_: Any) -> Value:
    name, x = site.equation.primitive.name, operands[0]
    if x.dtype.kind == "c" and name == "exp2":
        return apply("exp", x * math.log(2))
    if x.dtype.kind == "c" and name == "logistic":
        return 1 / (1 + apply("exp", -x))
    if name not in COMPLEX:
        require_real(x)
    return apply("or" if x.dtype == bool and OPS[name] == "add" else OPS[name], *operands)


@imports(*INVERSES, has_gradient=lambda site: site.type.dtype.kind != "c")
def inverse_function(site: Site, x: Value, **_: Any) -> Value:
    name = site.equation.primitive.name
    return INVERSES[name](x) if x.dtype.kind == "c" else apply(name, x)


@imports("mul")
def mul(site: Site, x: Value, y: Value, **_: Any) -> Value:
    return cast(x, site.type.dtype) * cast(y, site.type.dtype)


@imports("not")
def invert(site: Site, x: Value) -> Value:
    return ~x


@imports("conj")
def conjugate(site: Site, x: Value, **_: Any) -> Value:
    return cast(conj(x), site.type.dtype)


@imports("stop_gradient")
def stop(site: Site, x: Value) -> Value:
    return stop_gradient(x)


@imports("abs")
def absolute(site: Site, x: Value) -> Value:
    """JAX's slope at 0 is 1. Adding 0 makes -0 positive."""
    if x.dtype.kind == "u":
        return x
    return select(x >= 0, x + 0, -x) if site.mask[0] and x.dtype.kind != "c" else apply("abs", x)


@imports("sign")
def sign(site: Site, x: Value) -> Value:
    if x.dtype.kind == "u":
        return cast(apply("ne", x, 0), x.dtype)
    return apply("sign", stop_gradient(x))


@imports("round")
def round_(site: Site, x: Value, rounding_method: int) -> Value:
    return apply("round" if rounding_method else "math.round", x)


@imports("clamp", has_gradient=False)
def clamp(site: Site, low: Value, x: Value, high: Value) -> Value:
    return clip(x, low, high)


def make_safe(divisor: Value) -> Value:
    """1 in the place of 0, and of -1, by which the least integer cannot be divided."""
    is_zero = apply("eq", divisor, 0)
    return select(
        is_zero if divisor.dtype.kind == "u" else is_zero | apply("eq", divisor, -1), 1, divisor
    )


@imports("div")
def divide(site: Site, x: Value, y: Value) -> Value:
    if x.type.is_inexact:
        return x / y
    quotient = x / make_safe(y)
    if x.dtype.kind == "i":
        quotient = select(apply("eq", y, -1), -x, quotient)
    return select(apply("eq", y, 0), -1, quotient)


@imports("rem")
def remainder(site: Site, x: Value, y: Value) -> Value:
    if x.type.is_inexact:
        return apply("arith.remf", x, y)
    op = "arith.remui" if x.dtype.kind == "u" else "arith.remsi"
    return select(apply("eq", y, 0), x, apply(op, x, make_safe(y)))


@imports("mulhi")
def multiply_high(site: Site, x: Value, y: Value) -> Value:
    op = "arith.mului_extended" if x.dtype.kind == "u" else "arith.mulsi_extended"
    return site.module.op(op, [broadcast(v, site.type.shape) for v in (x, y)], [site.type] * 2)[1]


@imports("shift_left", "shift_right_logical", "shift_right_arithmetic")
def shift(site: Site, x: Value, count: Value) -> Value:
    name, last = site.equation.primitive.name, 8 * x.dtype.itemsize - 1
    fits = cast(count, f"u{count.dtype.itemsize}") <= last
    count = select(fits, count, last)
    if name == "shift_right_arithmetic":
        return apply("shift_right_signed", x, count)
    return select(fits, x << count if name == "shift_left" else x >> count, 0)


@imports("integer_pow")
def integer_power(site: Site, x: Value, y: int) -> Value:
    factors = []
    for bit in f"{abs(y):b}"[::-1]:
        factors += [x] * int(bit)
        x = x * x
    power = functools.reduce(Value.__mul__, factors) if factors else site.module.full(site.type, 1)
    return 1 / power if y < 0 else power


@imports("pow")
def power(site: Site, x: Value, y: Value) -> Value:
    return apply("pow", x, cast(y, x.dtype))


@imports("select_n")
def select_n(site: Site, which: Value, *cases: Value) -> Value:
    chosen = cases[0]
    for i, case in enumerate(cases[1:]):
        chosen = select(which if which.dtype == bool else which > i, case, chosen)
    return chosen


@imports("convert_element_type")
def convert(site: Site, x: Value, **_: Any) -> Value:
    return cast(x, site.type.dtype)


@imports("bitcast_convert_type")
def reinterpret(site: Site, x: Value, new_dtype: Any) -> Value:
    return bitcast(stop_gradient(x), site.type.dtype)


@imports("reduce_precision", has_gradient=False)
def reduce_precision(site: Site, x: Value, exponent_bits: int, mantissa_bits: int) -> Value:
    """Rounds to even, and flushes what the narrower exponent cannot hold to 0 or infinity."""
    own, rounded = jnp.finfo(x.dtype), x
    if (dropped := own.nmant - mantissa_bits) > 0:
        bits = bitcast(x, f"u{x.dtype.itemsize}")
        bits = bits + (bits >> dropped & 1) + (2 ** (dropped - 1) - 1)
        rounded = bitcast(bits >> dropped << dropped, x.dtype)
    if exponent_bits < own.nexp:
        size, bias = apply("abs", rounded), 2 ** (exponent_bits - 1) - 1
        rounded = select(size < 2.0 ** (1 - bias), x * 0, rounded)
        rounded = select(size >= 2.0 ** (bias + 1), x * math.inf, rounded)
    return select(apply("is_nan", x), x, rounded)


@imports("eq_to", "le_to", "lt_to")
def compare_totally(site: Site, x: Value, y: Value) -> Value:
    def rank(v: Value) -> Value:
        if not v.type.is_inexact:
            return v
        bits = bitcast(v, f"i{v.dtype.itemsize}")
        return select(bits < 0, bits ^ int(np.iinfo(bits.dtype).max), bits)

    return apply(site.equation.primitive.name[:2], rank(x), rank(y))


@imports("regularized_incomplete_beta")
def incomplete_beta(site: Site, a: Value, b: Value, x: Value) -> Value:
    """With a parameter of 0 or infinity, all the mass is at one end."""
    at_0 = apply("eq", a, 0) | apply("eq", b, math.inf)
    at_1 = apply("eq", b, 0) | apply("eq", a, math.inf)
    is_step = (at_0 ^ at_1) & (a >= 0) & (b >= 0) & (x >= 0) & (x <= 1)
    step = cast(select(at_0, x > 0, x >= 1), x.dtype)
    return select(is_step, step, apply("betainc", a, b, x))


# The Bernoulli numbers B(2k) over (2k)!.
EULER_MACLAURIN = [
    b / math.factorial(2 * k)
    for k, b in enumerate(
        [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510], 1
    )
]


def sum_zeta(s: Value, q: Value) -> Value:
    """Hurwitz's zeta function, by the Euler-Maclaurin formula."""
    total = functools.reduce(Value.__add__, (apply("pow", q + k, -s) for k in range(10)))
    start = q + 10
    term = apply("pow", start, -s)
    total += term * (start / (s - 1) + 0.5)
    term = term * s / start
    for k, coefficient in enumerate(EULER_MACLAURIN):
        total += coefficient * term
        term = term * (s + (2 * k + 1)) * (s + (2 * k + 2)) / (start * start)
    is_pole = apply("eq", s, 1) | (q <= 0) & apply("eq", q, apply("floor", q))
    return select(s < 1, math.nan, select(is_pole, math.inf, total))


@imports("zeta", has_gradient=False)
def zeta(site: Site, s: Value, q: Value) -> Value:
    return sum_zeta(s, q)


@imports("polygamma", has_gradient=False)
def polygamma(site: Site, order: Value, x: Value) -> Value:
    if order.known is not None and is_uniform(order) and (n := order.known.flat[0]) in range(151):
        return broadcast(apply("polygamma", x, n=int(n)), site.type.shape)
    signs = 2 * apply("arith.remf", order, 2) - 1
    others = signs * apply("exp", apply("lgamma", order + 1)) * sum_zeta(order + 1, x)
    return select(apply("eq", order, 0), apply("digamma", x), others)
