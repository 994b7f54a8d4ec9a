# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Norms, losses and attention."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..builder import Extent, Type, Value
from ..builder.arithmetic import apply, cast, reduce, select, stop_gradient
from ..builder.shapes import move, reshape
from .importer import Site, imports, require, widen
from .indexing import forbid_negative, gather
from .reductions import average, keep_axes

NONE, MEAN, SUM = range(3)


def standardize(x: Value, axes: Sequence[int], epsilon: float) -> list[Value]:
    """`x` with mean 0 and variance 1, its mean, and the reciprocal of its deviation."""
    centre = average(x, axes)
    scale = apply("rsqrt", average(apply("square", x - centre), axes) + epsilon)
    return [(x - centre) * scale, centre, scale]


def rescale(x: Value, weight: Value | None, bias: Value | None, shape: Sequence[Extent]) -> Value:
    x = x * reshape(cast(weight, x.dtype), shape) if weight else x
    return x + reshape(cast(bias, x.dtype), shape) if bias else x


@imports("native_layer_norm")
def layer_norm(
    site: Site,
    x: Value,
    shape: Sequence[Extent],
    weight: Value | None,
    bias: Value | None,
    epsilon: float,
) -> list[Value]:
    y, *statistics = standardize(widen(x), range(len(x.shape) - len(shape), len(x.shape)), epsilon)
    return [rescale(y, weight, bias, shape), *statistics]


@imports("native_group_norm")
def group_norm(
    site: Site,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    count: Extent,
    channels: int,
    area: Extent,
    groups: int,
    epsilon: float,
) -> list[Value]:
    y, *statistics = standardize(
        reshape(widen(x), [count, groups, channels // groups, area]), [2, 3], epsilon
    )
    return [rescale(y, weight, bias, [groups, channels // groups, 1]), *statistics]


@imports(
    "native_batch_norm",
    "_native_batch_norm_legit",
    "_native_batch_norm_legit_no_training",
    "_batch_norm_with_update",
)
def batch_norm(
    site: Site, x: Value, weight: Value | None, bias: Value | None, *others: Any
) -> list[Value | None]:
    *given, momentum, epsilon = others
    is_training = given[-1] if len(given) % 2 else bool(site.node.written)
    mean, variance = given[:2] if len(given) > 1 else (None, None)
    x, channels = widen(x), x.shape[1:2]
    parameters = [
        cast(value, x.dtype) if value else site.module.full(Type(channels, x.dtype), default)
        for value, default in zip([weight, bias, mean, variance], [1, 0, 0, 1], strict=True)
    ]
    parameters[2:] = map(stop_gradient, parameters[2:])
    y, *running = site.module.tensor_op(
        "batch_norm", [x, *parameters], [x.type, *[parameters[0].type] * 2],
        epsilon=float(epsilon), momentum=float(momentum), training=is_training,
    )  # fmt: skip
    updated = running if site.node.written else []
    if is_training and (site.uses(len(updated) + 1) or site.uses(len(updated) + 2)):
        return [*updated, y, *standardize(x, [0, *range(2, len(x.shape))], epsilon)[1:]]
    return [*updated, y]


@imports("_weight_norm_interface")
def weight_norm(site: Site, direction: Value, length: Value, axis: int) -> list[Value]:
    x, others = (
        widen(direction),
        [i for i in range(len(direction.shape)) if i != axis % len(direction.shape)],
    )
    norm = apply("sqrt", reshape(reduce("sum", x * x, others), keep_axes(x, others)))
    return [x * (reshape(widen(length), norm.shape) / norm), norm]


def finish_loss(terms: Value, reduction: int) -> Value:
    axes = range(len(terms.shape))
    return (
        terms
        if reduction == NONE
        else average(terms, axes)
        if reduction == MEAN
        else reduce("sum", terms, axes)
    )


@imports("mse_loss")
def squared_error(site: Site, x: Value, y: Value, reduction: int) -> Value:
    x, y = (widen(cast(z, site.type.dtype)) for z in (x, y))
    return finish_loss(apply("square", x - y), reduction)


@imports("nll_loss_forward", "nll_loss2d_forward")
def negative_log_likelihood(
    site: Site, x: Value, target: Value, weight: Value | None, reduction: int, ignored: int
) -> list[Value]:
    axis = min(len(x.shape) - 1, 1)
    target = reshape(cast(target, np.int64), keep_axes(x, [axis]))
    counts = apply("ne", target, ignored)
    target = select(counts, forbid_negative(target), 0)
    picked = -widen(move("take_along_axis", x, target.shape, target, axis=axis))
    weights = widen(gather(stop_gradient(weight), target)) if weight else picked.like(1)
    terms = select(counts, picked * weights, 0)
    if reduction == NONE:
        return [terms, picked.like(0)]
    total = finish_loss(select(counts, weights, 0), SUM)
    return [
        finish_loss(terms, SUM) / total if reduction == MEAN else finish_loss(terms, SUM),
        total,
    ]


@imports("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    site: Site,
    q: Value,
    k: Value,
    v: Value,
    dropout: float,
    is_causal: bool,
    attn_mask: Value | None,
    scale: float | None,
) -> Value:
    require(not dropout, "dropout")
    operands, shape = [q, k, v, *([cast(attn_mask, q.dtype)] if attn_mask else [])], site.type.shape
    if (heads := k.shape[1]) != q.shape[1]:
        # Each head of the keys serves a group of the heads of the queries.
        def group(extents: Sequence[Extent]) -> list[Extent]:
            batch, count, *matrix = [1] * (4 - len(extents)) + list(extents)
            return [batch, *([1, 1] if count == 1 else [heads, count // heads]), *matrix]

        operands, shape = [reshape(x, group(x.shape)) for x in operands], tuple(group(shape))
    return move("attention", operands[0], shape, *operands[1:], causal=is_causal, scale=scale)
