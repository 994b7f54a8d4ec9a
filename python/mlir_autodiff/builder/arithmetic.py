# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Elementwise ops, conversions and reductions, with NumPy's element types."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._module import Extent, Operand, Type, Value
from .shapes import broadcast, is_small, is_uniform, join_shapes, move, pick, reshape, stack

COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge", "is_nan", "is_finite"}
REAL_VALUED = {"abs", "real", "imag", "angle"}

# The ops that the dialect lacks, and those for unsigned integers. These do not broadcast.
UPSTREAM = {
    "and": "arith.andi", "or": "arith.ori", "xor": "arith.xori", "shift_left": "arith.shli",
    "shift_right": "arith.shrui", "shift_right_signed": "arith.shrsi",
}  # fmt: skip
UNSIGNED = {"div": "arith.divui", "maximum": "arith.maxui", "minimum": "arith.minui"}
UNSIGNED_PREDICATES = {"lt": 6, "le": 7, "gt": 8, "ge": 9}

FOLDS: dict[str, Callable[..., Any]] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "neg": np.negative,
    "maximum": np.maximum, "minimum": np.minimum, "and": np.bitwise_and, "or": np.bitwise_or,
    "xor": np.bitwise_xor, "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal,
    "gt": np.greater, "ge": np.greater_equal,
}  # fmt: skip


def is_table(x: Value, result: Type) -> bool:
    """Whether `x` is a constant of integers that is written out, and no smaller than `result`."""
    return (
        x.known is not None
        and not (is_uniform(x) or x.type.is_inexact or result.is_inexact)
        and x.size >= math.prod(result.shape)
    )


def fold(function: Callable[..., Any], operands: Sequence[Value], result: Type) -> Value | None:
    """What NumPy's `function` gives, if the operands are small or uniform constants. Indices and
    masks may be large too, if the result takes the place of one."""
    known = [x.known for x in operands if x.known is not None]
    if len(known) < len(operands):
        return None
    if all(map(is_uniform, operands)):
        known = [np.asarray(array.flat[0]) for array in known]
    elif not is_small(result.shape) and not any(is_table(x, result) for x in operands):
        return None
    with np.errstate(all="ignore"):
        elements = np.asarray(function(*known)).astype(result.dtype)
    return operands[0].module.constant(np.broadcast_to(elements, result.shape))


def align(operands: Sequence[Operand]) -> tuple[list[Value], tuple[Extent, ...]]:
    first = next(x for x in operands if isinstance(x, Value))
    values = [first.like(x) for x in operands]
    if any(x.dtype != first.dtype for x in values):
        raise TypeError(f"the operands have the types {', '.join(str(x.dtype) for x in values)}")
    return values, join_shapes(*(x.shape for x in values))


def apply(name: str, *operands: Operand, **attributes: Any) -> Value:
    """An elementwise op of the dialect or of `UPSTREAM`, or any that is named with its dialect."""
    values, shape = align(operands)
    dtype = values[0].dtype
    if dtype.kind == "u" and name in UNSIGNED_PREDICATES:
        op, attributes = "arith.cmpi", {"predicate": UNSIGNED_PREDICATES[name]}
    else:
        op = UPSTREAM.get(name) or (UNSIGNED.get(name, name) if dtype.kind == "u" else name)
    if name in COMPARISONS:
        dtype = np.dtype(bool)
    elif name in REAL_VALUED:
        dtype = np.zeros((), dtype).real.dtype
    elif name == "complex":
        dtype = np.result_type(dtype, np.complex64)
    result = Type(shape, dtype)
    if name in FOLDS and (folded := fold(FOLDS[name], values, result)):
        return folded
    if "." in op:
        values = [broadcast(x, shape) for x in values]
    else:
        op = f"autodiff.{op}"
    return values[0].module.op(op, values, [result], **attributes)[0]


def select(condition: Value, x: Operand, y: Operand) -> Value:
    values, shape = align([x, y])
    result = Type(join_shapes(condition.shape, shape), values[0].dtype)
    if condition.known is not None and (condition.known.all() or not condition.known.any()):
        return broadcast(values[not condition.known.any()], result.shape)
    operands = [condition, *values]
    folded = fold(np.where, operands, result)
    return folded or condition.module.op("autodiff.select", operands, [result])[0]


def clip(x: Value, low: Operand, high: Operand) -> Value:
    return apply("minimum", apply("maximum", x, low), high)


def conj(x: Value) -> Value:
    return apply("conj", x) if x.dtype.kind == "c" else x


def stop_gradient(x: Value) -> Value:
    return apply("stop_gradient", x) if x.type.is_inexact and x.known is None else x


def cast(x: Value, dtype: DTypeLike) -> Value:
    """As `autodiff.cast`: integers wrap, and floats saturate on their way to integers."""
    result = Type(x.shape, dtype)
    old, new = x.dtype, result.dtype

    def convert(op: str, operand: Value = x) -> Value:
        return x.module.op(op, [operand], [result])[0]

    if old == new:
        return x
    if old.kind == "c" and new.kind not in "bc":
        return cast(apply("real", x), new)
    saturates = x.type.is_inexact and new.kind in "iu"
    if not saturates and (folded := fold(np.asarray, [x], result)):
        return folded
    if old.kind in "iu" and new.kind in "iu" and old.itemsize == new.itemsize:
        return replace(x, type=result, known=None if x.known is None else x.known.astype(new))
    if saturates and new.kind == "u":
        wide = cast(x, np.float64)
        is_large = wide >= 2.0 ** (8 * new.itemsize)
        return select(
            is_large, -1, convert("arith.fptoui", select((wide > 0) & ~is_large, wide, 0))
        )
    if old.kind == "u" and new.kind == "c":
        return cast(cast(x, np.finfo(new).dtype), new)
    if old.kind == "u" and result.is_inexact:
        return convert("arith.uitofp")
    is_widened = old.kind == "u" and new.itemsize > old.itemsize
    return convert("arith.extui" if is_widened else "autodiff.cast")


def bitcast(x: Value, dtype: DTypeLike) -> Value:
    """The same bits as real numbers of another type. Narrower ones gain a last axis, with the low
    bits first, and wider ones take that axis away."""
    new = np.dtype(dtype)
    old_bits, new_bits = np.dtype(f"u{x.dtype.itemsize}"), np.dtype(f"u{new.itemsize}")
    if old_bits == new_bits:
        if x.known is not None:
            return x.module.constant(x.known.view(new))
        if x.dtype == new or (x.dtype.kind in "iu" and new.kind in "iu"):
            return cast(x, new)
        return x.module.op("arith.bitcast", [stop_gradient(x)], [Type(x.shape, new)])[0]
    x = bitcast(x, old_bits)
    if new.itemsize < old_bits.itemsize:
        shifts = range(0, 8 * old_bits.itemsize, 8 * new.itemsize)
        return bitcast(stack([cast(x >> n, new_bits) for n in shifts], len(x.shape)), new)
    whole = cast(pick(x, -1, 0), new_bits)
    for i in range(1, x.shape[-1]):
        whole |= cast(pick(x, -1, i), new_bits) << 8 * i * old_bits.itemsize
    return bitcast(whole, new)


def flip_sign(x: Value) -> Value:
    """Maps unsigned integers to those that have the same order when read as signed, and back."""
    return x ^ 1 << 8 * x.dtype.itemsize - 1 if x.dtype.kind == "u" else x


def get_extreme(dtype: np.dtype[Any], largest: bool) -> complex:
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).max if largest else np.iinfo(dtype).min)
    return largest if dtype.kind == "b" else math.inf if largest else -math.inf


def reduce(kind: str, x: Value, axes: Sequence[int]) -> Value:
    """The `sum`, `prod`, `max` or `min` over `axes`. Over no elements, it is the identity."""
    shape = [n for axis, n in enumerate(x.shape) if axis not in axes]
    if x.size == math.prod(shape):
        return reshape(x, shape)
    if x.size == 0:
        identity = {"sum": 0, "prod": 1}.get(kind, get_extreme(x.dtype, kind == "min"))
        return x.module.full(Type(shape, x.dtype), identity)
    if kind in ("max", "min"):
        return flip_sign(move(f"reduce_{kind}", flip_sign(x), shape, axes=axes))
    return move(f"reduce_{kind}", x, shape, axes=axes)
