# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""JAX's own derivatives of one equation, traced to jaxprs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import jax
from jax.interpreters import ad


class RuleError(Exception):
    """JAX cannot differentiate the equation."""


@dataclass
class Forward:
    """From the operands and their tangents to the results and the tangents of `active` ones."""

    jaxpr: Any
    active: tuple[bool, ...]


@dataclass
class Reverse:
    """`save` takes the operands, and gives the results and residuals. `pull` takes the residuals
    and the cotangents of the active results, and gives those of the active operands."""

    save: Any
    pull: Any


def describe(aval: Any) -> Any:
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=getattr(aval, "weak_type", False))


def trace(function: Callable[..., Any], avals: Sequence[Any]) -> Any:
    return jax.make_jaxpr(function)(*map(describe, avals))


def merge(mask: Sequence[bool], chosen: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    """`others`, with the next of `chosen` wherever `mask` holds."""
    remaining = iter(chosen)
    return [next(remaining) if flag else x for flag, x in zip(mask, others, strict=True)]


class Rules:
    """The rules of `equation` for tangents of the operands at `mask`, each traced at first use."""

    def __init__(self, equation: Any, mask: tuple[bool, ...]) -> None:
        self.equation, self.mask = equation, mask
        self.avals = [v.aval for v in equation.invars]

    def _bind(self, varied: Sequence[Any], operands: Sequence[Any]) -> list[Any]:
        primitive = self.equation.primitive
        params = primitive.get_bind_params(self.equation.params)
        with self.equation.ctx.manager:
            results = primitive.bind(*merge(self.mask, varied, operands), **params)
        return list(results) if primitive.multiple_results else [results]

    @staticmethod
    def _trace(function: Callable[..., Any], avals: Sequence[Any]) -> Any:
        try:
            return trace(function, avals)
        except Exception as error:
            raise RuleError(str(error).strip() or type(error).__name__) from error

    @cached_property
    def forward(self) -> Forward:
        active: list[bool] = []

        def push(*given: Any) -> list[Any]:
            operands, tangents = given[: len(self.mask)], given[len(self.mask) :]

            def run(*varied: Any) -> list[Any]:
                results = self._bind(varied, operands)
                active.extend(
                    isinstance(x, ad.JVPTracer)
                    and not isinstance(x.tangent, ad.Zero)
                    and x.tangent.dtype != jax.float0
                    for x in results
                )
                return results

            results, pushed = jax.jvp(run, tuple(compress(operands, self.mask)), tangents)
            return [*results, *compress(pushed, active)]

        jaxpr = self._trace(push, [*self.avals, *compress(self.avals, self.mask)])
        return Forward(jaxpr, tuple(active))

    @cached_property
    def reverse(self) -> Reverse:
        active, structure = self.forward.active, None

        def save(*operands: Any) -> list[Any]:
            nonlocal structure

            def run(*varied: Any) -> tuple[list[Any], list[Any]]:
                results = self._bind(varied, operands)
                return list(compress(results, active)), results

            _, pullback, results = jax.vjp(run, *compress(operands, self.mask), has_aux=True)
            residuals, structure = jax.tree.flatten(pullback)
            return [*results, *residuals]

        saving = self._trace(save, self.avals)
        results, residuals = saving.out_avals[: len(active)], saving.out_avals[len(active) :]

        def pull(*given: Any) -> Any:
            pullback = jax.tree.unflatten(structure, given[: len(residuals)])
            return pullback(list(given[len(residuals) :]))

        return Reverse(saving, self._trace(pull, [*residuals, *compress(results, active)]))
