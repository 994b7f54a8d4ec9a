# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Convolutions, and reductions over sliding windows."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from ..builder import Value, shapes
from ..builder.arithmetic import cast, get_extreme
from ..builder.shapes import move, reshape, transpose
from .importer import Refusal, Site, imports

Padding = Sequence[tuple[int, int]]


@imports("conv_general_dilated")
def convolve(
    site: Site,
    x: Value,
    w: Value,
    window_strides: Sequence[int],
    padding: Padding,
    lhs_dilation: Sequence[int],
    rhs_dilation: Sequence[int],
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
    **_: Any,
) -> Value:
    if len(window_strides) > 3:
        raise Refusal("a convolution may have at most three spatial axes")
    images, filters, order = dimension_numbers
    x, w = transpose(cast(x, site.type.dtype), images), transpose(cast(w, site.type.dtype), filters)
    shape = [site.type.shape[axis] for axis in order]
    if batch_group_count > 1:
        # Each group of the batch becomes a group of channels.
        x = reshape(x, [batch_group_count, shape[0], *x.shape[1:]])
        x = transpose(x, [1, 0, *range(2, len(x.shape))])
        x = reshape(x, [shape[0], batch_group_count * x.shape[2], *x.shape[3:]])
    x = shapes.spread(x, x.like(0), [0, 0, *(n - 1 for n in lhs_dilation)])
    # A convolution without spatial axes has one of extent 1 here.
    extra = [1] * (not window_strides)
    result = move(
        "conv", reshape(x, [*x.shape, *extra]), [*shape, *extra], reshape(w, [*w.shape, *extra]),
        strides=[*window_strides, *extra], dilations=[*rhs_dilation, *extra],
        padding=[*itertools.chain(*padding)] or None,
        groups=feature_group_count * batch_group_count,
    )  # fmt: skip
    return transpose(reshape(result, shape), np.argsort(order).tolist())


def reduce_windows(
    combine: Callable[..., Sequence[Any]],
    arrays: Sequence[Any],
    starts: Sequence[Any],
    window_dimensions: Sequence[int],
    window_strides: Sequence[int],
    padding: Padding,
    base_dilation: Sequence[int] = (),
    window_dilation: Sequence[int] = (),
    **_: Any,
) -> Sequence[Any]:
    """Combines shifted slices, one axis at a time. The last goes first, so that each window's
    elements meet in row-major order."""
    ones = [1] * len(window_dimensions)
    widths = [(*pair, gap - 1) for pair, gap in zip(padding, base_dilation or ones, strict=True)]
    arrays = [lax.pad(x, start, widths) for x, start in zip(arrays, starts, strict=True)]
    for axis in reversed(range(len(ones))):
        size, stride, step = (
            window_dimensions[axis],
            window_strides[axis],
            (window_dilation or ones)[axis],
        )
        span = arrays[0].shape[axis] - (size - 1) * step
        taps = (
            [lax.slice_in_dim(x, i * step, i * step + span, stride, axis) for x in arrays]
            for i in range(size)
        )
        arrays = functools.reduce(lambda a, b: list(combine(*a, *b)), taps)
    return arrays


def pick_in_windows(largest: bool, x: Any, *others: Any, **params: Any) -> Sequence[Any]:
    """The first extremum of `x` in each window, and the elements of `others` at its place."""

    def combine(*both: Any) -> list[Any]:
        a, b = both[: len(both) // 2], both[len(both) // 2 :]
        stays = (a[0] >= b[0] if largest else a[0] <= b[0]) | (a[0] != a[0])
        return [lax.select(stays, *pair) for pair in zip(a, b, strict=True)]

    starts = [
        np.array(get_extreme(x.dtype, not largest), x.dtype),
        *(np.zeros((), y.dtype) for y in others),
    ]
    return reduce_windows(combine, [x, *others], starts, **params)


@imports("reduce_window_sum")
def sum_windows(site: Site, x: Value, **params: Any) -> list[Value]:
    return site.expand(
        lambda x: reduce_windows(lambda a, b: [a + b], [x], [np.zeros((), x.dtype)], **params), x
    )


@imports("reduce_window_max", "reduce_window_min")
def pool(site: Site, x: Value, **params: Any) -> list[Value]:
    largest = site.equation.primitive.name.endswith("max")
    return site.expand(lambda x: pick_in_windows(largest, x, **params), x)


@imports("reduce_window", has_gradient=False)
def reduce_any_windows(
    site: Site, *operands: Value, jaxpr: Any, consts: Any, **params: Any
) -> list[Value]:
    def run(*given: Any) -> Sequence[Any]:
        combine = functools.partial(jax.core.eval_jaxpr, jaxpr, consts)
        for _ in range(given[0].ndim):
            combine = jax.vmap(combine)
        arrays, starts = given[: len(given) // 2], given[len(given) // 2 :]
        totals = reduce_windows(combine, arrays, starts, **params)
        return list(combine(*(lax.broadcast(x, totals[0].shape) for x in starts), *totals))

    return site.expand(run, *operands)


@imports("select_and_gather_add")
def push_pooling(
    site: Site, tangent: Value, x: Value, select_prim: Any, **params: Any
) -> list[Value]:
    largest = select_prim.name == "ge"
    return site.expand(
        lambda tangent, x: pick_in_windows(largest, x, tangent, **params)[1], tangent, x
    )


@imports("select_and_scatter_add")
def pull_pooling(
    site: Site, cotangent: Value, x: Value, select_prim: Any, **params: Any
) -> list[Value]:
    if not x.type.is_inexact:
        raise Refusal("it is a gradient, and is supported for floats only")

    def pull(cotangent: Any, x: Any) -> Any:
        return jax.vjp(lambda x: pick_in_windows(select_prim.name == "ge", x, **params)[0], x)[1](
            cotangent
        )

    return site.expand(pull, cotangent, x)
