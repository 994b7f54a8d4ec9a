# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Loops, branches and calls back to the host. Their bodies may use any value from outside."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._module import Body, Module, Type, Value
from .arithmetic import apply, bitcast, cast
from .shapes import as_index, concat, pick, reshape, stack, take


def repeat(count: Value, body: Body, state: Sequence[Value]) -> list[Value]:
    """`state` after `count` steps of `body`, which takes the number of the step and the state."""
    module, number = count.module, Type((), np.int64)
    bounds = [as_index(x) for x in (count.like(0), count, count.like(1))]

    def step(index: Value, *carried: Value) -> Sequence[Value]:
        return body(*module.op("arith.index_cast", [index], [number]), *carried)

    arguments = [module.make_value(bounds[0]), *(module.make_value(x.type) for x in state)]
    region = module.region(step, arguments, "scf.yield")
    return module.op("scf.for", [*bounds, *state], [x.type for x in state], [region])


def while_loop(
    module: Module, condition: Callable[..., Value], body: Body, state: Sequence[Value]
) -> list[Value]:
    types = [x.type for x in state]
    regions = [
        module.region(build, [module.make_value(t) for t in types], terminator)
        for build, terminator in [
            (lambda *carried: [condition(*carried), *carried], "scf.condition"),
            (body, "scf.yield"),
        ]
    ]
    return module.op("scf.while", state, types, regions)


def switch(
    index: Value, cases: Sequence[Callable[[], Sequence[Value]]], types: Sequence[Type]
) -> list[Value]:
    """The results of case `index`, which is a boolean or is clamped into range."""
    index = cast(index, np.int64)

    def search(first: int, end: int) -> Sequence[Value]:
        middle = (first + end) // 2
        if middle == first:
            return cases[first]()
        is_low = index < middle
        sides = (lambda: search(first, middle)), (lambda: search(middle, end))
        if is_low.known is not None:
            return sides[not is_low.known]()
        regions = [index.module.region(side, [], "scf.yield") for side in sides]
        return index.module.op("scf.if", [is_low], types, regions)

    return list(search(0, len(cases)))


def count_words(type: Type) -> int:
    return math.prod(type.shape) * (2 if type.dtype.kind == "c" else 1)


def callback(
    module: Module, site: int, operands: Sequence[Value], types: Sequence[Type]
) -> list[Value]:
    """An `autodiff.callback`, through which no gradient flows. Each real number travels as its
    bits in one word, which `read_words` and `write_words` undo and do on the host."""

    def pack(x: Value) -> Value:
        if x.dtype.kind == "c":
            x = stack([apply("real", x), apply("imag", x)], len(x.shape))
        bits = bitcast(x, f"u{x.dtype.itemsize}") if x.type.is_inexact else x
        return reshape(cast(bits, np.int64), [x.size])

    def unpack(words: Value, type: Type) -> Value:
        if type.dtype.kind == "c":
            pairs = unpack(words, Type([*type.shape, 2], np.finfo(type.dtype).dtype))
            return apply("complex", pick(pairs, -1, 0), pick(pairs, -1, 1))
        if not type.is_inexact:
            return cast(reshape(words, type.shape), type.dtype)
        return bitcast(unpack(words, Type(type.shape, f"u{type.dtype.itemsize}")), type.dtype)

    ends = np.cumsum([0, *map(count_words, types)]).tolist()
    given = concat([pack(x) for x in operands] or [module.constant([], np.int64)], 0)
    count = as_index(module.constant(ends[-1]))
    (words,) = module.tensor_op("callback", [given, count], [Type(ends[-1:], np.int64)], site=site)
    return [unpack(take(words, 0, ends[i], ends[i + 1]), t) for i, t in enumerate(types)]


def get_word_type(dtype: np.dtype[Any]) -> str:
    return f"u{dtype.itemsize // (2 if dtype.kind == 'c' else 1)}"


def read_words(words: NDArray[np.int64], types: Sequence[Type]) -> list[NDArray[Any]]:
    parts = np.split(words, np.cumsum([count_words(t) for t in types]))
    return [
        part.astype(get_word_type(t.dtype)).view(t.dtype).reshape(t.shape)
        for part, t in zip(parts, types, strict=False)
    ]


def write_words(arrays: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    parts = [x.ravel().view(get_word_type(x.dtype)).astype(np.int64) for x in arrays]
    return np.concatenate([np.zeros(0, np.int64), *parts])
