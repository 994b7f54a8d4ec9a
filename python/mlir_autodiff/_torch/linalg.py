# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Products, factorizations and Fourier transforms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..builder import Attribute, Extent, Type, Value, factors, shapes
from ..builder.arithmetic import apply, cast, conj, reduce, select, stop_gradient
from ..builder.shapes import broadcast, join_shapes, move, reshape, swap_last, transpose
from .graph import Rule
from .importer import H, Site, imports, require, widen

LINALG_ERROR = "the factorization has failed: "
"""How the message of a failed factorization begins."""


def takes_sparse(handler: H) -> H:
    handler.takes_sparse = True  # type: ignore[attr-defined]
    return handler


@imports("mm", "bmm", "mv", "dot")
@takes_sparse
def multiply(site: Site, a: Value, b: Value) -> Value:
    require(not b.spelling, "a sparse second factor")
    shape = [*a.shape[:-1], *b.shape[-1:][: len(b.shape) - 1]]
    if a.spelling:
        return site.module.op("autodiff.sparse_matmul", [a, b], [Type(shape, b.dtype)])[0]
    return move("matmul", a, shape, b)


@imports("addmm", "baddbmm", "addbmm", "_sparse_addmm")
@takes_sparse
def multiply_and_add(site: Site, x: Value, a: Value, b: Value, beta: Any, alpha: Any) -> Value:
    require(not x.spelling, "a sparse term")
    product = widen(multiply(site, a, b))
    product = reduce("sum", product, [0]) if site.node.name == "addbmm" else product
    product = product if alpha == 1 else product * alpha
    return product if beta == 0 else product + (widen(x) if beta == 1 else widen(x) * beta)


# Hugging Face has its own op for the same product on a CPU.
@imports("_grouped_mm", "transformers.grouped_mm_fallback")
def multiply_groups(
    site: Site,
    rows: Value,
    matrices: Value,
    ends: Value | None,
    bias: Value | None = None,
    *args: Any,
) -> Value:
    """Each run of rows meets its own matrix, as in a mixture of experts."""
    require(
        bool(ends) and not bias and (len(rows.shape), len(matrices.shape)) == (2, 3), "this form"
    )
    assert ends
    zero, result = site.module.measure(0), site.module.full(Type(site.type.shape, rows.dtype))
    start = zero
    for group in range(ends.size):
        end = cast(shapes.pick(ends, 0, group), np.int64)
        run = shapes.narrow(rows, 0, start, site.importer.name_extent(end - start))
        result, start = (
            shapes.insert(
                result, [start, zero], multiply(site, run, shapes.pick(matrices, 0, group))
            ),
            end,
        )
    return result


@imports("_cdist_forward")
def distances(site: Site, a: Value, b: Value, p: float, mode: int | None) -> Value:
    return move("cdist", a, site.type.shape, b, p=float(p))


@imports("_pdist_forward")
def pairwise_distances(site: Site, a: Value, p: float) -> Value:
    count = int(a.shape[0])
    pairs = site.module.constant(np.stack(np.triu_indices(count, 1), 1))
    return move(
        "gather_nd", move("cdist", a, [count, count], a, p=float(p)), site.type.shape, pairs
    )


def read_triangle(site: Site, a: Value, lower: bool) -> Value:
    """The Hermitian matrices of one triangle. PyTorch shares their gradient among both."""
    old = site.node.operands[0]
    new, cotangent = old.like(False), old.like(True)
    rule = Rule([cotangent], [], [cotangent])
    (result,) = site.importer.attach(
        lambda own: [factors.mirror(own[old], lower)], [new], [old], {old: a}, rule, site.order
    )
    assert result
    return result


def find_failures(x: Value, count: int = 2) -> Value:
    """LAPACK's `info`, as far as the dialect's NaN tells it."""
    return reduce("max", apply("is_nan", x), range(len(x.shape) - count, len(x.shape)))


@imports("_linalg_check_errors")
def check_errors(site: Site, info: Value, name: str, **kwargs: Any) -> list[Value]:
    holds = reduce("min", apply("eq", info, 0), range(len(info.shape)))
    message = f"{LINALG_ERROR}{name} met a matrix that is singular or not positive definite"
    return site.module.op("cf.assert", [holds], [], msg=message)


def count_pivots(a: Value) -> Extent:
    m, n = a.shape[-2:]
    return m if m == n else min(m, n)


def find_zero_pivot(site: Site, packed: Value, is_checked: bool) -> Value:
    batch, count = packed.shape[:-2], count_pivots(packed)
    if count == 0:
        return site.module.full(Type(batch, np.int32))
    diagonal = move("diagonal", stop_gradient(packed), [*batch, count])
    is_zero = apply("eq", diagonal, 0)
    first = site.module.tensor_op("argmax", [is_zero], [Type(batch, np.int64)], axis=-1)[0]
    info = select(reduce("max", is_zero, [len(batch)]), first + 1, 0)
    return report(site, info, is_checked)


def report(site: Site, info: Value, is_checked: bool) -> Value:
    if is_checked:
        check_errors(site, info, site.node.name)
    return info


# For complex numbers, PyTorch's gradient need not be Hermitian.
@imports("linalg_cholesky_ex", has_gradient=lambda node: not node.results[0].dtype.is_complex)
def cholesky(site: Site, a: Value, upper: bool, check_errors: bool) -> list[Value]:
    factor = move("cholesky", read_triangle(site, a, not upper), a.shape, upper=upper)
    return [factor, report(site, find_failures(factor), check_errors)]


@imports("cholesky_solve", has_gradient=False)
def cholesky_solve(site: Site, b: Value, factor: Value, upper: bool) -> Value:
    return move("cholesky_solve", b, site.type.shape, factor, upper=upper)


@imports("cholesky_inverse", has_gradient=False)
def cholesky_inverse(site: Site, factor: Value, upper: bool) -> Value:
    return move("cholesky_inverse", factor, factor.shape, upper=upper)


def solve_with(
    name: str, a: Value, b: Value, left: bool = True, adjoint: bool = False, **attributes: Any
) -> Value:
    """`x @ a = b` is `a^H @ x^H = b^H`."""
    b = b if left else conj(swap_last(b))
    shape = [*join_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:]]
    x = move(name, a, shape, b, adjoint=adjoint == left, **attributes)
    return x if left else conj(swap_last(x))


def with_unit_diagonal(a: Value) -> Value:
    return select(factors.compare_axes(a, "eq"), 1, a)


@imports("linalg_solve_triangular")
def solve_triangular(
    site: Site, a: Value, b: Value, upper: bool, left: bool, unitriangular: bool
) -> Value:
    return solve_with(
        "triangular_solve", with_unit_diagonal(a) if unitriangular else a, b, left, lower=not upper
    )


@imports("triangular_solve")
def triangular_solve(
    site: Site, b: Value, a: Value, upper: bool, is_transposed: bool, is_unit: bool
) -> list[Value]:
    x = solve_triangular(
        site, swap_last(a) if is_transposed else a, b, upper != is_transposed, True, is_unit
    )
    return [x, broadcast(a, site.types[1].shape)]


def factor_lu(a: Value) -> list[Value]:
    pivots = Type([*a.shape[:-2], count_pivots(a)], np.int32)
    return a.module.tensor_op("lu", [a], [a.type, pivots])


def give_lu(site: Site, a: Value, first: int) -> list[Value | None]:
    """The factors that some ops return for their own gradients, if outputs from `first` on are
    used."""
    if not (site.uses(first) or site.uses(first + 1)):
        return [None, None]
    packed, pivots = factor_lu(stop_gradient(a))
    return [packed, pivots + 1]


@imports("_linalg_solve_ex")
def solve(site: Site, a: Value, b: Value, left: bool, check_errors: bool) -> list[Value | None]:
    is_vector = len(b.shape) == 1 or b.shape == a.shape[:-1]
    x = solve_with("solve", a, reshape(b, [*b.shape, 1]) if is_vector else b, left)
    return [
        x,
        *give_lu(site, a, 1),
        find_zero_pivot(site, factor_lu(stop_gradient(a))[0], check_errors),
    ]


@imports("linalg_inv_ex")
def inverse(site: Site, a: Value, check_errors: bool) -> list[Value]:
    return [
        move("inverse", a, a.shape),
        find_zero_pivot(site, factor_lu(stop_gradient(a))[0], check_errors),
    ]


@imports("_linalg_det")
def determinant(site: Site, a: Value) -> list[Value | None]:
    return [move("det", a, site.type.shape), *give_lu(site, a, 1)]


@imports("_linalg_slogdet")
def log_determinant(site: Site, a: Value) -> list[Value | None]:
    return [*site.module.tensor_op("slogdet", [a], site.types[:2]), *give_lu(site, a, 2)]


@imports("linalg_lu_factor_ex")
def lu_factor(site: Site, a: Value, pivot: bool, check_errors: bool) -> list[Value]:
    require(pivot, "LU without pivoting")
    packed, pivots = factor_lu(a)
    return [packed, pivots + 1, find_zero_pivot(site, packed, check_errors)]


@imports("lu_unpack")
def lu_unpack(site: Site, packed: Value, pivots: Value, *wanted: bool) -> list[Value]:
    require(all(wanted), "a part of the factors")
    return site.module.tensor_op("lu_unpack", [packed, pivots - 1], site.types)


@imports("linalg_lu")
def lu(site: Site, a: Value, pivot: bool) -> list[Value]:
    packed, pivots, _ = lu_factor(site, a, pivot, False)
    return lu_unpack(site, packed, pivots)


@imports("linalg_lu_solve")
def lu_solve(
    site: Site, packed: Value, pivots: Value, b: Value, left: bool, adjoint: bool
) -> Value:
    if not left:
        return conj(
            swap_last(lu_solve(site, packed, pivots, conj(swap_last(b)), True, not adjoint))
        )
    shape = [*join_shapes(packed.shape[:-2], b.shape[:-2]), *b.shape[-2:]]
    rows = factors.list_rows(packed, pivots - 1)
    rows = site.module.tensor_op("argsort", [rows], [rows.type])[0] if adjoint else rows

    def permute(x: Value) -> Value:
        return move(
            "take_along_axis",
            broadcast(x, shape),
            shape,
            broadcast(reshape(rows, [*rows.shape, 1]), shape),
            axis=-2,
        )

    x = b if adjoint else permute(b)
    for lower in (False, True) if adjoint else (True, False):
        x = solve_with(
            "triangular_solve",
            with_unit_diagonal(packed) if lower else packed,
            x,
            adjoint=adjoint,
            lower=lower,
        )
    return permute(x) if adjoint else x


@imports("linalg_matrix_exp")
def matrix_exp(site: Site, a: Value) -> Value:
    return move("matrix_exp", a, a.shape)


@imports("linalg_pinv")
def pseudo_inverse(
    site: Site, a: Value, atol: Value | None, rtol: Value | None, hermitian: bool
) -> Value:
    require(
        not hermitian and all(not x or (x.known is not None and x.size == 1) for x in (atol, rtol)),
        "this form",
    )
    require(not atol or not np.any(atol.known), "an absolute tolerance")
    return move("pinv", a, site.type.shape, rtol=rtol and float(np.asarray(rtol.known).item()))


@imports("_linalg_eigh")
def eigh(site: Site, a: Value, triangle: str, wants_vectors: bool) -> list[Value]:
    results = site.module.tensor_op(
        "eigh", [read_triangle(site, a, triangle.upper() == "L")], [site.type, a.type]
    )
    return results[: 1 + wants_vectors]


@imports("_linalg_svd", "prims.svd")
def svd(
    site: Site, a: Value, full_matrices: bool, wants_vectors: bool = True, **kwargs: Any
) -> list[Value | None]:
    *batch, m, n = a.shape
    k = site.types[1].shape[-1]
    u, values, vh = site.module.tensor_op(
        "svd", [a], [Type([*batch, m, k], a.dtype), site.types[1], Type([*batch, k, n], a.dtype)]
    )
    if not wants_vectors:
        return [None, values]
    if full_matrices:
        u, vh = factors.extend_basis(u, m), swap_last(factors.extend_basis(swap_last(vh), n))
    return [u, values, vh]


@imports("linalg_qr")
def qr(site: Site, a: Value, mode: str) -> list[Value | None]:
    q, r = factors.qr(a, site.types[1].shape[-2])
    return [None if mode == "r" else q, r]


def transform(
    name: str,
    x: Value,
    axes: Sequence[int],
    last: Extent | None = None,
    *others: Value,
    **attributes: Any,
) -> Value:
    """A transform without scaling, of which the dialect takes up to three axes at the end."""
    order = [*(axis for axis in range(len(x.shape)) if axis not in axes), *axes]
    x = transpose(x, order)
    dtype = apply("real", x).dtype if name == "irfft" else np.result_type(x.dtype, np.complex64)
    result = Type([*x.shape[:-1], x.shape[-1] if last is None else last], dtype)
    norm = Attribute(f"#autodiff.fft_norm<{'forward' if name[0] == 'i' else 'backward'}>")
    made = x.module.tensor_op(
        name, [x, *others], [result], signal_ndim=len(axes), norm=norm, **attributes
    )[0]
    return transpose(made, np.argsort(order).tolist())


def normalize(x: Value, extents: Sequence[Extent], power: int) -> Value:
    """Divides by the square root of the number of points, `power` times."""
    points = cast(x.module.measure(math.prod(extents)), np.float64)
    return x * cast(apply("rsqrt" if power == 1 else "reciprocal", points), x.dtype) if power else x


def transform_complex(x: Value, axes: Sequence[int], is_forward: bool) -> Value:
    for first in range(0, len(axes), 3):
        x = transform("fft" if is_forward else "ifft", x, axes[first : first + 3])
    return x


@imports("_fft_c2c")
def fft(site: Site, x: Value, axes: Sequence[int], power: int, is_forward: bool) -> Value:
    return normalize(
        transform_complex(x, axes, is_forward), [x.shape[axis] for axis in axes], power
    )


@imports("_fft_r2c")
def rfft(site: Site, x: Value, axes: Sequence[int], power: int, onesided: bool) -> Value:
    spectrum = transform("rfft", x, axes[-3:], site.type.shape[axes[-1]], onesided=onesided)
    return normalize(
        transform_complex(spectrum, axes[:-3], True), [x.shape[axis] for axis in axes], power
    )


@imports("_fft_c2r")
def irfft(site: Site, x: Value, axes: Sequence[int], power: int, length: Extent) -> Value:
    x = transform(
        "irfft",
        transform_complex(x, axes[:-3], False),
        axes[-3:],
        length,
        shapes.as_index(site.module.measure(length)),
    )
    return normalize(x, [x.shape[axis] for axis in axes], power)
