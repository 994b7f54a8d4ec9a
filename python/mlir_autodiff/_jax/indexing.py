# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Gathers, scatters and dynamic slices, whose indices JAX clamps, or whose accesses it drops."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import GatherScatterMode

from ..builder import Type, Value, shapes
from ..builder.arithmetic import apply, cast, clip, is_table, select, stop_gradient
from ..builder.control import repeat
from ..builder.shapes import broadcast, move, reshape, transpose
from .importer import Site, imports

Label: TypeAlias = tuple[str, int]
"""Names an axis: ("batch", i) for one of the indices, and ("window", i) for one of the operand."""


def widen(index: Value) -> Value:
    return cast(clip(index, 0, 2**63 - 1) if index.dtype == np.uint64 else index, np.int64)


def clamp_starts(x: Value, starts: Sequence[Value], sizes: Sequence[int]) -> list[Value]:
    return [
        clip(widen(start), 0, n - size) if size < n else x.module.constant(0, np.int64)
        for start, n, size in zip(starts, x.shape, sizes, strict=True)
    ]


@imports("dynamic_slice")
def dynamic_slice(site: Site, x: Value, *starts: Value, slice_sizes: Sequence[int]) -> Value:
    return shapes.extract(x, clamp_starts(x, starts, slice_sizes), slice_sizes)


@imports("dynamic_update_slice")
def dynamic_update_slice(site: Site, x: Value, box: Value, *starts: Value) -> Value:
    return shapes.insert(x, clamp_starts(x, starts, box.shape), box) if box.size else x


class Windows:
    """The windows of `sizes` that a gather or a scatter reaches in `x`, one for each index.

    The operand's *indexed* axes are merged into one, on which `positions` picks slices.
    """

    def __init__(
        self, x: Value, indices: Value, index_map: Sequence[int], batching: dict[int, int],
        sizes: Sequence[int], mode: GatherScatterMode,
    ) -> None:  # fmt: skip
        module, self.x, self.sizes = x.module, x, sizes
        self.batch = indices.shape[:-1]
        self.is_valid = module.constant(True)
        self.starts = {
            axis: module.constant(0, np.int64) for axis, n in enumerate(x.shape) if sizes[axis] < n
        }
        for k, axis in enumerate(index_map):
            start, last = widen(shapes.pick(indices, -1, k)), x.shape[axis] - sizes[axis]
            start = reshape(start, ()) if start.size == 1 else start
            if mode != GatherScatterMode.CLIP:
                self.is_valid &= (start >= 0) & (start <= last)
            if last:
                self.starts[axis] = clip(start, 0, last)
        for axis, own in batching.items():
            if axis in self.starts:
                self.starts[axis] = shapes.iota(module, self.batch, own)
        self.indexed = sorted(self.starts)
        self.others = [axis for axis in range(len(x.shape)) if axis not in self.starts]
        self.batch_labels = [("batch", i) for i in range(len(self.batch))]

    @property
    def is_single(self) -> bool:
        return math.prod(self.batch) == 1

    def list_starts(self) -> list[Value]:
        zero = self.x.module.constant(0, np.int64)
        return [reshape(self.starts.get(axis, zero), ()) for axis in range(len(self.x.shape))]

    def get_extent(self, label: Label) -> int:
        return (self.batch if label[0] == "batch" else self.sizes)[label[1]]

    def label_windows(self, axes: Sequence[int]) -> list[Label]:
        return [("window", axis) for axis in axes]

    def label_outside(self, window_axes: Sequence[int], dropped: Sequence[int]) -> list[Label]:
        """The axes of a gather's result or of a scatter's updates."""
        kept = iter(self.label_windows([a for a in range(len(self.sizes)) if a not in dropped]))
        batch = iter(self.batch_labels)
        return [
            next(kept if i in window_axes else batch)
            for i in range(len(self.batch) + len(window_axes))
        ]

    def rearrange(self, x: Value, old: Sequence[Label], new: Sequence[Label]) -> Value:
        """`x` with the axes `new`. An axis that only one list has gets or has the extent 1."""
        shared = [label for label in old if label in new]
        x = reshape(x, [self.get_extent(label) for label in shared])
        x = transpose(x, [shared.index(label) for label in new if label in old])
        return reshape(x, [self.get_extent(label) if label in old else 1 for label in new])

    def get_validity(self, labels: Sequence[Label]) -> Value:
        return (
            self.rearrange(self.is_valid, self.batch_labels, labels)
            if self.is_valid.shape
            else self.is_valid
        )

    def merge(self, axis: int) -> tuple[Value, Value, list[Label], list[int]]:
        """The operand with the merged axis at `axis`, the positions on it, the axes of the slices
        at those, and the order of the operand's axes."""
        before, after, x = self.others[:axis], self.others[axis:], self.x
        wide = [a for a in self.indexed if self.sizes[a] > 1]
        shape = [*self.batch, *(self.sizes[a] for a in wide)]
        positions = None
        for own in self.indexed:
            start = self.starts[own]
            start = reshape(start, start.shape + (1,) * len(wide)) if start.shape else start
            if own in wide:
                start = start + shapes.iota(x.module, shape, len(self.batch) + wide.index(own))
            positions = start if positions is None else positions * x.shape[own] + start
        count = math.prod(x.shape[a] for a in self.indexed)
        order = [*before, *self.indexed, *after]
        merged = reshape(
            transpose(x, order),
            [*(x.shape[a] for a in before), count, *(x.shape[a] for a in after)],
        )
        labels = [
            *self.label_windows(before),
            *self.batch_labels,
            *self.label_windows([*wide, *after]),
        ]
        return merged, broadcast(positions or x.module.constant(0, np.int64), shape), labels, order

    def unmerge(self, merged: Value, order: Sequence[int]) -> Value:
        return transpose(
            reshape(merged, [self.x.shape[axis] for axis in order]), np.argsort(order).tolist()
        )


@imports("gather")
def gather(
    site: Site, x: Value, indices: Value, dimension_numbers: Any, slice_sizes: Sequence[int],
    mode: GatherScatterMode, fill_value: Any, **_: Any,
) -> Value:  # fmt: skip
    numbers = dimension_numbers
    batching = dict(
        zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)
    )
    windows = Windows(x, indices, numbers.start_index_map, batching, slice_sizes, mode)
    wanted = windows.label_outside(numbers.offset_dims, [*numbers.collapsed_slice_dims, *batching])
    if windows.is_single:
        picked = reshape(shapes.extract(x, windows.list_starts(), slice_sizes), site.type.shape)
    else:
        axis = min(windows.indexed, default=0)
        merged, positions, labels, _order = windows.merge(axis)
        type = Type([*map(windows.get_extent, labels)], x.dtype)
        if is_table(merged, type) and merged.known is not None and positions.known is not None:
            picked = x.module.constant(merged.known.take(positions.known, axis))
        else:
            picked = move("gather", merged, type.shape, positions, axis=axis)
        picked = windows.rearrange(picked, labels, wanted)
    if mode == GatherScatterMode.FILL_OR_DROP:
        fill = site.importer.constant(fill_value, site.equation.outvars[0].aval.update(shape=()))
        return select(windows.get_validity(wanted), picked, fill)
    # JAX reads the nearest element, but its reverse mode gives that no gradient.
    if site.mask[0] and any("vjp" in modes for modes in site.orders):
        return select(windows.get_validity(wanted), picked, stop_gradient(picked))
    return picked


def combine(site: Site, old: Value, new: Value) -> Value:
    """The update of a scatter, for arrays of one shape."""
    name, params = site.equation.primitive.name, site.equation.params
    if name != "scatter":
        return apply(
            COMBINERS[name] if old.dtype != bool or name != "scatter-add" else "or", old, new
        )
    if params["update_jaxpr"] is None:
        return new
    update = jnp.vectorize(
        lambda a, b: jax.core.eval_jaxpr(params["update_jaxpr"], params["update_consts"], a, b)[0]
    )
    return site.expand(update, old, new)[0]


COMBINERS = {
    "scatter-add": "add", "scatter-sub": "sub", "scatter-mul": "mul", "scatter-max": "maximum",
    "scatter-min": "minimum",
}  # fmt: skip


def is_linear_scatter(site: Site) -> bool:
    name = site.equation.primitive.name
    return name in ("scatter-add", "scatter-sub") or (
        name == "scatter" and not site.equation.params["update_jaxpr"]
    )


@imports("scatter", *COMBINERS, has_gradient=is_linear_scatter)
def scatter(
    site: Site,
    x: Value,
    indices: Value,
    updates: Value,
    dimension_numbers: Any,
    mode: GatherScatterMode,
    **_: Any,
) -> Value:
    if not updates.size:
        return x
    numbers, name = dimension_numbers, site.equation.primitive.name
    batching = dict(
        zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True)
    )
    dropped, extents = [*numbers.inserted_window_dims, *batching], iter(numbers.update_window_dims)
    sizes = [1 if axis in dropped else updates.shape[next(extents)] for axis in range(len(x.shape))]
    windows = Windows(x, indices, numbers.scatter_dims_to_operand_dims, batching, sizes, mode)
    if windows.is_single:
        starts = windows.list_starts()
        old = shapes.extract(x, starts, sizes)
        return shapes.insert(
            x,
            starts,
            select(reshape(windows.is_valid, ()), combine(site, old, reshape(updates, sizes)), old),
        )

    adds = name in ("scatter-add", "scatter-sub") and x.dtype != bool
    axis = min(windows.indexed, default=0) if adds else 0
    merged, positions, labels, order = windows.merge(axis)
    updates = windows.rearrange(
        updates, windows.label_outside(numbers.update_window_dims, dropped), labels
    )
    updates = broadcast(updates, [*map(windows.get_extent, labels)])
    if adds:
        terms = select(
            windows.get_validity(labels), -updates if name == "scatter-sub" else updates, 0
        )
        return windows.unmerge(
            move("index_add", merged, merged.shape, positions, terms, axis=axis), order
        )

    # An update that is dropped goes to a spare row.
    count, rest = merged.shape[0], merged.shape[1:]
    is_valid = windows.get_validity(labels[: len(positions.shape)])
    rows = reshape(select(is_valid, positions, count), [positions.size])
    spare = int(is_valid.known is None or not is_valid.known.all())
    merged = shapes.pad(merged, x.like(0), [0] * len(merged.shape), [spare, *[0] * len(rest)])
    updates = reshape(updates, [rows.size, *rest])
    if name == "scatter" and is_linear_scatter(site):
        merged = move("scatter_nd", merged, merged.shape, reshape(rows, [rows.size, 1]), updates)
    elif name in ("scatter-max", "scatter-min") and x.dtype.kind in "if":
        places = broadcast(reshape(rows, [rows.size, *[1] * len(rest)]), updates.shape)
        merged = move(f"{name[-3:]}_along_axis", merged, merged.shape, places, updates, axis=0)
    else:

        def update(i: Value, whole: Value) -> list[Value]:
            row = shapes.read_row(rows, i)
            new = combine(site, shapes.read_row(whole, row), shapes.read_row(updates, i))
            return [shapes.write_row(whole, row, new)]

        (merged,) = repeat(rows.like(rows.size), update, [merged])
    return windows.unmerge(shapes.take(merged, 0, 0, count), order)
