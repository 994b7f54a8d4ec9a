# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Gathers and scatters, and results whose sizes depend on data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..builder import Extent, Type, Value, shapes
from ..builder.arithmetic import apply, cast, get_extreme, reduce, select, stop_gradient
from ..builder.shapes import broadcast, join_shapes, move, reshape, transpose
from .importer import Site, imports, require
from .structure import as_vector, make_index_type


def forbid_negative(indices: Value) -> Value:
    """The dialect would count a negative index from the end. This makes it out of range."""
    indices = cast(indices, np.int64)
    return select(indices < 0, indices + np.iinfo(np.int32).min, indices)


def gather(x: Value, indices: Value, axis: int = 0) -> Value:
    axis %= len(x.shape)
    return move(
        "gather", x, [*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]], indices, axis=axis
    )


@imports("index_select")
def index_select(site: Site, x: Value, axis: int, indices: Value) -> Value:
    return gather(as_vector(x), forbid_negative(as_vector(indices)), axis)


@imports("gather")
def take_along(site: Site, x: Value, axis: int, indices: Value, sparse_grad: bool) -> Value:
    require(not sparse_grad, "a sparse gradient")
    indices = forbid_negative(as_vector(indices))
    return move("take_along_axis", as_vector(x), indices.shape, indices, axis=axis)


@imports("index_add")
def index_add(site: Site, x: Value, axis: int, indices: Value, terms: Value, alpha: Any) -> Value:
    x, terms = as_vector(x), as_vector(terms if alpha == 1 else terms * alpha)
    return move("index_add", x, x.shape, forbid_negative(as_vector(indices)), terms, axis=axis)


def mark_positions(indices: Value, x: Value, axis: int) -> Value:
    """A mask for `x`, of the slices at `indices` along `axis`."""
    none, ones = (
        x.module.full(Type(shape, np.int32), n)
        for shape, n in [([x.shape[axis]], 0), (indices.shape, 1)]
    )
    return reshape(
        move("index_add", none, none.shape, indices, ones) > 0,
        none.shape + (1,) * (len(x.shape) - axis - 1),
    )


@imports("index_fill")
def index_fill(site: Site, x: Value, axis: int, indices: Value, value: Any) -> Value:
    x = as_vector(x)
    return select(
        mark_positions(as_vector(indices), x, axis % len(x.shape)), site.number(value, x.dtype), x
    )


def fit_updates(site: Site, x: Value, indices: Value, updates: Any) -> tuple[Value, Value, Value]:
    """Of updates that are larger than the indices, a scatter takes the leading box."""
    indices = forbid_negative(as_vector(indices))
    if not isinstance(updates, Value):
        return as_vector(x), indices, broadcast(site.number(updates, x.dtype), indices.shape)
    starts = [site.module.measure(0)] * len(indices.shape)
    return as_vector(x), indices, shapes.extract(as_vector(updates), starts, indices.shape)


@imports("scatter_add")
def scatter_add(site: Site, x: Value, axis: int, indices: Value, updates: Any) -> Value:
    if indices.size == 0:
        return x
    x, indices, updates = fit_updates(site, x, indices, updates)
    return move("add_along_axis", x, x.shape, indices, updates, axis=axis)


@imports("scatter", has_gradient=False)
def scatter(
    site: Site, x: Value, axis: int, indices: Value, updates: Any, reduce: str | None = None
) -> Value:
    require(reduce != "multiply", "a scatter of products")
    if reduce or indices.size == 0:
        return scatter_add(site, x, axis, indices, updates)
    x, indices, updates = fit_updates(site, x, indices, updates)
    places = [
        indices if i == axis % len(x.shape) else shapes.iota(site.module, indices.shape, i)
        for i in range(len(x.shape))
    ]
    return move("scatter_nd", x, x.shape, shapes.stack(places, len(x.shape)), updates)


@imports("scatter_reduce", has_gradient=False)
def scatter_reduce(
    site: Site, x: Value, axis: int, indices: Value, updates: Value, kind: str, include_self: bool
) -> Value:
    require(
        kind != "prod" and (kind != "mean" or x.type.is_inexact), f"a scatter of the kind {kind}"
    )
    if indices.size == 0:
        return x
    x, indices, updates = fit_updates(site, x, indices, updates)
    zeros, ones = (
        site.module.full(Type(x.shape, np.int32)),
        site.module.full(Type(indices.shape, np.int32), 1),
    )
    counts = move("add_along_axis", zeros, x.shape, indices, ones, axis=axis)
    op, start = (kind[1:], get_extreme(x.dtype, kind == "amin")) if kind[0] == "a" else ("add", 0)
    result = move(
        f"{op}_along_axis",
        x if include_self else select(counts > 0, start, x),
        x.shape,
        indices,
        updates,
        axis=axis,
    )
    return (
        result / cast(apply("maximum", counts + int(include_self), 1), x.dtype)
        if kind == "mean"
        else result
    )


@imports("index_reduce", has_gradient=False)
def index_reduce(
    site: Site, x: Value, axis: int, indices: Value, updates: Value, kind: str, include_self: bool
) -> Value:
    shape = as_vector(updates).shape
    line = reshape(indices, [n if i == axis % len(shape) else 1 for i, n in enumerate(shape)])
    return scatter_reduce(site, x, axis, broadcast(line, shape), updates, kind, include_self)


def find_true(site: Site, mask: Value, count: Extent | None = None) -> list[Value]:
    """The coordinates of the elements that are not 0, as a vector for each axis."""
    flags = cast(cast(reshape(mask, [mask.size]), bool), np.int64)
    if count is None:
        count = site.importer.name_extent(reduce("sum", flags, [0]))
    ranks, wanted = move("cumsum", flags, flags.shape, axis=0), shapes.iota(site.module, [count], 0)
    (rest,) = site.module.tensor_op("searchsorted", [ranks, wanted], [wanted.type], right=True)
    coordinates = []
    for extent in map(site.module.measure, reversed(mask.shape[1:])):
        coordinates.append(rest - rest / extent * extent)
        rest = rest / extent
    return [rest, *reversed(coordinates)]


@imports("nonzero")
def nonzero(site: Site, x: Value) -> Value:
    return shapes.stack(find_true(site, x), 1)


class Subscript:
    """`x[indices]`. With the indexed axes in front, `places` has a row of coordinates for each
    slice."""

    def __init__(self, site: Site, x: Value, indices: Sequence[Value | None]) -> None:
        lines: list[Value | None] = []
        for index in indices:
            is_mask = index is not None and index.dtype in (bool, np.uint8)
            lines += (
                find_true(site, index) if index and is_mask else [index and cast(index, np.int64)]
            )
        self.axes = [axis for axis, line in enumerate(lines) if line]
        self.batch = join_shapes(*(line.shape for line in lines if line))
        self.given = [line for line in lines if line]
        self.lines = [broadcast(line, self.batch) for line in self.given]
        others = [axis for axis in range(len(x.shape)) if axis not in self.axes]
        self.order = [*self.axes, *others]
        self.shape = [*self.batch, *(x.shape[axis] for axis in others)]
        # The axes of the indices take the place of the indexed axes if those are neighbours.
        first = self.axes[0] if self.axes[-1] - self.axes[0] < len(self.axes) else 0
        self.first, rank = first, len(self.batch)
        self.result_order = [
            *range(rank, rank + first),
            *range(rank),
            *range(rank + first, len(self.shape)),
        ]

    @property
    def is_grid(self) -> bool:
        """Whether each index spans just its own axis of the result, as those of `np.ix_` do."""
        rank = len(self.axes)
        return self.axes[-1] - self.axes[0] + 1 == rank == len(self.batch) and all(
            (1,) * (rank - len(line.shape)) + line.shape
            == tuple(n if i == axis else 1 for i, n in enumerate(self.batch))
            for axis, line in enumerate(self.given)
        )

    @property
    def places(self) -> Value:
        return shapes.stack(self.lines, len(self.batch))

    def merge(self, x: Value, first: int) -> tuple[Value, Value]:
        """Merges the indexed axes of `x`, which start at `first`, and gives the indices into that
        axis."""
        end = first + len(self.axes)
        count = math.prod(x.shape[first:end])
        # Reading the positions checks each coordinate.
        positions = reshape(shapes.iota(x.module, [count], 0), x.shape[first:end])
        return (
            reshape(x, [*x.shape[:first], count, *x.shape[end:]]),
            move("gather_nd", positions, self.batch, self.places),
        )


@imports("index", "_unsafe_index")
def index(site: Site, x: Value, indices: Sequence[Value | None]) -> Value:
    subscript = Subscript(site, x, indices)
    if len(subscript.axes) == 1:
        return gather(x, subscript.lines[0], subscript.axes[0])
    if subscript.is_grid:
        # The last axis moves single elements, so it goes first, before `interpolate` adds rows.
        for axis, line in reversed([*zip(subscript.axes, subscript.given, strict=True)]):
            x = gather(x, reshape(line, [line.size]), axis)
        return x
    if subscript.first:
        return gather(*subscript.merge(x, subscript.first), subscript.first)
    slices = move("gather_nd", transpose(x, subscript.order), subscript.shape, subscript.places)
    return transpose(slices, subscript.result_order)


@imports("index_put", "_index_put_impl", "_unsafe_index_put", has_gradient=False)
def index_put(
    site: Site,
    x: Value,
    indices: Sequence[Value | None],
    updates: Value,
    accumulates: bool,
    *args: Any,
) -> Value:
    mask, updates = indices[0], cast(updates, x.dtype)
    if len(indices) == 1 and mask and mask.dtype == bool and updates.size == 1:
        new = reshape(updates, ())
        return select(
            reshape(mask, mask.shape + (1,) * (len(x.shape) - len(mask.shape))),
            x + new if accumulates else new,
            x,
        )
    subscript = Subscript(site, x, indices)
    updates = reshape(updates, updates.shape[max(len(updates.shape) - len(subscript.shape), 0) :])
    updates = broadcast(updates, [subscript.shape[axis] for axis in subscript.result_order])
    if accumulates and subscript.first:
        flat, rows = subscript.merge(x, subscript.first)
        sums = move("index_add", flat, flat.shape, rows, updates, axis=subscript.first)
        return reshape(sums, x.shape)
    updates = transpose(updates, np.argsort(subscript.result_order).tolist())
    moved = transpose(x, subscript.order)
    if accumulates:
        flat, rows = subscript.merge(moved, 0)
        moved = reshape(move("index_add", flat, flat.shape, rows, updates), moved.shape)
    else:
        moved = move("scatter_nd", moved, moved.shape, subscript.places, updates)
    return transpose(moved, np.argsort(subscript.order).tolist())


@imports("put", has_gradient=False)
def put(site: Site, x: Value, indices: Value, updates: Value, accumulates: bool) -> Value:
    line = [indices.size]
    return index_put(
        site, reshape(x, [x.size]), [reshape(indices, line)], reshape(updates, line), accumulates
    )


@imports("masked_select")
def masked_select(site: Site, x: Value, mask: Value) -> Value:
    shape = join_shapes(x.shape, mask.shape)
    x, mask = (reshape(broadcast(y, shape), [math.prod(shape)]) for y in (x, mask))
    return gather(x, find_true(site, mask)[0])


@imports("masked_scatter")
def masked_scatter(site: Site, x: Value, mask: Value, source: Value) -> Value:
    if source.size == 0:
        return x
    shape, line = site.type.shape, [math.prod(site.type.shape)]
    x, mask = (reshape(broadcast(y, shape), line) for y in (x, mask))
    ranks = move("cumsum", cast(mask, np.int64), line, axis=0, exclusive=True)
    return select(mask, gather(reshape(source, [source.size]), select(mask, ranks, 0)), x)


@imports("repeat_interleave")
def repeat_interleave(site: Site, counts: Value, output_size: Extent | None) -> Value:
    counts = cast(counts, np.int64)
    total = (
        site.importer.name_extent(reduce("sum", counts, [0]))
        if output_size is None
        else output_size
    )
    ends, wanted = (
        move("cumsum", counts, counts.shape, axis=0),
        shapes.iota(site.module, [total], 0),
    )
    return site.module.tensor_op("searchsorted", [ends, wanted], [wanted.type], right=True)[0]


@imports("embedding")
def embedding(
    site: Site, table: Value, indices: Value, padding: int, by_frequency: bool, sparse: bool
) -> Value:
    require(not sparse and not by_frequency, "a gradient that is sparse or scaled by frequency")
    rows = gather(table, forbid_negative(indices))
    if padding < 0:
        return rows
    return select(
        reshape(apply("eq", indices, padding), [*indices.shape, 1]), stop_gradient(rows), rows
    )


@imports("embedding_renorm_")
def limit_rows(site: Site, table: Value, indices: Value, limit: float, p: float) -> Value:
    norms = move("lp_norm", table, [table.shape[0], 1], p=float(p), axes=[1], keep_dims=True)
    shrunk = select(norms > limit, table * (limit / (norms + 1e-7)), table)
    return select(mark_positions(reshape(indices, [indices.size]), table, 0), shrunk, table)


@imports("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    site: Site,
    table: Value,
    indices: Value,
    offsets: Value,
    by_frequency: bool,
    mode: int,
    sparse: bool,
    weights: Value | None,
    includes_end: bool,
    padding: int,
) -> Value:
    rows, (count, _) = (
        embedding(site, table, indices, -1, by_frequency, sparse),
        site.type.shape,
    )
    entries = shapes.iota(site.module, indices.shape, 0)
    bags = (
        site.module.tensor_op(
            "searchsorted", [cast(offsets, np.int64), entries], [entries.type], right=True
        )[0]
        - 1
    )
    counts = reshape(
        (bags < site.module.measure(count)) & apply("ne", indices, padding), [indices.size, 1]
    )
    bags = apply("minimum", bags, site.module.measure(count - 1))

    def add_up(terms: Value) -> Value:
        zeros = site.module.full(Type([count, terms.shape[1]], terms.dtype))
        return move("index_add", zeros, zeros.shape, bags, terms)

    if mode == 2:
        # The first of the largest entries wins, and an empty bag gives zeros.
        places, shape = broadcast(reshape(bags, counts.shape), rows.shape), site.type.shape
        given, lowest = (
            select(counts, stop_gradient(rows), -math.inf),
            site.module.full(Type(shape, rows.dtype), -math.inf),
        )
        wins = counts & ~(
            given < gather(move("max_along_axis", lowest, shape, places, given, axis=0), bags)
        )
        end = site.module.measure(indices.size)
        numbers = broadcast(select(wins, reshape(entries, counts.shape), end), rows.shape)
        first = move("min_along_axis", broadcast(end, shape), shape, places, numbers, axis=0)
        return move(
            "take_along_axis", shapes.pad(rows, rows.like(0), [0, 0], [1, 0]), shape, first, axis=0
        )
    sums = add_up(select(counts, rows * reshape(weights, counts.shape) if weights else rows, 0))
    return (
        sums / cast(apply("maximum", add_up(cast(counts, np.int32)), 1), sums.dtype)
        if mode
        else sums
    )


@imports("histc")
def histogram(site: Site, x: Value, count: int, low: float, high: float) -> Value:
    require(low < high, "a range that the data decides")
    x = reshape(x if x.type.is_inexact else cast(x, np.float64), [x.size])
    bins = cast(
        apply("minimum", apply("maximum", (x - low) * count / (high - low), 0), count - 1), np.int64
    )
    zeros = site.module.full(make_index_type([count]))
    return move("index_add", zeros, zeros.shape, bins, cast((x >= low) & (x <= high), np.int64))
