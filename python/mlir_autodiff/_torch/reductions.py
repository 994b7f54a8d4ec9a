# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Reductions, scans and sorts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..builder import Extent, Type, Value, shapes
from ..builder.arithmetic import apply, cast, flip_sign, reduce, select
from ..builder.shapes import move, reshape
from .importer import Site, imports, require, widen
from .structure import as_vector, make_index_type

Axes = int | Sequence[int] | None


def list_axes(x: Value, axes: Axes) -> list[int]:
    """None and an empty list both stand for all."""
    listed = [axes] if isinstance(axes, int) else axes or range(len(x.shape))
    return sorted(axis % len(x.shape) for axis in listed) if x.shape else []


def keep_axes(x: Value, axes: Sequence[int]) -> list[Extent]:
    return [1 if axis in axes else n for axis, n in enumerate(x.shape)]


def count(x: Value, axes: Sequence[int]) -> Value:
    return cast(x.module.measure(math.prod(x.shape[axis] for axis in axes)), x.dtype)


def average(x: Value, axes: Sequence[int]) -> Value:
    """The mean, with an extent of 1 for each of `axes`."""
    return reshape(reduce("sum", x, axes), keep_axes(x, axes)) / count(x, axes)


@imports("sum", "prod", "prims.sum", "prims.prod")
def total(site: Site, x: Value, axes: Axes = None, *args: Any, **kwargs: Any) -> Value:
    if axes == [] and site.node.op.namespace == "prims":
        return x
    kind, dtype = site.node.name, site.type.dtype
    x = widen(cast(x, dtype))
    return reduce(
        {"sum": "max", "prod": "min"}[kind] if dtype.kind == "b" else kind, x, list_axes(x, axes)
    )


@imports("mean")
def mean(site: Site, x: Value, axes: Axes = None, *args: Any, **kwargs: Any) -> Value:
    return average(widen(cast(x, site.type.dtype)), list_axes(x, axes))


@imports("amax", "amin", "prims.amax", "prims.amin")
def extreme(site: Site, x: Value, axes: Axes = None, *args: Any, **kwargs: Any) -> Value:
    return reduce(site.node.name[-3:], x, list_axes(x, axes))


@imports("any", "all", "_is_any_true", "_is_all_true")
def any_or_all(site: Site, x: Value, axes: Axes = None, *args: Any) -> Value:
    listed = [] if axes == [] else list_axes(x, axes)
    return reduce("max" if "any" in site.node.name else "min", cast(x, bool), listed)


@imports("argmax", "argmin")
def find_extreme(site: Site, x: Value, axis: int | None, *args: Any) -> Value:
    x, axis = (reshape(x, [x.size]), 0) if axis is None or not x.shape else (x, axis % len(x.shape))
    positions = make_index_type([*x.shape[:axis], *x.shape[axis + 1 :]])
    return site.module.tensor_op(
        f"arg{site.node.name[-3:]}", [flip_sign(x)], [positions], axis=axis
    )[0]


def pick_along(x: Value, positions: Value, axis: int) -> list[Value]:
    positions = reshape(positions, keep_axes(x, [axis % len(x.shape)]))
    return [move("take_along_axis", x, positions.shape, positions, axis=axis), positions]


@imports("max", "min")
def extreme_and_position(
    site: Site, x: Value, axis: int | None = None, *args: Any
) -> Value | list[Value]:
    if axis is None:
        return extreme(site, x)
    return pick_along(as_vector(x), find_extreme(site, x, axis), axis)


def find_variance(x: Value, axes: Sequence[int], correction: Any) -> list[Value]:
    centre = average(x, axes)
    squares = apply("square", apply("abs", x - centre) if x.dtype.kind == "c" else x - centre)
    return [
        reduce("sum", squares, axes) / apply("maximum", count(squares, axes) - correction, 0),
        centre,
    ]


@imports("var", "var_mean", "prims.var", has_gradient=False)
def variance(
    site: Site, x: Value, axes: Axes, correction: Any = None, **kwargs: Any
) -> list[Value]:
    return find_variance(widen(x), list_axes(x, axes), 1 if correction is None else correction)


@imports("linalg_vector_norm")
def norm(site: Site, x: Value, p: float, axes: Axes, *args: Any, **kwargs: Any) -> Value:
    if x.size == 0:
        return site.module.full(site.type)
    x = as_vector(x if x.dtype.kind == "c" else cast(x, site.type.dtype))
    listed, dtype = list_axes(x, axes), apply("abs", x).dtype
    result = Type(keep_axes(x, listed), dtype)
    return site.module.tensor_op("lp_norm", [x], [result], p=float(p), axes=listed, keep_dims=True)[
        0
    ]


@imports("logsumexp")
def logsumexp(site: Site, x: Value, axes: Axes, *args: Any) -> Value:
    x = as_vector(cast(x, site.type.dtype))
    listed = list_axes(x, axes)
    return move("logsumexp", x, keep_axes(x, listed), axes=listed, keep_dims=True)


@imports("_softmax", "_log_softmax", "cumsum", "cumprod")
def along_axis(site: Site, x: Value, axis: int, *args: Any, **kwargs: Any) -> Value:
    x = as_vector(cast(x, site.type.dtype))
    return move(site.node.name.lstrip("_"), x, x.shape, axis=axis)


@imports("_safe_softmax")
def safe_softmax(site: Site, x: Value, axis: int, dtype: Any) -> Value:
    """A row that is hidden throughout gives zeros."""
    x = as_vector(cast(x, site.type.dtype))
    axes = list_axes(x, axis)
    is_hidden = reshape(reduce("min", apply("eq", x, -math.inf), axes), keep_axes(x, axes))
    return select(is_hidden, 0, move("softmax", select(is_hidden, 0, x), x.shape, axis=axis))


@imports("logcumsumexp")
def logcumsumexp(site: Site, x: Value, axis: int) -> Value:
    return move("cumulative_logsumexp", as_vector(x), as_vector(x).shape, axis=axis)


def with_positions(name: str, x: Value, shape: Sequence[Extent], **attributes: Any) -> list[Value]:
    types = [Type(shape or [1], x.dtype), make_index_type(shape or [1])]
    values, positions = x.module.tensor_op(name, [flip_sign(as_vector(x))], types, **attributes)
    return [flip_sign(values), positions]


@imports("cummax", "cummin")
def running_extreme(site: Site, x: Value, axis: int) -> list[Value]:
    return with_positions(site.node.name, x, x.shape, axis=axis)


@imports("sort")
def sort(
    site: Site, x: Value, dim: int, descending: bool, stable: bool | None = None
) -> list[Value]:
    return with_positions("sort", x, x.shape, axis=dim, descending=descending)


@imports("topk")
def top_k(site: Site, x: Value, k: int, axis: int, largest: bool, is_sorted: bool) -> list[Value]:
    return with_positions("top_k", x, site.type.shape, k=int(k), axis=axis, smallest=not largest)


@imports("kthvalue")
def kth_value(site: Site, x: Value, k: Extent, axis: int, *args: Any) -> list[Value]:
    return [shapes.pick(y, axis, k - 1) for y in sort(site, x, axis, False)]


@imports("median", "nanmedian", has_gradient=False)
def median(site: Site, x: Value, axis: int | None = None, *args: Any) -> list[Value]:
    """NaN is sorted last. `median` gives the first NaN, and `nanmedian` leaves them out."""
    x, axis = (reshape(x, [x.size]), 0) if axis is None or not x.shape else (x, axis % len(x.shape))
    numbers = reduce("sum", cast(apply("eq", x, x), np.int64), [axis])
    middle = apply("maximum", numbers - 1, 0) / 2
    if site.node.name == "median":
        middle = select(numbers < site.module.measure(x.shape[axis]), numbers, middle)
    return pick_along(x, pick_along(sort(site, x, axis, False)[1], middle, axis)[0], axis)


@imports("searchsorted")
def search(
    site: Site,
    ordered: Value,
    x: Any,
    right: bool,
    side: str | None,
    sorter: Value | None,
    **kwargs: Any,
) -> Value:
    require(
        sorter is None and isinstance(x, Value) and x.dtype == ordered.dtype,
        "a sorter, or a mix of types",
    )
    return site.module.tensor_op(
        "searchsorted", [ordered, x], [make_index_type(x.shape)], right=right or side == "right"
    )[0]
