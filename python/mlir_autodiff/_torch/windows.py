# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Convolutions, pooling and sampling."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..builder import Value
from ..builder.arithmetic import apply, cast, reduce, select
from ..builder.shapes import broadcast, move, pick, reshape
from .importer import Site, imports, require, widen
from .indexing import gather
from .reductions import pick_along
from .structure import make_index_type


def for_each_axis(numbers: Sequence[int], rank: int) -> list[int]:
    return [*map(int, numbers)] * (rank // len(numbers))


@imports("convolution")
def convolve(
    site: Site,
    x: Value,
    w: Value,
    bias: Value | None,
    strides: Sequence[int],
    padding: Sequence[int],
    dilations: Sequence[int],
    is_transposed: bool,
    extra: Sequence[int],
    groups: int,
) -> Value:
    rank = len(x.shape) - 2
    pairs = zip(for_each_axis(padding, rank), for_each_axis(extra, rank), strict=True)
    y = move(
        "conv_transpose" if is_transposed else "conv", x, site.type.shape, w, groups=int(groups),
        strides=for_each_axis(strides, rank), dilations=for_each_axis(dilations, rank),
        padding=[n for width, more in pairs for n in (width, width - more * is_transposed)],
    )  # fmt: skip
    return y + reshape(bias, [bias.size, *[1] * rank]) if bias else y


class Windows:
    """The windows of a pooling op, along each of its last `rank` axes."""

    def __init__(
        self,
        site: Site,
        sizes: Sequence[int],
        strides: Sequence[int],
        padding: Sequence[int],
        ceils: bool,
    ) -> None:
        self.site, self.ceils = site, ceils
        self.rank = get_rank(site)
        self.sizes, self.strides, self.padding = (
            for_each_axis(x, self.rank) for x in (sizes, strides or sizes, padding)
        )
        self.extents, self.counts = (
            site.node.operands[0].type.shape[-self.rank :],
            site.type.shape[-self.rank :],
        )

    def pool(self, name: str, x: Value) -> Value:
        """With `ceils`, the last window may reach beyond the padding."""
        widths = []
        for size, stride, width, extent, count in zip(
            self.sizes, self.strides, self.padding, self.extents, self.counts, strict=True
        ):
            widths += [
                width,
                max(width, (count - 1) * stride + size - extent - width) if self.ceils else width,
            ]
        leading = [1, *x.shape][-self.rank - 2 : -self.rank]
        images = reshape(x, [*leading, *self.extents])
        return move(
            name,
            images,
            [*leading, *self.counts],
            window=self.sizes,
            strides=self.strides,
            padding=widths,
        )

    def list_positions(self, dilations: Sequence[int] = (1,)) -> list[NDArray[np.int64]]:
        """For each axis, a row of positions for each window. Those of the padding are out of
        range."""
        parts = zip(
            self.counts,
            self.strides,
            self.sizes,
            for_each_axis(dilations, self.rank),
            self.padding,
            strict=True,
        )
        return [
            np.arange(count)[:, None] * stride + np.arange(size) * step - width
            for count, stride, size, step, width in parts
        ]


def get_rank(site: Site) -> int:
    return 3 if "3d" in site.node.name else 2


def list_adaptive_positions(site: Site, x: Value) -> list[NDArray[np.int64]]:
    """The same for windows of varying sizes, which cover each axis evenly."""
    rank, positions = get_rank(site), []
    for extent, count in zip(x.shape[-rank:], site.type.shape[-rank:], strict=True):
        starts, ends = (
            np.arange(count) * extent // count,
            -(-np.arange(1, count + 1) * extent // count),
        )
        rows = starts[:, None] + np.arange(max(ends - starts))
        positions.append(np.where(rows < ends[:, None], rows, -1))
    return positions


def find_largest(x: Value, positions: Sequence[NDArray[np.int64]]) -> list[Value]:
    """The first largest element of each window, and its position in the flattened image."""
    rank = len(positions)
    leading, extents = x.shape[:-rank], x.shape[-rank:]
    flat = np.zeros((1, 1), np.int64)
    for rows, extent in zip(positions, extents, strict=True):
        # A place of the padding repeats the window's first element, which cannot change the result.
        is_inside = (rows >= 0) & (rows < extent)
        rows = np.where(
            is_inside,
            rows,
            rows[np.arange(len(rows)), is_inside.argmax(1), None].clip(0, extent - 1),
        )
        flat = (flat[:, None, :, None] * extent + rows[:, None]).reshape(len(flat) * len(rows), -1)
    table = x.module.constant(flat)
    windows = gather(reshape(x, [*leading, math.prod(extents)]), table, -1)
    (best,) = x.module.tensor_op(
        "argmax", [windows], [make_index_type(windows.shape[:-1])], axis=-1
    )
    return [pick_along(y, best, -1)[0] for y in (windows, broadcast(table, windows.shape))]


@imports("max_pool2d_with_indices", "max_pool3d_with_indices")
def max_pool(
    site: Site,
    x: Value,
    sizes: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[int],
    dilations: Sequence[int],
    ceils: bool,
) -> list[Value]:
    windows = Windows(site, sizes, strides, padding, ceils)
    if site.uses(1) or set(dilations) != {1} or not x.type.is_inexact:
        return find_largest(x, windows.list_positions(dilations))
    return [windows.pool("max_pool", x)]


@imports("adaptive_max_pool2d", "adaptive_max_pool3d")
def adaptive_max_pool(site: Site, x: Value, counts: Sequence[int]) -> list[Value]:
    return find_largest(x, list_adaptive_positions(site, x))


@imports("avg_pool2d", "avg_pool3d")
def average_pool(
    site: Site,
    x: Value,
    sizes: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[int],
    ceils: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Value:
    windows = Windows(site, sizes, strides, padding, ceils)
    means, area = windows.pool("avg_pool", widen(x)), math.prod(windows.sizes)
    if divisor:
        return means * (area / divisor)
    if not ceils and (counts_padding or not any(padding)):
        return means
    counts = [
        ((rows >= -width * counts_padding) & (rows < extent + width * counts_padding)).sum(1)
        for rows, width, extent in zip(
            windows.list_positions(), windows.padding, windows.extents, strict=True
        )
    ]
    return means * site.module.constant(
        area / functools.reduce(np.multiply.outer, counts), means.dtype
    )


@imports("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def adaptive_average_pool(site: Site, x: Value, counts: Sequence[int]) -> Value:
    x = widen(x)
    for axis, rows in enumerate(list_adaptive_positions(site, x), len(x.shape) - get_rank(site)):
        trailing = [1] * (len(x.shape) - axis - 1)
        is_inside = site.module.constant((rows >= 0).reshape(*rows.shape, *trailing))
        terms = select(is_inside, gather(x, site.module.constant(rows), axis), 0)
        x = reduce("sum", terms, [axis + 1]) / site.module.constant(
            (rows >= 0).sum(1).reshape(-1, *trailing), x.dtype
        )
    return x


def find_source(position: Value, extent: Value, padding: int, aligns: bool) -> Value:
    """Where a sample is read. `padding` 1 clips that into the image, and 2 reflects it.
    At an edge of the image, PyTorch then passes no gradient."""
    if padding == 2:
        low, span = (0.0, extent - 1) if aligns else (-0.5, extent)
        distance = select(position < low, low - position, position - low)
        turns = apply("floor", distance / span)
        rest = distance - turns * span
        position = select(
            span > 0, low + select(apply("floor", turns / 2) * 2 < turns, span - rest, rest), 0
        )
    return (
        select(position <= 0, 0, select(position >= extent - 1, extent - 1, position))
        if padding
        else position
    )


@imports("grid_sampler_2d", "grid_sampler_3d")
def sample_grid(site: Site, x: Value, grid: Value, mode: int, padding: int, aligns: bool) -> Value:
    require(mode < 2, "bicubic sampling")
    (count, channels, *extents), points = x.shape, math.prod(grid.shape[1:-1])
    images, grid = (
        reshape(widen(x), [count, channels, math.prod(extents)]),
        reshape(widen(grid), [count, 1, points, len(extents)]),
    )
    # Each tap has a position in the flattened image, whether that is inside, and a weight.
    taps = [(site.module.measure(0), site.module.constant(True), grid.like(1))]
    for axis, extent in enumerate(map(site.module.measure, extents)):
        size, unit = cast(extent, grid.dtype), pick(grid, -1, len(extents) - 1 - axis) + 1
        source = find_source(
            unit / 2 * (size - 1) if aligns else (unit * size - 1) / 2, size, padding, aligns
        )
        below = apply("round" if mode else "floor", source)
        sides = (
            [(below, grid.like(1))]
            if mode
            else [(below, below + 1 - source), (below + 1, source - below)]
        )
        taps = [
            (
                flat * extent + cast(at, np.int64),
                is_inside & (at >= 0) & (at < size),
                weight * share,
            )
            for flat, is_inside, weight in taps
            for at, share in sides
        ]
    shape, total = [count, channels, points], images.like(0)
    for flat, is_inside, weight in taps:
        read = move(
            "take_along_axis", images, shape, broadcast(select(is_inside, flat, 0), shape), axis=2
        )
        total += select(is_inside, read, 0) * weight
    return total
