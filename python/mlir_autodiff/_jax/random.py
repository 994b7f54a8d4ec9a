# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""`jax.random`, bit for bit. A key is one `uint64`, whose low half is its first word."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry_prng_impl as threefry

from ..builder import Value, shapes
from ..builder.arithmetic import bitcast, cast
from .importer import FOREIGN, IMPORTS, Site, imports

IMPORTS["random_gamma"] = FOREIGN

# From Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).
ROTATIONS, PARITY = [(13, 15, 26, 6), (17, 29, 16, 24)], 0x1BD11BDA


@imports("threefry2x32")
def encrypt(site: Site, key0: Value, key1: Value, x: Value, y: Value) -> list[Value]:
    keys = [key0, key1, key0 ^ key1 ^ PARITY]
    x, y = x + key0, y + key1
    for group in range(1, 6):
        for distance in ROTATIONS[1 - group % 2]:
            x += y
            y = x ^ (y << distance | y >> 32 - distance)
        x, y = x + keys[group % 3], y + keys[(group + 1) % 3] + group
    return [x, y]


@imports("iota_2x32_shape")
def count(site: Site, shape: Sequence[int]) -> list[Value]:
    numbers = shapes.reshape(shapes.iota(site.module, [math.prod(shape)], 0), shape)
    return [cast(numbers >> 32, np.uint32), cast(numbers, np.uint32)]


@imports("random_wrap", "random_unwrap")
def reinterpret(site: Site, x: Value, **_: Any) -> Value:
    return bitcast(x, site.type.dtype)


def map_keys(site: Site, function: Callable[[Any], Any], keys: Value) -> Value:
    """Applies one of the generator's own functions to the two words of each key."""
    for _ in keys.shape:
        function = jax.vmap(function)
    return site.expand(function, bitcast(keys, np.uint32))[0]


@imports("random_seed")
def seed(site: Site, seeds: Value, **_: Any) -> Value:
    return bitcast(
        site.expand(jnp.vectorize(threefry.seed, signature="()->(2)"), seeds)[0], np.uint64
    )


@imports("random_split")
def split(site: Site, keys: Value, shape: Sequence[int]) -> Value:
    return bitcast(map_keys(site, lambda key: threefry.split(key, shape), keys), np.uint64)


@imports("random_fold_in")
def fold_in(site: Site, keys: Value, data: Value) -> Value:
    function = jnp.vectorize(threefry.fold_in, signature="(2),()->(2)")
    return bitcast(site.expand(function, bitcast(keys, np.uint32), data)[0], np.uint64)


@imports("random_bits")
def draw_bits(site: Site, keys: Value, bit_width: int, shape: Sequence[int]) -> Value:
    return map_keys(site, lambda key: threefry.random_bits(key, bit_width, shape), keys)
