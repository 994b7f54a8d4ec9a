# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Random numbers. PyTorch's generator gives each call a seed, for the dialect's own."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..builder import Type, Value
from ..builder.arithmetic import cast, select
from .importer import Site, imports, require, widen


def draw(site: Site, kind: str, generator: Any, dtype: DTypeLike | None = None) -> Value:
    require(generator is None, "a generator of its own")
    type = Type(site.type.shape, dtype or site.type.dtype)
    operands = [site.module.describe(type.shape), site.importer.draw_key(site.node)]
    return site.module.tensor_op(f"random_{kind}", operands, [type])[0]


@imports("rand", "rand_like", "randn", "randn_like")
def standard(site: Site, *args: Any, generator: Any = None, **kwargs: Any) -> Value:
    return draw(site, "normal" if "randn" in site.node.name else "uniform", generator)


@imports("uniform", "uniform_")
def uniform(site: Site, x: Value, low: float, high: float, generator: Any) -> Value:
    return low + (high - low) * draw(site, "uniform", generator)


@imports("normal_", "normal_functional")
def fill_normal(site: Site, x: Value, mean: float, deviation: float, generator: Any) -> Value:
    return mean + deviation * draw(site, "normal", generator)


@imports("normal", has_gradient=False)
def normal(
    site: Site, mean: Any, deviation: Any, *args: Any, generator: Any, **kwargs: Any
) -> Value:
    dtype = site.type.dtype
    return site.number(mean, dtype) + site.number(deviation, dtype) * draw(
        site, "normal", generator
    )


@imports("bernoulli", "bernoulli_")
def bernoulli(site: Site, x: Value, p: Any = None, generator: Any = None) -> Value:
    return draw(site, "uniform", generator, np.float32) < site.number(
        x if p is None else p, np.float32
    )


@imports("randint", "randint_like")
def integers(site: Site, *args: Any, generator: Any = None, **kwargs: Any) -> Value:
    *_, low, high = 0, *(x for x in args if not isinstance(x, list | Value))
    require(high - low <= 2**32, "so wide a range")
    return cast(draw(site, "uniform", generator, np.float64) * int(high - low), np.int64) + int(low)


@imports("native_dropout")
def dropout(site: Site, x: Value, p: float, is_training: bool | None) -> list[Value]:
    if is_training is False:
        return [x, site.module.full(site.types[1], 1)]
    is_kept = bernoulli(site, x, 1 - p)
    return [widen(x) * select(is_kept, widen(x).like(1 / (1 - p) if p < 1 else 0), 0), is_kept]
