# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""A traced function, and the derivatives and batches of it that the compiler is to make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from jax.core import ShapedArray

from ..builder import Function, Value
from ..builder.arithmetic import conj
from .activity import Mask
from .importer import Importer, Orders, get_type

Positions = tuple[int, ...]


class Program(Protocol):
    @property
    def inputs(self) -> Sequence[Any]: ...

    @property
    def outputs(self) -> Sequence[Any]: ...

    def emit(
        self, importer: Importer, operands: Sequence[Value], mask: Mask, orders: Orders
    ) -> list[Value]:
        """Builds the outputs. Derivatives of `orders` will be taken in the operands at `mask`."""


def pick(items: Sequence[Any], positions: Positions) -> list[Any]:
    return [items[i] for i in positions]


@dataclass(frozen=True)
class Traced:
    """A closed jaxpr, which is compared by its identity."""

    jaxpr: Any

    @property
    def inputs(self) -> Sequence[Any]:
        return list(self.jaxpr.in_avals)

    @property
    def outputs(self) -> Sequence[Any]:
        return list(self.jaxpr.out_avals)

    def emit(
        self, importer: Importer, operands: Sequence[Value], mask: Mask, orders: Orders
    ) -> list[Value]:
        return importer.run(self.jaxpr, operands, mask, orders)


@dataclass(frozen=True)
class Derivative:
    """A derivative of the outputs `of` of `parent` in its inputs `wrt`."""

    parent: Program
    wrt: Positions
    of: Positions

    def emit_parent(
        self, importer: Importer, mode: str, given: Sequence[Value], mask: Mask, orders: Orders
    ) -> list[Value]:
        own = tuple(flag or i in self.wrt for i, flag in enumerate(mask[: len(given)]))
        return self.parent.emit(importer, given, own, (frozenset([mode]), *orders))

    def outline(self, importer: Importer, mode: str, mask: Mask, orders: Orders) -> Function:
        """The function to differentiate."""
        return importer.module.function(
            lambda *x: pick(self.emit_parent(importer, mode, x, mask, orders), self.of),
            [*map(get_type, self.parent.inputs)],
        )


class Jvp(Derivative):
    """Takes the inputs and their tangents, and gives only the tangents of the outputs."""

    @property
    def inputs(self) -> Sequence[Any]:
        return [*self.parent.inputs, *pick(self.parent.inputs, self.wrt)]

    @property
    def outputs(self) -> Sequence[Any]:
        return pick(self.parent.outputs, self.of)

    def emit(
        self, importer: Importer, operands: Sequence[Value], mask: Mask, orders: Orders
    ) -> list[Value]:
        callee = self.outline(importer, "jvp", mask, orders)
        results = importer.module.op(
            "autodiff.jvp", operands, callee.results * 2, callee=callee, wrt=self.wrt
        )
        return results[len(self.of) :]


class Vjp(Derivative):
    """Takes the inputs and the outputs' cotangents, and gives only the cotangents of the inputs.
    JAX's cotangents are the conjugates of ours."""

    @property
    def inputs(self) -> Sequence[Any]:
        return [*self.parent.inputs, *pick(self.parent.outputs, self.of)]

    @property
    def outputs(self) -> Sequence[Any]:
        return pick(self.parent.inputs, self.wrt)

    def emit(
        self, importer: Importer, operands: Sequence[Value], mask: Mask, orders: Orders
    ) -> list[Value]:
        callee, count = self.outline(importer, "vjp", mask, orders), len(self.parent.inputs)
        given = [*operands[:count], *map(conj, operands[count:])]
        types = [*callee.results, *pick(callee.arguments, self.wrt)]
        results = importer.module.op("autodiff.vjp", given, types, callee=callee, wrt=self.wrt)
        return [conj(x) for x in results[len(self.of) :]]


class Grad(Derivative):
    """Takes the inputs and a cotangent for the one output `of`, a real scalar. Gives all outputs,
    and then the cotangents of the inputs."""

    @property
    def inputs(self) -> Sequence[Any]:
        return [*self.parent.inputs, *pick(self.parent.outputs, self.of)]

    @property
    def outputs(self) -> Sequence[Any]:
        return [*self.parent.outputs, *pick(self.parent.inputs, self.wrt)]

    def emit(
        self, importer: Importer, operands: Sequence[Value], mask: Mask, orders: Orders
    ) -> list[Value]:
        def weigh(*given: Value) -> list[Value]:
            outputs = self.emit_parent(importer, "vjp", given[:-1], mask, orders)
            return [outputs[self.of[0]] * given[-1], *outputs]

        callee = importer.module.function(weigh, [x.type for x in operands])
        types, end = [*callee.results, *pick(callee.arguments, self.wrt)], len(callee.results)
        results = importer.module.op("autodiff.grad", operands, types, callee=callee, wrt=self.wrt)
        return [*results[1:end], *map(conj, results[end:])]


@dataclass(frozen=True)
class Vmap:
    """The inputs `over`, and all outputs, have a leading axis of `size`."""

    parent: Program
    over: Positions
    size: int

    def add_axis(self, aval: Any) -> Any:
        return ShapedArray((self.size, *aval.shape), aval.dtype, weak_type=aval.weak_type)

    @property
    def inputs(self) -> Sequence[Any]:
        return [self.add_axis(x) if i in self.over else x for i, x in enumerate(self.parent.inputs)]

    @property
    def outputs(self) -> Sequence[Any]:
        return [self.add_axis(x) for x in self.parent.outputs]

    def emit(
        self, importer: Importer, operands: Sequence[Value], mask: Mask, orders: Orders
    ) -> list[Value]:
        types = [*map(get_type, self.parent.inputs)]
        callee = importer.module.function(
            lambda *x: self.parent.emit(importer, x, mask, orders), types
        )
        return importer.module.op(
            "autodiff.vmap", operands, [*map(get_type, self.outputs)], callee=callee, over=self.over
        )
