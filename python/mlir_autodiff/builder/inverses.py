# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The inverse circular and hyperbolic functions of complex numbers, which the dialect lacks.

The formulas are from Kahan, "Branch cuts for complex elementary functions" (1987). The sign of a
zero chooses the side of a cut, so no step may add to an imaginary part or multiply by i.
"""

from collections.abc import Callable

from ._module import Value
from .arithmetic import apply, conj


def split(z: Value) -> tuple[Value, Value]:
    return apply("real", z), apply("imag", z)


def root(z: Value, shift: int) -> Value:
    """The square root of `z + shift`."""
    x, y = split(z)
    return apply("sqrt", apply("complex", x + shift, y))


def swap(z: Value) -> Value:
    return apply("complex", *split(z)[::-1])


def asin(z: Value) -> Value:
    low, high = root(-z, 1), root(z, 1)
    real = apply("atan2", apply("real", z), apply("real", low * high))
    return apply("complex", real, apply("asinh", apply("imag", conj(low) * high)))


def acos(z: Value) -> Value:
    low, high = root(-z, 1), root(z, 1)
    real = 2 * apply("atan2", apply("real", low), apply("real", high))
    return apply("complex", real, apply("asinh", apply("imag", conj(high) * low)))


def acosh(z: Value) -> Value:
    low, high = root(z, -1), root(z, 1)
    real = apply("asinh", apply("real", conj(low) * high))
    return apply("complex", real, 2 * apply("atan2", apply("imag", low), apply("real", high)))


def atanh(z: Value) -> Value:
    return (apply("log1p", z) - apply("log1p", -z)) * 0.5


INVERSES: dict[str, Callable[[Value], Value]] = {
    "acos": acos,
    "acosh": acosh,
    "asin": asin,
    "asinh": lambda z: swap(asin(swap(z))),
    "atan": lambda z: swap(atanh(swap(z))),
    "atanh": atanh,
}
