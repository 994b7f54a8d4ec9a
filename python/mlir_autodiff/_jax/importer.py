# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Turns jaxprs into ops.

An equation becomes either ops whose gradient is JAX's, or a function that has JAX's own derivatives
as its custom rule. The body of such a function is never differentiated.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NoReturn, TypeAlias

import jax
import numpy as np
from jax._src.source_info_util import user_frame
from jax.extend.core import Literal, jaxprs_in_params
from jax.extend.source_info_util import register_exclusion

from .._errors import CompileError
from ..builder import Attribute, Function, Module, Type, Value
from ..builder.arithmetic import conj, stop_gradient
from .activity import Activity, Mask
from .derivatives import RuleError, Rules, merge, trace

# An error then names the user's line, and not one of this package.
register_exclusion(__file__.rpartition("_jax")[0])

Orders: TypeAlias = tuple[frozenset[str], ...]
"""The derivatives that may be taken, innermost first. Each is a set of "jvp" and "vjp". An empty
set stands for a derivative that is to be refused where it needs one of JAX's rules."""
Handler: TypeAlias = Callable[..., Value | Sequence[Value]]


class Refusal(Exception):
    """Why an equation cannot be imported."""


@dataclass
class Import:
    """How a primitive is imported. `handler` takes a `Site`, the operands and the parameters."""

    handler: Handler
    has_gradient: Callable[["Site"], bool] | bool
    """Whether the handler's ops have JAX's gradient. If not, JAX's rule comes along."""


IMPORTS: dict[str, Import] = {}
REFUSALS: dict[str, str] = {}


def imports(
    *names: str, has_gradient: Callable[["Site"], bool] | bool = True
) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        IMPORTS.update(dict.fromkeys(names, Import(handler, has_gradient)))
        return handler

    return register


def require_real(x: Value) -> None:
    if x.dtype.kind == "c":
        raise Refusal("it is supported for real numbers only")


def is_key(dtype: Any) -> bool:
    return bool(jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key))


def get_type(aval: Any) -> Type:
    """A key is one integer that has the bits of its two words, so ops that move it need no care."""
    if not hasattr(aval, "dtype") or not all(isinstance(n, int | np.integer) for n in aval.shape):
        raise Refusal(f"{aval} is not an array of a known shape")
    if is_key(aval.dtype):
        if aval.dtype.name != "key<fry>":
            raise Refusal(f"of JAX's generators there is only threefry2x32, and not {aval.dtype}")
        return Type(aval.shape, np.uint64)
    try:
        return Type(aval.shape, bool if aval.dtype == jax.float0 else aval.dtype)
    except TypeError as error:
        raise Refusal(str(error)) from None


def find_equations(jaxpr: Any) -> Iterator[Any]:
    """Those of the jaxpr and of all within it."""
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from find_equations(inner)


@dataclass
class Callback:
    function: Callable[..., Sequence[Any]]
    operands: list[Type]
    results: list[Type]


@dataclass
class Site:
    """An equation that is being imported. `mask` says which operands are active."""

    importer: "Importer"
    equation: Any
    mask: Mask
    orders: Orders
    producers: dict[Any, Any] = field(default_factory=dict)
    """The equation that defines each earlier variable of the same jaxpr."""
    values: dict[Any, Value] = field(default_factory=dict)
    """What each of those variables has become."""

    @property
    def module(self) -> Module:
        return self.importer.module

    @property
    def types(self) -> list[Type]:
        return [get_type(v.aval) for v in self.equation.outvars]

    @property
    def type(self) -> Type:
        return self.types[0]

    def run(self, jaxpr: Any, operands: Sequence[Value], mask: Mask | None = None) -> list[Value]:
        """Imports an inner jaxpr in place. By default it takes the equation's operands."""
        return self.importer.run(jaxpr, operands, self.mask if mask is None else mask, self.orders)

    def expand(self, function: Callable[..., Any], *operands: Value) -> list[Value]:
        """Imports `function`, which is written in JAX, in place."""
        mask = tuple(any(self.mask) and x.type.is_inexact for x in operands)
        return self.run(trace(function, [x.type for x in operands]), operands, mask)


def expand_implementation(site: Site, *operands: Value, **params: Any) -> list[Value]:
    """Many primitives, and most of other libraries, are implemented by others."""
    primitive = site.equation.primitive
    try:
        jaxpr = trace(
            lambda *x: primitive.impl(*x, **params), [v.aval for v in site.equation.invars]
        )
    except Exception as error:
        raise Refusal(f"its implementation cannot be traced: {error}") from error
    if any(equation.primitive is primitive for equation in jaxpr.eqns):
        raise Refusal("only XLA implements it")
    return site.run(jaxpr, operands)


FOREIGN = Import(expand_implementation, has_gradient=False)


def find_import(equation: Any) -> Import:
    return IMPORTS.get(equation.primitive.name, FOREIGN)


class Importer:
    def __init__(self) -> None:
        self.module = Module()
        self.callbacks: list[Callback] = []
        self.activity = Activity(lambda equation: find_import(equation).has_gradient is False)
        self._place = ""

    def refuse(self, what: str, why: object) -> NoReturn:
        raise CompileError(f"{self._place}error: cannot import {what}: {why}") from None

    @contextmanager
    def locate(self, equation: Any) -> Iterator[None]:
        """An equation from within JAX keeps the place of the one that it is part of."""
        frame, outer = user_frame(equation.source_info.traceback), self._place
        place = frame and (frame.file_name, frame.start_line, frame.start_column + 1)
        self._place = "{}:{}:{}: ".format(*place) if place else outer
        try:
            with self.module.at(*place) if place else nullcontext():
                yield
        except Refusal as why:
            self.refuse(f"the primitive '{equation.primitive.name}'", why)
        finally:
            self._place = outer

    def constant(self, array: Any, aval: Any) -> Value:
        type = get_type(aval)
        if isinstance(array, jax.core.Tracer):
            raise Refusal("it closes over a traced value; pass that as an argument")
        if is_key(aval.dtype):
            array = np.ascontiguousarray(jax.random.key_data(array)).view(np.uint64)
        if aval.dtype == jax.float0:
            return self.module.full(type)
        return self.module.constant(np.asarray(array).astype(type.dtype).reshape(type.shape))

    def run(
        self, closed: Any, operands: Sequence[Value], mask: Mask, orders: Orders
    ) -> list[Value]:
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip(jaxpr.invars, operands, strict=True))
        for variable, array in zip(jaxpr.constvars, getattr(closed, "consts", []), strict=True):
            values[variable] = self.constant(array, variable.aval)
        active = set(compress(jaxpr.invars, mask)) if orders else set()
        producers: dict[Any, Any] = {}

        def read(atom: Any) -> Value:
            return self.constant(atom.val, atom.aval) if isinstance(atom, Literal) else values[atom]

        for equation in list_needed(jaxpr):
            with self.locate(equation):
                own = tuple(not isinstance(v, Literal) and v in active for v in equation.invars)
                site = Site(self, equation, own, orders, producers, values)
                results = self.convert(site, [read(v) for v in equation.invars])
                values.update(zip(equation.outvars, results, strict=True))
                active.update(compress(equation.outvars, self.activity.of_equation(equation, own)))
                producers.update(dict.fromkeys(equation.outvars, equation))
        return [read(v) for v in jaxpr.outvars]

    def convert(self, site: Site, operands: Sequence[Value]) -> Sequence[Value]:
        if why := REFUSALS.get(site.equation.primitive.name):
            raise Refusal(why)
        how, types = find_import(site.equation), site.types
        if not site.equation.effects and all(0 in t.shape for t in types):
            return [self.module.full(t) for t in types]
        has_gradient = (
            how.has_gradient if isinstance(how.has_gradient, bool) else how.has_gradient(site)
        )
        if any(site.mask) and not has_gradient and any(t.is_inexact for t in types):
            return RuleCarrier(site, how.handler).call(operands)
        return apply_handler(site, how.handler, operands)


def list_needed(jaxpr: Any) -> list[Any]:
    """The equations that have an effect or lead to a result."""
    needed, used = [], {v for v in jaxpr.outvars if not isinstance(v, Literal)}
    for equation in reversed(jaxpr.eqns):
        if equation.effects or not used.isdisjoint(equation.outvars):
            needed.append(equation)
            used.update(v for v in equation.invars if not isinstance(v, Literal))
    return needed[::-1]


def apply_handler(site: Site, handler: Handler, operands: Sequence[Value]) -> list[Value]:
    made = handler(site, *operands, **site.equation.params)
    results = [made] if isinstance(made, Value) else list(made)
    if (found := [x.type for x in results]) != site.types:
        raise Refusal(f"the importer has made {found} in the place of {site.types}")
    return results


class RuleCarrier:
    """Builds a function for one equation, whose fused custom rule is JAX's derivative.

    JAX's cotangents are the conjugates of ours.
    """

    def __init__(self, site: Site, handler: Handler) -> None:
        self.site, self.handler, self.module = site, handler, site.module
        self.rules: Rules = site.importer.activity.get_rules(site.equation, site.mask)
        self.arguments = [get_type(v.aval) for v in site.equation.invars]
        self.results = site.types

    def call(self, operands: Sequence[Value]) -> list[Value]:
        site, attributes, why = self.site, dict[str, Any](), ""
        modes = frozenset().union(*site.orders)
        for mode, build in ("vjp", self.build_reverse), ("jvp", self.build_forward):
            try:
                attributes |= build() if mode in modes else {}
            except (RuleError, CompileError) as error:
                why = str(error)
        if not modes:
            why = "the export has its rules to a lower order only; see the option 'order'"
        elif "bprop" not in attributes:
            why = why or "only its forward rule was imported"
        if why:
            attributes["refusal"] = (
                f"cannot differentiate the primitive '{site.equation.primitive.name}': {why}"
            )

        def body(*given: Value) -> list[Value]:
            plain = Site(site.importer, site.equation, (False,) * len(given), ())
            # A handler may need to know a constant.
            given = tuple(
                x if old.known is None else old for x, old in zip(given, operands, strict=True)
            )
            return apply_handler(plain, self.handler, given)

        function = self.module.function(body, self.arguments, fused=Attribute("unit"), **attributes)
        active = site.importer.activity.of_equation(site.equation, site.mask)
        results = self.module.call(function, operands)
        return [x if flag else stop_gradient(x) for x, flag in zip(results, active, strict=True)]

    def run(self, jaxpr: Any, operands: Sequence[Value], others: Sequence[Value]) -> list[Value]:
        """Imports a rule that takes `others` after the equation's operands, if it takes those."""
        mask = self.site.mask[: len(operands)] + tuple(x.type.is_inexact for x in others)
        return self.site.importer.run(jaxpr, [*operands, *others], mask, self.site.orders[1:])

    def choose(
        self, derivatives: Sequence[Value], types: Sequence[Type], mask: Mask
    ) -> list[Value]:
        """Those for `mask`, of `derivatives` for all inexact `types`."""
        return list(compress(derivatives, compress(mask, [t.is_inexact for t in types])))

    def complete(
        self, derivatives: Sequence[Value], types: Sequence[Type], mask: Mask
    ) -> list[Value]:
        """The inverse of `choose`, with zeros for the rest."""
        whole = merge(mask, derivatives, [self.module.full(t) for t in types])
        return [x for x in whole if x.type.is_inexact]

    def build_forward(self) -> dict[str, Function]:
        forward, count = self.rules.forward, len(self.arguments)
        # JAX has no forward mode for a `custom_vjp`, but the compiler can transpose it.
        if any(e.primitive.name == "custom_lin" for e in find_equations(forward.jaxpr.jaxpr)):
            return self.build_reverse()

        def push(*given: Value) -> list[Value]:
            tangents = self.choose(given[count:], self.arguments, self.site.mask)
            made = self.run(forward.jaxpr, given[:count], tangents)
            results, pushed = made[: len(self.results)], made[len(self.results) :]
            return [*results, *self.complete(pushed, self.results, forward.active)]

        tangents = [t for t in self.arguments if t.is_inexact]
        return {"jvp": self.module.function(push, [*self.arguments, *tangents])}

    def build_reverse(self) -> dict[str, Function]:
        reverse, active = self.rules.reverse, self.rules.forward.active
        save = self.module.function(
            lambda *given: self.run(reverse.save, given, []), self.arguments
        )
        start, end = (
            len(self.arguments) + len(self.results),
            len(self.arguments) + len(save.results),
        )

        def pull(*given: Value) -> list[Value]:
            cotangents = [conj(x) for x in self.choose(given[end:], self.results, active)]
            gradients = self.run(reverse.pull, [], [*given[start:end], *cotangents])
            return self.complete([conj(x) for x in gradients], self.arguments, self.site.mask)

        cotangents = [t for t in self.results if t.is_inexact]
        return {
            "fprop": save,
            "bprop": self.module.function(pull, [*self.arguments, *save.results, *cotangents]),
        }
