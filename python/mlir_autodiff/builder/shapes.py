# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Ops that move elements. Each folds on small constants, and where it would do nothing."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ._module import Extent, Module, Type, Value, is_static

# The most elements that a folded constant may have, unless they are all the same.
FOLD_LIMIT = 256
CSR = "#sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>"


def is_small(shape: Sequence[Extent]) -> bool:
    return is_static(*shape) and math.prod(shape) <= FOLD_LIMIT


def join_shapes(*shapes: Sequence[Extent]) -> tuple[Extent, ...]:
    """The shape to which they broadcast. Two dynamic extents are taken to be equal."""
    joined: list[Extent] = []
    for extents in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        known = {n for n in extents if is_static(n) and n != 1}
        if len(known) > 1:
            raise ValueError(f"cannot broadcast the shapes {', '.join(map(str, shapes))}")
        joined.append(known.pop() if known else next((n for n in extents if n != 1), 1))
    return tuple(reversed(joined))


def move(
    name: str, x: Value, shape: Sequence[Extent], *others: Value, **attributes: object
) -> Value:
    """An op of the dialect whose result has the element type of `x`."""
    return x.module.tensor_op(name, [x, *others], [Type(shape, x.dtype)], **attributes)[0]


def is_uniform(x: Value) -> bool:
    """Whether `x` is a constant that repeats one element."""
    return x.known is not None and x.size > 0 and (x.size == 1 or not any(x.known.strides))


def repeat_first(x: Value, shape: Sequence[Extent]) -> Value:
    assert x.known is not None
    return x.module.constant(np.broadcast_to(x.known.flat[0], shape))


def as_index(x: Value) -> Value:
    """An integer scalar as an `index`."""
    known = None if x.known is None else x.known.astype(np.int64)
    index = Value(x.module, Type((), np.int64), known=known, spelling="index")
    return index if known is not None else x.module.op("arith.index_cast", [x], [index])[0]


def iota(module: Module, shape: Sequence[Extent], axis: int, dtype: DTypeLike = np.int64) -> Value:
    if is_small(shape):
        return module.constant(np.indices(shape)[axis].astype(dtype))
    extents = module.describe(shape)
    return module.tensor_op("iota", [extents], [Type(shape, dtype)], axis=axis)[0]


def reshape(x: Value, shape: Sequence[Extent]) -> Value:
    if x.shape == tuple(shape):
        return x
    if x.known is not None and is_static(*shape):
        return (
            repeat_first(x, shape) if is_uniform(x) else x.module.constant(x.known.reshape(shape))
        )
    if not shape:
        first = as_index(x.module.constant(0))
        return x.module.op("tensor.extract", [x, *[first] * len(x.shape)], [Type((), x.dtype)])[0]
    if not x.shape and is_static(*shape):
        return x.module.op("tensor.from_elements", [x], [Type(shape, x.dtype)])[0]
    return move("reshape", x, shape, x.module.describe(shape))


def broadcast(x: Value, shape: Sequence[Extent]) -> Value:
    if x.size == math.prod(shape):
        return reshape(x, shape)
    if is_uniform(x) and is_static(*shape):
        return repeat_first(x, shape)
    if x.known is not None and is_small(shape):
        return x.module.constant(np.broadcast_to(x.known, shape).copy())
    return move("broadcast_to", x, shape, x.module.describe(shape))


def transpose(x: Value, permutation: Sequence[int]) -> Value:
    shape = [x.shape[axis] for axis in permutation]
    long = [axis for axis in permutation if x.shape[axis] != 1]
    if long == sorted(long):
        return reshape(x, shape)
    if x.known is not None:
        return x.module.constant(x.known.transpose(permutation))
    return move("transpose", x, shape, permutation=permutation)


def swap_last(x: Value) -> Value:
    """The transposes of the matrices in the last two axes."""
    rank = len(x.shape)
    return transpose(x, [*range(rank - 2), rank - 1, rank - 2])


def narrow(x: Value, axis: int, start: Value, count: Extent) -> Value:
    shape = list(x.shape)
    shape[axis] = count
    return move("narrow", x, shape, as_index(start), as_index(x.module.measure(count)), axis=axis)


def take(x: Value, axis: int, start: Extent, stop: Extent, step: int = 1) -> Value:
    """A slice along `axis`, whose bounds are in range. If one is dynamic, the step must be 1."""
    shape = list(x.shape)
    if not is_static(start, stop):
        return (
            narrow(x, axis, x.module.measure(start), stop - start)
            if stop - start != shape[axis]
            else x
        )
    shape[axis] = len(range(start, stop, step))
    if tuple(shape) == x.shape:
        return x
    if x.known is not None:
        return x.module.constant(
            x.known[(slice(None),) * (axis % len(shape)) + np.s_[start:stop:step,]]
        )
    return move("slice", x, shape, axis=axis, start=start, stop=stop, step=step)


def pick(x: Value, axis: int, position: Extent) -> Value:
    """The slice at `position` of `axis`, without that axis."""
    shape = list(x.shape)
    del shape[axis]
    return reshape(take(x, axis, position, position + 1), shape)


def concat(parts: Sequence[Value], axis: int) -> Value:
    first, shape = parts[0], list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    if len(parts) == 1:
        return first
    known = [part.known for part in parts if part.known is not None]
    if len(known) == len(parts) and is_small(shape):
        return first.module.constant(np.concatenate(known, axis))
    return move("concat", first, shape, *parts[1:], axis=axis)


def stack(parts: Sequence[Value], axis: int) -> Value:
    first = parts[0]
    if not first.shape and any(part.known is None for part in parts):
        return first.module.op("tensor.from_elements", parts, [Type([len(parts)], first.dtype)])[0]
    return concat([reshape(x, [*x.shape[:axis], 1, *x.shape[axis:]]) for x in parts], axis)


def pad(x: Value, fill: Value, low: Sequence[int], high: Sequence[int]) -> Value:
    """A negative width removes elements."""
    if not any(low) and not any(high):
        return x
    shape = [sum(parts) for parts in zip(low, x.shape, high, strict=True)]
    return move("pad", x, shape, fill, low=low, high=high)


def spread(x: Value, fill: Value, gaps: Sequence[int]) -> Value:
    """`x` with `gaps[axis]` copies of `fill` between each two elements along each axis."""
    for axis, gap in enumerate(gaps):
        before, n, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        if gap and n > 1:
            none = [0] * (len(x.shape) + 1)
            high = [gap * (i == axis + 1) for i in range(len(none))]
            x = pad(reshape(x, [*before, n, 1, *after]), fill, none, high)
            x = take(reshape(x, [*before, n * (gap + 1), *after]), axis, 0, n * (gap + 1) - gap)
    return x


def spell_box(starts: Sequence[Value], sizes: Sequence[Extent]) -> str:
    def spell(numbers: Iterable[Value]) -> str:
        return ", ".join(
            x.module.refer(as_index(x)) if x.known is None else str(x.known) for x in numbers
        )

    return f"[{spell(starts)}] [{spell(map(starts[0].module.measure, sizes))}] {[1] * len(sizes)}"


def extract(x: Value, starts: Sequence[Value], sizes: Sequence[Extent]) -> Value:
    """The box of `sizes` at `starts`, which are integer scalars. One out of range is an error."""
    module, box = x.module, Type(sizes, x.dtype)
    if box.shape == x.shape:
        return x
    if (
        x.known is not None
        and is_static(*sizes)
        and all(start.known is not None for start in starts)
    ):
        places = [int(np.asarray(start.known)) for start in starts]
        return module.constant(
            x.known[*(slice(p, p + n) for p, n in zip(places, sizes, strict=True))]
        )
    if math.prod(sizes) == 1:
        element = module.op("tensor.extract", [x, *map(as_index, starts)], [Type((), x.dtype)])
        return reshape(element[0], sizes)
    text = f"tensor.extract_slice {module.refer(x)}{spell_box(starts, sizes)} : {x.type} to {box}"
    return module.emit(text, [box])[0]


def insert(x: Value, starts: Sequence[Value], box: Value) -> Value:
    """`x` with `box` in the place of what `extract` would give."""
    module = x.module
    if box.shape == x.shape:
        return box
    if box.size == 1:
        return module.op("tensor.insert", [reshape(box, ()), x, *map(as_index, starts)], [x.type])[
            0
        ]
    text = f"tensor.insert_slice {module.refer(box)} into {module.refer(x)}"
    return module.emit(
        f"{text}{spell_box(starts, box.shape)} : {box.type} into {x.type}", [x.type]
    )[0]


def read_row(x: Value, position: Value) -> Value:
    starts = [position, *[position.like(0)] * len(x.shape[1:])]
    return reshape(extract(x, starts, [1, *x.shape[1:]]), x.shape[1:])


def write_row(x: Value, position: Value, row: Value) -> Value:
    return insert(
        x, [position, *[position.like(0)] * len(row.shape)], reshape(row, [1, *row.shape])
    )


def make_sparse(op: str, parts: Sequence[Value], shape: Sequence[Extent]) -> Value:
    """The CSR matrix that `make_coo` or `make_csr` makes of `parts`, which end with the values."""
    module, type = parts[0].module, Type(shape, parts[-1].dtype)
    result = Value(module, type, spelling=type.spell_tensor(CSR))
    return module.op(f"autodiff.{op}", [*parts, module.describe(shape)], [result])[0]
