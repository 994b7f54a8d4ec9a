# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Calls, loops, branches, custom derivatives and callbacks."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..builder import Attribute, Value
from ..builder.arithmetic import reduce, select
from ..builder.control import callback, repeat, switch, while_loop
from ..builder.shapes import read_row, reshape, write_row
from .activity import CALLS, split_scan
from .importer import FOREIGN, IMPORTS, Callback, Site, find_equations, imports

# A scan stays a loop if unrolling it would give more equations than this.
MOST_UNROLLED = 256

# These are imported by tracing their implementations, as those of other libraries are.
IMPORTS |= dict.fromkeys(
    [
        "composite",
        "custom_linear_solve",
        "custom_vmap_call",
        "eval_jaxpr",
        "linear_call",
        "remat_opt",
    ],
    FOREIGN,
)


@imports("jit", "closed_call", "call")
def call(site: Site, *operands: Value, **params: Any) -> list[Value]:
    return site.run(params[CALLS[site.equation.primitive.name]], operands)


@imports("custom_jvp_call", "custom_vjp_call", has_gradient=False)
def custom_call(site: Site, *operands: Value, call_jaxpr: Any, **_: Any) -> list[Value]:
    return site.run(call_jaxpr, operands)


@imports("remat2")
def checkpoint(site: Site, *operands: Value, jaxpr: Any, **_: Any) -> list[Value]:
    if not any(site.mask):
        return site.run(jaxpr, operands)
    types = [x.type for x in operands]
    function = site.module.function(
        lambda *x: site.run(jaxpr, x), types, recompute=Attribute("unit")
    )
    return site.module.call(function, operands)


@imports("cond")
def cond(
    site: Site, index: Value, *operands: Value, branches: Sequence[Any], **_: Any
) -> list[Value]:
    return switch(
        index, [partial(site.run, b, operands, site.mask[1:]) for b in branches], site.types
    )


@imports("platform_index")
def platform_index(site: Site, platforms: Sequence[Sequence[str] | None]) -> Value:
    matches = [i for i, names in enumerate(platforms) if names is None or "cpu" in names]
    return site.module.full(site.type, matches[0])


@imports("while")
def while_(
    site: Site, *operands: Value, cond_nconsts: int, body_nconsts: int, **params: Any
) -> list[Value]:
    first = cond_nconsts + body_nconsts
    mask = site.importer.activity.of_while(site.equation.params, site.mask)

    def condition(*state: Value) -> Value:
        given = [*operands[:cond_nconsts], *state]
        return site.run(params["cond_jaxpr"], given, (False,) * len(given))[0]

    def step(*state: Value) -> list[Value]:
        return site.run(params["body_jaxpr"], [*operands[cond_nconsts:first], *state], mask)

    if not params["cond_jaxpr"].out_avals[0].shape:
        return while_loop(site.module, condition, step, operands[first:])

    # Under `vmap` the condition has an entry for each member. A finished one keeps its state.
    def step_some(*state: Value) -> list[Value]:
        goes_on = condition(*state)
        return [
            select(
                reshape(goes_on, goes_on.shape + (1,) * (len(old.shape) - len(goes_on.shape))),
                new,
                old,
            )
            for new, old in zip(step(*state), state, strict=True)
        ]

    def is_any_left(*state: Value) -> Value:
        goes_on = condition(*state)
        return reduce("max", goes_on, range(len(goes_on.shape)))

    return while_loop(site.module, is_any_left, step_some, operands[first:])


@imports("scan")
def scan(
    site: Site,
    *operands: Value,
    jaxpr: Any,
    length: int,
    reverse: bool,
    unroll: int,
    **params: Any,
) -> list[Value]:
    num_consts, num_carry = split_scan(params)
    first = num_consts + num_carry
    mask = site.importer.activity.of_scan(site.equation.params, site.mask)

    def step(count: Value, *state: Value) -> list[Value]:
        i = length - 1 - count if reverse else count
        rows = [read_row(x, i) for x in operands[first:]]
        made = site.run(jaxpr, [*operands[:num_consts], *state[:num_carry], *rows], mask)
        stacks = zip(state[num_carry:], made[num_carry:], strict=True)
        return [*made[:num_carry], *(write_row(stack, i, row) for stack, row in stacks)]

    state = [*operands[num_consts:first], *map(site.module.full, site.types[num_carry:])]
    # `jnp.polyval` is such a scan. Its steps then fuse, and need no tape.
    is_unrolled = unroll == 0 or unroll >= length
    if is_unrolled and length * sum(1 for _ in find_equations(jaxpr)) <= MOST_UNROLLED:
        for count in range(length):
            state = step(site.module.constant(count, np.int64), *state)
        return state
    return repeat(site.module.constant(length, np.int64), step, state)


@imports("pure_callback", has_gradient=False)
def pure_callback(site: Site, *operands: Value, **params: Any) -> list[Value]:
    callbacks = site.importer.callbacks
    callbacks.append(Callback(params["callback"], [x.type for x in operands], site.types))
    return callback(site.module, len(callbacks) - 1, operands, site.types)


@imports("autodiff")
def nested(site: Site, *operands: Value, program: Any, **_: Any) -> list[Value]:
    """A call of `from_jax.jit` within another."""
    results: list[Value] = program.emit(site.importer, operands, site.mask, site.orders)
    return results
