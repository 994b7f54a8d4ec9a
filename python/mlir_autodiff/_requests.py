# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Compiling derivatives other than the gradient, and batched calls."""

from collections.abc import Sequence
from typing import Any, Unpack

from ._functions import Derivative, Function, Options, ValueAndGrad, list_positions, unwrap
from ._modules import Source


class ValueAndTangent(Function):
    """A compiled entry with its `jvp`."""

    def __call__(self, *arguments: Any) -> tuple[Any, Any]:
        """What the entry returns, and the tangents of those results that are not integers."""
        results = self._call(arguments)
        count = len(results) - sum(result.is_inexact for result in self._code.results) // 2
        return unwrap(results[:count]), unwrap(results[count:])


def jvp(source: Source, wrt: int | Sequence[int] = 0, **options: Unpack[Options]) -> Function:
    """Compiles `f(*arguments, *tangents) -> (value, tangent)`, in forward mode."""
    return ValueAndTangent(source, options, list_positions(wrt), "jvp")


def vjp(source: Source, wrt: int | Sequence[int] = 0, **options: Unpack[Options]) -> Function:
    """Compiles `f(*arguments, *cotangents) -> (value, gradient)`, in reverse mode."""
    return ValueAndGrad(source, options, wrt, "vjp")


def hvp(source: Source, wrt: int | Sequence[int] = 0, **options: Unpack[Options]) -> Function:
    """Compiles `f(*arguments, *tangents)`, the Hessian times the tangents. It suits `hessp=`."""
    return Derivative(source, options, wrt, "hvp")


def jacobian(
    source: Source, wrt: int | Sequence[int] = 0, sparse: bool = False, **options: Unpack[Options]
) -> Function:
    """Compiles the Jacobian of the first result. It suits `jac=` of `least_squares`.

    A dense one has the result's axes and then the argument's. A sparse one is a `csr_array`.
    """
    return Derivative(source, options, wrt, "jacobian", sparse)


def hessian(
    source: Source, wrt: int = 0, sparse: bool = False, **options: Unpack[Options]
) -> Function:
    """Compiles the Hessian of the first result. It suits `hess=` of `minimize`."""
    return Derivative(source, options, wrt, "hessian", sparse)


def vmap(source: Source, over: int | Sequence[int] = 0, **options: Unpack[Options]) -> Function:
    """Compiles the entry for a batch. The arguments `over` and all results get a first axis."""
    return Function(source, options, list_positions(over, "over"), "vmap")
