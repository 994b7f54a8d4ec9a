# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Products, factorizations and Fourier transforms."""

import string
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal

from ..builder import Type, Value, factors, shapes
from ..builder.arithmetic import cast, conj, select
from ..builder.shapes import move, swap_last, take
from .importer import Refusal, Site, imports


@imports("dot_general")
def dot_general(site: Site, x: Value, y: Value, dimension_numbers: Any, **_: Any) -> Value:
    (summed_x, summed_y), (batch_x, batch_y) = dimension_numbers
    left, right = (
        string.ascii_lowercase[: len(x.shape)],
        list(string.ascii_uppercase[: len(y.shape)]),
    )
    for own, other in zip([*summed_x, *batch_x], [*summed_y, *batch_y], strict=True):
        right[other] = left[own]
    kept = [
        *(left[axis] for axis in batch_x),
        *(a for a in left if a not in right),
        *filter(str.isupper, right),
    ]
    dtype = np.int32 if site.type.dtype == bool else site.type.dtype
    equation = f"{left},{''.join(right)}->{''.join(kept)}"
    product = move("einsum", cast(x, dtype), site.type.shape, cast(y, dtype), equation=equation)
    return cast(product, site.type.dtype)


def takes_hermitian_part(site: Site) -> bool:
    """Whether the operand is `(x + x^H) / 2`, as JAX makes it by default. For any other,
    JAX's gradient depends on which triangle the tangent is in."""

    def get_inputs(variable: Any, name: str) -> Sequence[Any]:
        equation = None if isinstance(variable, Literal) else site.producers.get(variable)
        return equation.invars if equation and equation.primitive.name == name else []

    match get_inputs(site.equation.invars[0], "div"):
        case [total, Literal()] if total.aval.dtype.kind == "f" and (
            terms := get_inputs(total, "add")
        ):
            rank = total.aval.ndim
            return list(get_inputs(terms[1], "transpose")) == [terms[0]] and tuple(
                site.producers[terms[1]].params["permutation"]
            ) == (*range(rank - 2), rank - 1, rank - 2)
    return False


def complete(site: Site, a: Value, lower: bool = True) -> Value:
    """The Hermitian matrices that have one triangle of `a`."""
    return a if takes_hermitian_part(site) else factors.mirror(a, lower)


@imports("cholesky", has_gradient=takes_hermitian_part)
def cholesky(site: Site, a: Value) -> Value:
    return move("cholesky", complete(site, a), a.shape)


@imports("triangular_solve")
def triangular_solve(
    site: Site,
    a: Value,
    b: Value,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
) -> Value:
    if unit_diagonal:
        a = select(factors.compare_axes(a, "eq"), 1, a)
    is_adjoint = transpose_a == left_side
    a, b = a if conjugate_a == is_adjoint else conj(a), b if left_side else swap_last(b)
    x = move("triangular_solve", a, b.shape, b, lower=lower, adjoint=is_adjoint)
    return x if left_side else swap_last(x)


@imports("tridiagonal_solve", has_gradient=False)
def tridiagonal_solve(
    site: Site, lower: Value, main: Value, upper: Value, b: Value, **_: Any
) -> Value:
    return move("tridiagonal_solve", upper, b.shape, main, lower, b)


@imports("lu")
def lu(site: Site, a: Value) -> list[Value]:
    packed, pivots = site.module.tensor_op("lu", [a], site.types[:2])
    return [packed, pivots, cast(factors.list_rows(packed, pivots), np.int32)]


@imports("lu_pivots_to_permutation")
def expand_pivots(site: Site, pivots: Value, permutation_size: int) -> Value:
    shape = [*pivots.shape[:-1], permutation_size, pivots.shape[-1]]
    return cast(factors.list_rows(site.module.full(Type(shape, np.float32)), pivots), np.int32)


def has_plain_gradient(site: Site) -> bool:
    return takes_hermitian_part(site) and site.equation.params["subset_by_index"] is None


@imports("eigh", has_gradient=has_plain_gradient)
def eigh(
    site: Site, a: Value, lower: bool, subset_by_index: Sequence[int] | None, **_: Any
) -> list[Value]:
    types = [Type(a.shape[:-1], site.types[1].dtype), a.type]
    results = site.module.tensor_op("eigh", [complete(site, a, lower)], types)
    start, stop = subset_by_index or (0, a.shape[-1])
    return [take(x, -1, start, stop) for x in reversed(results)]


@imports("eig", has_gradient=False)
def eig(
    site: Site,
    a: Value,
    compute_left_eigenvectors: bool,
    compute_right_eigenvectors: bool,
    **_: Any,
) -> list[Value]:
    values, right = site.module.tensor_op("eig", [a], [site.type, Type(a.shape, site.type.dtype)])
    results = [values]
    if compute_left_eigenvectors:
        left = conj(swap_last(move("inverse", right, a.shape)))
        results += site.expand(lambda x: x / jnp.linalg.norm(x, axis=-2, keepdims=True), left)
    return results + [right] * compute_right_eigenvectors


@imports("qr", has_gradient=False)
def qr(site: Site, a: Value, pivoting: bool, **_: Any) -> list[Value]:
    if pivoting:
        raise Refusal("QR with column pivoting is not supported")
    return factors.qr(a, site.type.shape[-1])


def gives_only_values(site: Site) -> bool:
    return not site.equation.params["compute_uv"]


@imports("svd", has_gradient=gives_only_values)
def svd(
    site: Site, a: Value, compute_uv: bool, subset_by_index: Sequence[int] | None, **_: Any
) -> list[Value]:
    *batch, m, n = a.shape
    k = min(m, n)
    if subset_by_index not in (None, (0, k)):
        raise Refusal("a subset of the singular values is not supported")
    types = [Type([*batch, m, k], a.dtype), site.type, Type([*batch, k, n], a.dtype)]
    u, values, vh = site.module.tensor_op("svd", [a], types)

    if not compute_uv:
        return [values]
    return [
        values,
        factors.extend_basis(u, site.types[1].shape[-1]),
        swap_last(factors.extend_basis(swap_last(vh), site.types[2].shape[-2])),
    ]


@imports("fft")
def fft(site: Site, x: Value, fft_type: Any, fft_lengths: Sequence[int]) -> Value:
    name = lax.FftType(fft_type).name.lower()
    length = [shapes.as_index(site.module.constant(fft_lengths[-1]))] * (name == "irfft")
    return site.module.tensor_op(name, [x, *length], site.types, signal_ndim=len(fft_lengths))[0]
