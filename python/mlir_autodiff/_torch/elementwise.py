# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Elementwise ops. Those that are missing here have a decomposition into these."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..builder import Value
from ..builder.arithmetic import apply, bitcast, cast, conj, select, stop_gradient
from ..builder.inverses import INVERSES
from ..builder.shapes import broadcast, reshape
from .graph import Variable, get_dtype
from .importer import Site, imports, require, widen

Formula = Callable[..., Value]


def promote(site: Site) -> np.dtype[Any]:
    """The type in which PyTorch would add the first two arguments."""

    def stand_in(x: Any) -> Any:
        if isinstance(x, Variable):
            return torch.empty([1] * len(x.sizes), dtype=x.dtype, device="meta")
        return {torch.SymInt: 0, torch.SymFloat: 0.0}.get(type(x), x)

    first, *others = map(stand_in, site.node.args[:2])
    return get_dtype(torch.result_type(first, others[0] if others else first))


def pointwise(
    *names: str, has_gradient: bool = True, of_operands: bool = False
) -> Callable[[Formula], Formula]:
    """Imports ops by a formula, whose tensors and scalars have been cast to the type of the result,
    or with `of_operands` to their common type. An op of `prims` of the same name is included."""

    def register(formula: Formula) -> Formula:
        @imports(*names, *(f"prims.{name}" for name in names), has_gradient=has_gradient)
        def handle(site: Site, *args: Any, **kwargs: Any) -> Value:
            dtype = widen(
                site.module.constant(0, promote(site) if of_operands else site.type.dtype)
            ).dtype
            given = [
                site.number(x, dtype) if x is not None and str(kind.type) in NUMERIC else x
                for x, kind in zip(args, site.node.op._schema.arguments, strict=False)
            ]
            return broadcast(formula(*given, **kwargs), site.type.shape)

        return formula

    return register


NUMERIC = {"Tensor", "Optional[Tensor]", "number", "Optional[number]"}

SAME_NAMES = """
    atan2 cos cosh digamma erf erfc erfinv exp expm1 hypot igamma igammac lgamma log log1p
    maximum minimum neg reciprocal relu rsqrt sin sinh sqrt tan
""".split()
OPS = {name: name for name in SAME_NAMES} | {
    "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "erf_inv": "erfinv",
    "i0": "bessel_i0", "special_i0e": "bessel_i0e",
    "special_i1": "bessel_i1", "special_i1e": "bessel_i1e",
}  # fmt: skip
# At a pole, a tie or a limit, PyTorch's formulas for these give other numbers than the dialect's.
OF_VALUE = {
    **{name: name for name in ["fmax", "fmin", "logaddexp", "sinc", "xlogy"]},
    **{
        f"{prefix}bessel_{n}": f"bessel_{n}"
        for prefix in ("", "special_")
        for n in ("j0", "j1", "y0", "y1")
    },
    **{f"special_modified_bessel_{n}": f"bessel_{n}" for n in ("i0", "i1", "k0", "k1")},
    **{f"special_scaled_modified_bessel_{n}": f"bessel_{n}e" for n in ("k0", "k1")},
    **{f"bessel_{n}": f"bessel_{n}" for n in ("i0", "i0e", "i1", "i1e")},
    "cbrt": "math.cbrt",
    "nextafter": "next_after",
}
for table in OPS, OF_VALUE:
    for name, op in table.items():
        pointwise(name, has_gradient=table is OPS)(functools.partial(apply, op))
for name in "eq", "ne", "lt", "le", "gt", "ge":
    pointwise(name, of_operands=True)(functools.partial(apply, name))


def round_with(op: str, x: Value) -> Value:
    return apply(op, x) if x.type.is_inexact else x


def invert(name: str, x: Value) -> Value:
    return INVERSES[name](x) if x.dtype.kind == "c" else apply(name, x)


for name in "ceil", "floor", "trunc":
    pointwise(name)(functools.partial(round_with, name))
for name in INVERSES:
    pointwise(name, has_gradient=False)(functools.partial(invert, name))
for name, base in ("log2", 2), ("log10", 10):
    pointwise(name)(lambda x, base=base: apply("log", x) / math.log(base))
for name in "and", "or", "xor":
    pointwise(f"logical_{name}")(functools.partial(apply, name))

pointwise("abs", of_operands=True)(lambda x: x if x.dtype.kind in "bu" else apply("abs", x))
pointwise("angle", of_operands=True, has_gradient=False)(lambda x: apply("angle", x))
pointwise("bitwise_not", "logical_not")(Value.__invert__)
pointwise("conj", "_conj", "conj_physical", "_conj_physical")(conj)
pointwise("_neg_view")(Value.__neg__)
pointwise("real", of_operands=True)(lambda x: apply("real", x))
pointwise("imag", of_operands=True)(lambda x: apply("imag", x))
pointwise("complex", of_operands=True)(lambda x, y: apply("complex", x, y))
pointwise("polar", of_operands=True, has_gradient=False)(
    lambda r, angle: apply("complex", r * apply("cos", angle), r * apply("sin", angle))
)
pointwise("isnan", of_operands=True)(lambda x: apply("ne", x, x))
pointwise("isfinite", of_operands=True)(lambda x: apply("is_finite", x))
pointwise("tanh")(lambda x: apply("tanh", x))
pointwise("silu")(lambda x: x * apply("sigmoid", x))
pointwise("polygamma")(lambda n, x: apply("polygamma", x, n=n))
pointwise("leaky_relu")(lambda x, slope: select(x > 0, x, x * slope))


def scale(x: Value, alpha: Any) -> Value:
    return x if alpha == 1 else x * alpha


@pointwise("add")
def add(x: Value, y: Value, alpha: Any = 1) -> Value:
    return x | y & bool(alpha) if x.dtype == bool else x + scale(y, alpha)


pointwise("sub")(lambda x, y, alpha=1: x - scale(y, alpha))
pointwise("rsub")(lambda x, y, alpha=1: y - scale(x, alpha))
pointwise("mul")(lambda x, y: x & y if x.dtype == bool else x * y)


@pointwise("exp2", has_gradient=False)
def exp2(x: Value) -> Value:
    return apply("exp", x * math.log(2)) if x.dtype.kind == "c" else apply("math.exp2", x)


@pointwise("sigmoid")
def sigmoid(x: Value) -> Value:
    return 1 / (1 + apply("exp", -x)) if x.dtype.kind == "c" else apply("sigmoid", x)


@pointwise("erfcx", has_gradient=False)
def scaled_erfc(x: Value) -> Value:
    """`exp(x^2) erfc(x)`. Its asymptotic series takes over before a factor overflows."""
    x = cast(x, np.float64)
    series = x.like(1)
    for k in 11, 9, 7, 5, 3, 1:
        series = 1 - k * series / (2 * x * x)
    return select(x < 25, apply("exp", x * x) * apply("erfc", x), series / (x * math.sqrt(math.pi)))


@pointwise("ndtri", has_gradient=False)
def normal_quantile(p: Value) -> Value:
    """In a tail, `2 p - 1` loses the digits of `p`, so Newton's method solves for `log(p)`."""
    p = cast(p, np.float64)
    tail = apply("minimum", p, 1 - p)
    x = apply("sqrt", -apply("log", tail))
    for _ in range(6):
        scaled = scaled_erfc(x)
        x += (
            (apply("log", scaled / 2) - x * x - apply("log", tail))
            * scaled
            * (math.sqrt(math.pi) / 2)
        )
    return math.sqrt(2) * select(
        (tail > 0) & (tail < 0.01), select(p < 0.5, -x, x), apply("erfinv", 2 * p - 1)
    )


@pointwise("gelu")
def gelu(x: Value, approximate: str) -> Value:
    if approximate == "none":
        return apply("gelu", x)
    return x * apply("sigmoid", math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))


@pointwise("fmod", has_gradient=False)
def fmod(x: Value, y: Value) -> Value:
    return apply("arith.remf", x, y) if x.type.is_inexact else x - x / y * y


def is_below_floor(rest: Value, y: Value) -> Value:
    """Whether a division that truncates, and leaves `rest`, has rounded up."""
    return apply("ne", rest, 0) & ((rest < 0) ^ (y < 0))


@pointwise("remainder", has_gradient=False)
def remainder(x: Value, y: Value) -> Value:
    rest = fmod(x, y)
    return select(is_below_floor(rest, y), rest + y, rest)


@pointwise("div")
def divide(x: Value, y: Value, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None:
        return x / y
    x, y = stop_gradient(x), stop_gradient(y)
    if rounding_mode == "trunc":
        return round_with("trunc", x / y)
    rest = fmod(x, y)
    quotient = round_with("round", (x - rest) / y) - cast(is_below_floor(rest, y), x.dtype)
    return select(apply("eq", y, 0), x / y, quotient)


pointwise("floor_divide")(functools.partial(divide, rounding_mode="floor"))


@pointwise("round")
def round_(x: Value, decimals: int = 0) -> Value:
    factor = 10.0 ** abs(decimals)
    if decimals:
        return (
            apply("round", x * factor) / factor
            if decimals > 0
            else apply("round", x / factor) * factor
        )
    return round_with("round", x)


@pointwise("sign", "sgn")
def sign(x: Value) -> Value:
    if x.dtype.kind == "c":
        return apply("sign", x)
    return (
        cast(x > 0, x.dtype)
        if x.dtype.kind in "bu"
        else cast(x > 0, x.dtype) - cast(x < 0, x.dtype)
    )


@pointwise("signbit", of_operands=True)
def signbit(x: Value) -> Value:
    return (bitcast(x, f"i{x.dtype.itemsize}") if x.type.is_inexact else x) < 0


@pointwise("pow")
def power(x: Value, y: Value) -> Value:
    exponent = y.known.item() if y.known is not None and not y.shape else None
    if exponent in (1, 2, 3):
        return functools.reduce(Value.__mul__, [x] * int(exponent.real))
    if exponent in (0.5, -0.5, -1) and x.type.is_inexact:
        return apply({0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}[exponent], x)
    return apply("pow", x, y)


@pointwise("clamp", "clamp_min", has_gradient=False)
def clamp(x: Value, low: Value | None, high: Value | None = None) -> Value:
    x = apply("maximum", x, low) if low else x
    return apply("minimum", x, high) if high else x


pointwise("clamp_max", has_gradient=False)(lambda x, high: clamp(x, None, high))


@pointwise("bitwise_left_shift", "shift_left", "__lshift__")
def shift_left(x: Value, count: Value) -> Value:
    fits = cast(count, f"u{x.dtype.itemsize}") < 8 * x.dtype.itemsize
    return select(fits, x << select(fits, count, 0), 0)


@imports("where", "prims.where")
def where(site: Site, condition: Value, x: Any, y: Any) -> Value:
    dtype = site.type.dtype
    return select(cast(condition, bool), site.number(x, dtype), site.number(y, dtype))


@imports("masked_fill")
def masked_fill(site: Site, x: Value, mask: Value, value: Any) -> Value:
    return where(site, mask, value, x)


@imports("fake_quantize_per_tensor_affine_cachemask", has_gradient=False)
def fake_quantize(site: Site, x: Value, step: float, zero: int, low: int, high: int) -> list[Value]:
    level = apply("round", widen(x) * float(1 / np.float32(step))) + zero
    return [
        (clamp(level, level.like(low), level.like(high)) - zero) * float(np.float32(step)),
        (level >= low) & (level <= high),
    ]


@imports("_assert_async", "_assert_scalar")
def check(site: Site, condition: Any, message: str = "an assertion has failed") -> list[Value]:
    holds = site.number(condition, bool)
    require(holds.size == 1, "an assertion of many elements")
    return site.module.op("cf.assert", [reshape(holds, ())], [], msg=message)


@imports("_assert_tensor_metadata", "sym_constrain_range", "sym_constrain_range_for_size")
def ignore(site: Site, *args: Any, **kwargs: Any) -> list[Value]:
    return []
