# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Ops that make, convert or rearrange tensors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..builder import Extent, Type, Value, is_static, shapes
from ..builder.arithmetic import apply, bitcast, cast, select, stop_gradient
from ..builder.factors import compare_axes
from ..builder.shapes import broadcast, move, reshape, transpose
from .importer import LINEAR, Site, imports, require

LINEAR.update(
    """
    _trilinear _unsafe_masked_index _unsafe_masked_index_put_accumulate _upsample_bicubic2d_aa
    _upsample_bilinear2d_aa _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d addcmul addmv addr alias_copy as_strided_copy block_diag
    channel_shuffle col2im diag_embed diagonal_backward diagonal_copy embedding_dense_backward
    expand_copy im2col linalg_cross mv narrow_copy permute_copy pixel_shuffle pixel_unshuffle
    reflection_pad1d reflection_pad2d reflection_pad3d repeat replication_pad1d replication_pad2d
    replication_pad3d rot90 select_backward slice_backward split_with_sizes_copy squeeze_copy stack
    t_copy take trace transpose_copy unbind_copy unfold_backward unfold_copy unsafe_split
    unsafe_split_with_sizes unsqueeze_copy upsample_bicubic2d upsample_bilinear2d upsample_linear1d
    upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_trilinear3d view_copy
    """.split()
)
SAME_ELEMENTS = """
    _local_scalar_dense _to_copy _unsafe_view alias clone lift lift_fresh_copy reshape prims.clone
    prims.collapse prims.collapse_view prims.convert_element_type prims.copy_strided
    prims.device_put prims.reshape prims.split_dim prims.squeeze prims.view_of
""".split()
ZEROS = """
    _efficientzerotensor empty empty_like empty_permuted empty_strided new_empty new_empty_strided
    new_zeros zero zeros zeros_like prims.empty prims.empty_permuted prims.empty_strided
""".split()


def as_vector(x: Value) -> Value:
    """PyTorch lets a tensor without axes have an axis 0."""
    return x if x.shape else reshape(x, [1])


@imports(*SAME_ELEMENTS)
def keep(site: Site, x: Value, *args: Any, **kwargs: Any) -> Value:
    if x.dtype.kind == "f" and site.type.dtype.kind == "u":
        # A negative number wraps.
        return cast(x, np.int64)
    return x


@imports("detach")
def detach(site: Site, x: Value) -> Value:
    return stop_gradient(x)


@imports("view", "prims.view_of_dtype")
def reinterpret(site: Site, x: Value, dtype: Any) -> Value:
    require(
        x.dtype.itemsize == site.type.dtype.itemsize
        and "c" not in x.dtype.kind + site.type.dtype.kind,
        "this change of type",
    )
    return bitcast(stop_gradient(x), site.type.dtype)


@imports(*ZEROS)
def zeros(site: Site, *args: Any, **kwargs: Any) -> Value:
    return site.module.full(site.type)


@imports("ones", "ones_like", "new_ones")
def ones(site: Site, *args: Any, **kwargs: Any) -> Value:
    return site.module.full(site.type, 1)


@imports(
    "fill",
    "full",
    "full_like",
    "new_full",
    "scalar_tensor",
    "prims.fill",
    "prims.full",
    "prims.full_like",
    "prims.scalar_tensor",
)
def fill(site: Site, *args: Any, **kwargs: Any) -> Value:
    return broadcast(site.number(args[-1], site.type.dtype), site.type.shape)


@imports("copy", "copy_", "prims.copy_to")
def copy(site: Site, _: Value, source: Any, *args: Any) -> Value:
    return fill(site, source)


@imports("expand")
def expand(site: Site, x: Value, *args: Any, **kwargs: Any) -> Value:
    return broadcast(x, site.type.shape)


@imports("prims.broadcast_in_dim")
def broadcast_in_dim(site: Site, x: Value, shape: Sequence[Extent], axes: Sequence[int]) -> Value:
    extents = dict(zip(axes, x.shape, strict=True))
    return broadcast(
        reshape(x, [extents.get(axis, 1) for axis in range(len(shape))]), site.type.shape
    )


@imports("arange", "prims.iota")
def arange(site: Site, *bounds: Any, start: Any = 0, step: Any = 1, **kwargs: Any) -> Value:
    start, step = bounds[0] if len(bounds) > 1 else start, bounds[2] if len(bounds) > 2 else step
    dtype = np.float64 if site.type.is_inexact else np.int64
    counts = cast(shapes.iota(site.module, site.type.shape, 0), dtype)
    return (
        counts
        if (start, step) == (0, 1)
        else site.number(start, dtype) + counts * site.number(step, dtype)
    )


@imports("eye")
def eye(site: Site, *args: Any, **kwargs: Any) -> Value:
    """PyTorch's decomposition may count in `uint16`, which nothing else computes in."""
    return compare_axes(site.module.full(site.type), "eq")


@imports("tril_indices", "triu_indices")
def list_triangle(site: Site, rows: int, columns: int, offset: int, **kwargs: Any) -> Value:
    return site.module.constant(np.stack(getattr(np, site.node.name)(rows, offset, columns)))


@imports("permute", "prims.transpose")
def permute(site: Site, x: Value, axes: Sequence[int]) -> Value:
    return transpose(x, [axis % len(axes) for axis in axes])


@imports("transpose", "t")
def swap(site: Site, x: Value, first: int = 0, second: int = -1) -> Value:
    order = list(range(len(as_vector(x).shape)))
    order[first], order[second] = order[second], order[first]
    return transpose(as_vector(x), order)


def find_start(site: Site, start: Any, extent: Extent, is_clamped: bool) -> Value:
    position, end = site.number(start or 0, np.int64), site.module.measure(extent)
    position = select(position < 0, position + end, position)
    return apply("minimum", apply("maximum", position, 0), end) if is_clamped else position


def take(
    site: Site,
    x: Value,
    axis: int,
    start: Any,
    count: Extent,
    step: int = 1,
    is_clamped: bool = True,
) -> Value:
    """`count` slices, from `start` as Python reads it."""
    if count == x.shape[axis] and step == 1:
        return x
    first = find_start(site, start, x.shape[axis], is_clamped)
    span = (count - 1) * step + 1
    if first.known is not None and is_static(count):
        return shapes.take(x, axis, int(first.known), int(first.known) + span, step)
    if step == 1:
        return shapes.narrow(x, axis, first, count)
    shape = list(x.shape)
    shape[axis] = count
    return move(
        "gather",
        x,
        shape,
        first + shapes.iota(site.module, [count], 0) * site.number(step, np.int64),
        axis=axis,
    )


@imports("slice")
def slice_(site: Site, x: Value, axis: int, start: Any, stop: Any, step: int) -> Value:
    count = site.type.shape[axis]
    if getattr(count, "is_Symbol", False) and count not in site.importer.symbols:
        first, end = (
            find_start(site, bound, x.shape[axis], True)
            for bound in (start, x.shape[axis] if stop is None else stop)
        )
        count = site.importer.name_extent((apply("maximum", end - first, 0) + (step - 1)) / step)
    return take(site, x, axis, start, count, step)


@imports("select")
def pick(site: Site, x: Value, axis: int, position: Any) -> Value:
    return take(site, x, axis, position, 1, is_clamped=False)


@imports("split", "split_with_sizes", "unbind")
def split(site: Site, x: Value, *args: Any) -> list[Value | None]:
    parts: list[Value | None] = []
    start, axis = 0, args[-1]
    for i, type in enumerate(site.types):
        count = 1 if site.node.name == "unbind" else type.shape[axis]
        parts.append(
            shapes.take(x, axis, start, start + count) if site.uses(i) and count != 0 else None
        )
        start += count
    return parts


@imports("slice_scatter")
def slice_scatter(
    site: Site, x: Value, part: Value, axis: int, start: Any, stop: Any, step: int
) -> Value:
    starts = [site.module.measure(0)] * len(x.shape)
    starts[axis], part = (
        find_start(site, start, x.shape[axis], site.node.name == "slice_scatter"),
        cast(part, x.dtype),
    )
    if part.size == 0:
        return x
    if step == 1:
        return shapes.insert(x, starts, part)
    gaps = [(step - 1) * (i == axis % len(x.shape)) for i in range(len(x.shape))]
    part = shapes.spread(part, part.like(0), gaps)
    is_new = shapes.iota(site.module, part.shape, axis % len(x.shape))
    return shapes.insert(
        x,
        starts,
        select(
            apply("eq", is_new / step * step, is_new), part, shapes.extract(x, starts, part.shape)
        ),
    )


@imports("select_scatter")
def select_scatter(site: Site, x: Value, part: Value, axis: int, position: Any) -> Value:
    shape = list(x.shape)
    shape[axis] = 1
    return slice_scatter(site, x, reshape(part, shape), axis, position, None, 1)


@imports("cat", "prims.cat")
def concatenate(site: Site, parts: Sequence[Value], axis: int) -> Value:
    return shapes.concat([cast(x, site.type.dtype) for x in parts if x.size != 0], axis)


@imports("flip", "prims.rev")
def flip(site: Site, x: Value, axes: Sequence[int]) -> Value:
    return move("reverse", x, x.shape, axes=axes) if axes and x.shape else x


@imports("roll")
def roll(site: Site, x: Value, shifts: Sequence[int], axes: Sequence[int]) -> Value:
    x = x if axes else reshape(x, [x.size])
    return move("roll", x, x.shape, shifts=[*map(int, shifts)], axes=axes or [0])


@imports("constant_pad_nd")
def pad(site: Site, x: Value, widths: Sequence[int], value: Any) -> Value:
    none = [0] * (len(x.shape) - len(widths) // 2)
    low, high = ([*none, *map(int, widths[side::2][::-1])] for side in (0, 1))
    return shapes.pad(x, site.number(value, x.dtype), low, high)


@imports("tril", "triu")
def triangle(site: Site, x: Value, offset: int) -> Value:
    return select(compare_axes(x, "ge" if site.node.name == "tril" else "le", int(offset)), x, 0)


@imports("diagonal")
def diagonal(site: Site, x: Value, offset: int, first: int, second: int) -> Value:
    return move("diagonal", x, site.type.shape, offset=offset, axis1=first, axis2=second)


@imports("diagonal_scatter")
def diagonal_scatter(site: Site, x: Value, values: Value, offset: int, *axes: int) -> Value:
    last = [axis % len(x.shape) for axis in axes]
    order = [*(axis for axis in range(len(x.shape)) if axis not in last), *last]
    x = transpose(x, order)
    return transpose(
        move("set_diagonal", x, x.shape, values, offset=offset), np.argsort(order).tolist()
    )


@imports("unfold")
def unfold(site: Site, x: Value, axis: int, size: int, step: int) -> Value:
    x = as_vector(x)
    axis, box = (
        axis % len(x.shape),
        [site.type.shape[axis % len(x.shape)] if len(site.type.shape) > 1 else 1, size],
    )
    positions = shapes.iota(site.module, box, 0) * step + shapes.iota(site.module, box, 1)
    windows = move("gather", x, [*x.shape[:axis], *box, *x.shape[axis + 1 :]], positions, axis=axis)
    return transpose(windows, [*(i for i in range(len(windows.shape)) if i != axis + 1), axis + 1])


@imports("as_strided", has_gradient=False)
def as_strided(
    site: Site, x: Value, shape: Sequence[Extent], strides: Sequence[Extent], offset: Extent
) -> Value:
    """The recorder has made sure that `x` is the whole memory, in order."""
    positions = broadcast(site.module.measure(offset or 0), shape)
    for axis, stride in enumerate(strides):
        positions += shapes.iota(site.module, shape, axis) * site.module.measure(stride)
    return move("gather", reshape(x, [math.prod(x.shape)]), shape, positions)


@imports("view_as_real")
def view_as_real(site: Site, z: Value) -> Value:
    return shapes.stack([apply("real", z), apply("imag", z)], len(z.shape))


@imports("view_as_complex")
def view_as_complex(site: Site, x: Value) -> Value:
    return apply("complex", shapes.pick(x, -1, 0), shapes.pick(x, -1, 1))


def make_index_type(shape: Sequence[Extent]) -> Type:
    return Type(shape, np.int64)
