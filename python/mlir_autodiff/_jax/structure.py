# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Primitives that reshape, reduce, scan or sort."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal, jaxpr_as_fun

from ..builder import Type, Value, shapes
from ..builder.arithmetic import apply, cast, flip_sign, reduce, stop_gradient
from ..builder.shapes import move, reshape, take, transpose
from .importer import Site, imports, require_real

IDENTITIES = """
    copy device_put layout_constraint name optimization_barrier random_clone reshard
    sharding_constraint stage with_memory_space_constraint
""".split()


@imports(*IDENTITIES)
def identity(site: Site, *operands: Value, **_: Any) -> Sequence[Value]:
    return operands


@imports("empty", "empty2", "zeros_like")
def zeros(site: Site, *operands: Value, **_: Any) -> Value:
    return site.module.full(site.type)


@imports("iota")
def iota(site: Site, dimension: int, **_: Any) -> Value:
    shape = site.type.shape
    line = cast(shapes.iota(site.module, [shape[dimension]], 0), site.type.dtype)
    return shapes.broadcast(reshape(line, line.shape + (1,) * (len(shape) - dimension - 1)), shape)


@imports("reshape", "squeeze")
def reshape_(site: Site, x: Value, dimensions: Sequence[int] | None, **_: Any) -> Value:
    is_permuted = site.equation.primitive.name == "reshape" and dimensions is not None
    return reshape(transpose(x, dimensions or []) if is_permuted else x, site.type.shape)


@imports("broadcast_in_dim")
def broadcast_in_dim(site: Site, x: Value, broadcast_dimensions: Sequence[int], **_: Any) -> Value:
    extents = dict(zip(broadcast_dimensions, x.shape, strict=True))
    aligned = [extents.get(axis, 1) for axis in range(len(site.type.shape))]
    return shapes.broadcast(reshape(x, aligned) if x.shape else x, site.type.shape)


@imports("transpose")
def transpose_(site: Site, x: Value, permutation: Sequence[int]) -> Value:
    return transpose(x, permutation)


@imports("rev")
def reverse(site: Site, x: Value, dimensions: Sequence[int]) -> Value:
    return move("reverse", x, x.shape, axes=dimensions) if dimensions else x


@imports("tile")
def tile(site: Site, x: Value, reps: Sequence[int]) -> Value:
    return move("tile", x, site.type.shape, multiples=reps) if x.shape else x


@imports("slice")
def slice_(
    site: Site,
    x: Value,
    start_indices: Sequence[int],
    limit_indices: Sequence[int],
    strides: Sequence[int] | None,
) -> Value:
    if math.prod(site.type.shape) == 1:
        starts = [site.module.constant(i, np.int64) for i in start_indices]
        return shapes.extract(x, starts, site.type.shape)
    steps = strides or [1] * len(x.shape)
    for axis, bounds in enumerate(zip(start_indices, limit_indices, steps, strict=True)):
        x = take(x, axis, *bounds)
    return x


@imports("split")
def split(site: Site, x: Value, sizes: Sequence[int], axis: int) -> list[Value]:
    return [take(x, axis, *pair) for pair in itertools.pairwise([0, *itertools.accumulate(sizes)])]


@imports("unstack")
def unstack(site: Site, x: Value, axis: int) -> list[Value]:
    return [shapes.pick(x, axis, i) for i in range(x.shape[axis])]


def find_rolled(site: Site, axis: int) -> Any:
    """The variable whose end and then whose beginning a concatenation joins, as `jnp.roll` does."""
    cuts = [site.producers.get(v) for v in site.equation.invars if not isinstance(v, Literal)]
    if len(site.equation.invars) != 2 or [c and c.primitive.name for c in cuts] != ["slice"] * 2:
        return None
    end, beginning = (cut.params for cut in cuts if cut)
    whole, other = (cut.invars[0] for cut in cuts if cut)
    is_rolled = (
        whole is other
        and not isinstance(whole, Literal)
        and whole.aval.shape == site.type.shape
        and {*(end["strides"] or ()), *(beginning["strides"] or ())} <= {1}
        and not any(beginning["start_indices"])
        and end["start_indices"][axis] == beginning["limit_indices"][axis]
    )
    return whole if is_rolled else None


@imports("concatenate")
def concatenate(site: Site, *parts: Value, dimension: int) -> Value:
    if whole := find_rolled(site, dimension):
        x, shift = site.values[whole], parts[0].shape[dimension]
        return move("roll", x, x.shape, shifts=[shift], axes=[dimension])
    return shapes.concat(parts, dimension)


@imports("stack")
def stack(site: Site, *parts: Value, axis: int) -> Value:
    return shapes.stack(parts, axis)


@imports("pad")
def pad(site: Site, x: Value, fill: Value, padding_config: Sequence[tuple[int, int, int]]) -> Value:
    if not x.shape:
        return x
    low, high, gaps = zip(*padding_config, strict=True)
    return shapes.pad(shapes.spread(x, fill, gaps), fill, low, high)


@imports("reduce_sum", "reduce_prod", "reduce_max", "reduce_min")
def reduce_numbers(site: Site, x: Value, axes: Sequence[int], **_: Any) -> Value:
    kind = site.equation.primitive.name.removeprefix("reduce_")
    if kind in ("max", "min"):
        require_real(x)
    return reduce(kind, x, axes)


def reduce_by_halves(
    combine: Any, arrays: Sequence[Any], starts: Sequence[Any], axes: Sequence[int]
) -> list[Any]:
    """A reduction by any function of scalars."""
    kept = [n for axis, n in enumerate(arrays[0].shape) if axis not in axes]
    count = math.prod(arrays[0].shape[axis] for axis in axes)
    rows = [jnp.moveaxis(x, axes, range(len(axes))).reshape(count, math.prod(kept)) for x in arrays]
    rows = [jnp.insert(x, 0, start, axis=0) for x, start in zip(rows, starts, strict=True)]
    while end := len(rows[0]) // 2 * 2:
        pairs = jax.vmap(jax.vmap(combine))(*(x[:end:2] for x in rows), *(x[1:end:2] for x in rows))
        rows = [jnp.concatenate([pair, x[end:]]) for pair, x in zip(pairs, rows, strict=True)]
    return [x.reshape(kept) for x in rows]


@imports("reduce", has_gradient=False)
def reduce_any(
    site: Site, *operands: Value, jaxpr: Any, dimensions: Sequence[int], **_: Any
) -> list[Value]:
    count, combine = len(operands) // 2, jaxpr_as_fun(jaxpr)
    return site.expand(
        lambda *x: reduce_by_halves(combine, x[:count], x[count:], dimensions), *operands
    )


@imports("reduce_and", "reduce_or", "reduce_xor")
def reduce_bits(site: Site, x: Value, axes: Sequence[int], **_: Any) -> Sequence[Value] | Value:
    kind = site.equation.primitive.name.removeprefix("reduce_")
    if x.dtype == bool and kind != "xor":
        return reduce("min" if kind == "and" else "max", x, axes)
    function, start = (
        getattr(jax.lax, f"bitwise_{kind}"),
        np.array(-(kind == "and")).astype(x.dtype),
    )
    return site.expand(
        lambda x: reduce_by_halves(lambda a, b: [function(a, b)], [x], [start], axes), x
    )


@imports("argmax", "argmin")
def find_extremum(site: Site, x: Value, axes: Sequence[int], **_: Any) -> Value:
    name, positions = site.equation.primitive.name, Type(site.type.shape, np.int64)
    return cast(
        site.module.tensor_op(name, [flip_sign(x)], [positions], axis=axes[0])[0], site.type.dtype
    )


@imports("cumsum", "cumprod", "cumlogsumexp")
def accumulate(site: Site, x: Value, axis: int, reverse: bool) -> Value:
    name = site.equation.primitive.name
    if name != "cumprod":
        return move(name.replace("log", "ulative_log"), x, x.shape, axis=axis, reverse=reverse)
    return mirror(move(name, mirror(x, axis, reverse), x.shape, axis=axis), axis, reverse)


def mirror(x: Value, axis: int, is_wanted: bool) -> Value:
    return move("reverse", x, x.shape, axes=[axis]) if is_wanted else x


@imports("cummax", "cummin", has_gradient=False)
def accumulate_extrema(site: Site, x: Value, axis: int, reverse: bool) -> Value:
    require_real(x)
    given, types = [flip_sign(mirror(x, axis, reverse))], [x.type, Type(x.shape, np.int64)]
    found = site.module.tensor_op(site.equation.primitive.name, given, types, axis=axis)[0]
    return mirror(flip_sign(found), axis, reverse)


@imports("sort")
def sort(site: Site, *operands: Value, dimension: int, num_keys: int, **_: Any) -> list[Value]:
    """Sorts stably by each key in turn, from the last to the first."""

    def reorder(x: Value, order: Value | None) -> Value:
        return x if order is None else move("take_along_axis", x, x.shape, order, axis=dimension)

    keys: list[Value] = []
    for key in map(stop_gradient, operands[:num_keys]):
        keys += (
            [apply("real", key), apply("imag", key)] if key.dtype.kind == "c" else [flip_sign(key)]
        )
    order = None
    for key in reversed(keys):
        (moves,) = site.module.tensor_op(
            "argsort", [reorder(key, order)], [Type(key.shape, np.int64)], axis=dimension
        )
        order = moves if order is None else reorder(order, moves)
    return [reorder(x, order) for x in operands]


@imports("top_k")
def top_k(site: Site, x: Value, k: int, axis: int) -> list[Value]:
    types = [site.type, Type(site.type.shape, np.int64)]
    values, positions = site.module.tensor_op("top_k", [flip_sign(x)], types, k=k, axis=axis)
    return [flip_sign(values), cast(positions, site.types[1].dtype)]
