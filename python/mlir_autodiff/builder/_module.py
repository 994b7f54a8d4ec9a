# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Types, values, and the text of a module."""

import itertools
import math
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

ELEMENTS = {
    "bool": "i1",
    **{f"{sign}int{bits}": f"i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "bfloat16": "bf16",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
}


Extent: TypeAlias = Any
"""An `int`, or a formula for a dynamic extent, such as SymPy's, which `Module.evaluate`
computes."""


def is_static(*extents: Extent) -> bool:
    return all(hasattr(n, "__index__") for n in extents)


@dataclass(frozen=True, init=False)
class Type:
    """A tensor, or without axes a scalar. MLIR's integers are signless, so the ops see to signs."""

    shape: tuple[Extent, ...]
    dtype: np.dtype[Any]

    def __init__(self, shape: Sequence[Extent], dtype: DTypeLike) -> None:
        object.__setattr__(self, "shape", tuple(int(n) if is_static(n) else n for n in shape))
        object.__setattr__(self, "dtype", np.dtype(dtype))
        if self.dtype.name not in ELEMENTS:
            raise TypeError(f"there are no tensors of {self.dtype}")

    @property
    def element(self) -> str:
        return ELEMENTS[self.dtype.name]

    @property
    def is_inexact(self) -> bool:
        return self.dtype.kind not in "biu"

    def spell_tensor(self, encoding: str = "") -> str:
        extents = "".join(f"{n}x" if is_static(n) else "?x" for n in self.shape)
        return f"tensor<{extents}{self.element}{', ' * bool(encoding)}{encoding}>"

    def __str__(self) -> str:
        return self.spell_tensor() if self.shape else self.element


class Attribute(str):
    """An attribute in MLIR's own syntax."""


@dataclass(frozen=True, eq=False)
class Value:
    """The result of an op, an argument, or a constant. Operators broadcast and never promote."""

    module: "Module"
    type: Type
    name: str = ""
    known: NDArray[Any] | None = None
    """The elements of a constant, which is written in each function that uses it."""
    spelling: str = ""
    """The type in MLIR, if `type` alone does not give it: an index, or a sparse or 0-D tensor."""

    # This makes NumPy's scalars defer to the reflected operators.
    __array_ufunc__ = None

    @property
    def shape(self) -> tuple[Extent, ...]:
        return self.type.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.dtype

    @property
    def size(self) -> Extent:
        return math.prod(self.shape)

    def spell_type(self) -> str:
        return self.spelling or str(self.type)

    def like(self, other: "Operand") -> "Value":
        """`other`, which if it is a number gets this value's element type."""
        if isinstance(other, Value):
            return other
        return self.module.constant(np.asarray(other).astype(self.dtype))

    def _apply(self, name: str, *operands: "Operand") -> "Value":
        from .arithmetic import apply

        return apply(name, *operands)

    def __neg__(self) -> "Value":
        return self._apply("neg", self)

    def __invert__(self) -> "Value":
        return self._apply("xor", self, -1)

    def __add__(self, other: "Operand") -> "Value":
        return self._apply("add", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return self._apply("sub", self, other)

    def __rsub__(self, other: "Operand") -> "Value":
        return self._apply("sub", other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return self._apply("mul", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self._apply("div", self, other)

    def __rtruediv__(self, other: "Operand") -> "Value":
        return self._apply("div", other, self)

    def __and__(self, other: "Operand") -> "Value":
        return self._apply("and", self, other)

    def __or__(self, other: "Operand") -> "Value":
        return self._apply("or", self, other)

    def __xor__(self, other: "Operand") -> "Value":
        return self._apply("xor", self, other)

    def __lshift__(self, other: "Operand") -> "Value":
        return self._apply("shift_left", self, other)

    def __rshift__(self, other: "Operand") -> "Value":
        """Shifts zeros in."""
        return self._apply("shift_right", self, other)

    def __lt__(self, other: "Operand") -> "Value":
        return self._apply("lt", self, other)

    def __le__(self, other: "Operand") -> "Value":
        return self._apply("le", self, other)

    def __gt__(self, other: "Operand") -> "Value":
        return self._apply("gt", self, other)

    def __ge__(self, other: "Operand") -> "Value":
        return self._apply("ge", self, other)

    __radd__, __rmul__ = __add__, __mul__


Operand: TypeAlias = Value | complex | np.generic
Body: TypeAlias = Callable[..., Sequence[Value]]


@dataclass(frozen=True)
class Function:
    symbol: Attribute
    arguments: tuple[Type, ...]
    results: tuple[Type, ...]


@dataclass
class Scope:
    """A function that is being built. Its constants come before its other lines."""

    lines: list[str] = field(default_factory=list)
    constants: list[str] = field(default_factory=list)
    names: dict[tuple[str, bytes], str] = field(default_factory=dict)


def quote(text: str) -> str:
    """A string literal, whatever the text has in it."""
    data = text.encode(errors="surrogateescape")
    return '"' + re.sub(rb"[^ !#-\[\]-~]", lambda m: b"\\%02X" % m[0][0], data).decode() + '"'


def spell_attribute(value: Any) -> str:
    if isinstance(value, Attribute):
        return value
    if isinstance(value, Function):
        return value.symbol
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float):
        return f"0x{struct.pack('>d', value).hex()} : f64"
    if isinstance(value, int | np.integer):
        return f"{value} : i64"
    return f"array<i64{': ' * bool(len(value))}{', '.join(map(str, value))}>"


def spell_attributes(attributes: dict[str, Any]) -> str:
    given = [f"{key} = {spell_attribute(x)}" for key, x in attributes.items() if x is not None]
    return f"{{{', '.join(given)}}}"


def spell_number(x: NDArray[Any]) -> str:
    if x.dtype == bool:
        return str(bool(x)).lower()
    if x.dtype.kind in "iu":
        return str(x.view(f"i{x.itemsize}"))
    return f"0x{int(x.view(f'u{x.itemsize}')):0{2 * x.itemsize}X}"


def spell_elements(x: NDArray[Any]) -> str:
    """What follows `dense`. A single element stands for all."""
    if x.dtype == bool:
        return str(x.item() if x.size == 1 else x.tolist()).lower()
    return f'"0x{x.tobytes().hex()}"'


class Module:
    """A module under construction. Ops go to the end of the innermost function or region."""

    evaluate: Callable[[Extent], Value]
    """Gives a dynamic extent as an `int64`, in the current function. Whoever has those sets it."""

    def __init__(self) -> None:
        self.place = "unknown"
        self._functions: list[str] = []
        self._places: dict[tuple[str, int, int], str] = {}
        self._numbers = itertools.count()
        self._scope = Scope()

    def __str__(self) -> str:
        aliases = [f"{n} = loc({quote(p[0])}:{p[1]}:{p[2]})" for p, n in self._places.items()]
        return "\n".join([*aliases, *self._functions, ""])

    @contextmanager
    def at(self, file: str, line: int, column: int = 1) -> Iterator[None]:
        """Gives the ops that are built meanwhile a place in the user's source."""
        outer = self.place
        self.place = self._places.setdefault((file, line, column), f"#place{len(self._places)}")
        try:
            yield
        finally:
            self.place = outer

    def constant(self, elements: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        array = np.asarray(elements, dtype)
        return Value(self, Type(array.shape, array.dtype), known=array)

    def full(self, type: Type, number: complex = 0) -> Value:
        element = np.asarray(number).astype(type.dtype)
        if is_static(*type.shape):
            return self.constant(np.broadcast_to(element, type.shape))
        operands = [self.constant(element), self.describe(type.shape)]
        return self.tensor_op("broadcast_to", operands, [type])[0]

    def measure(self, extent: Extent) -> Value:
        return self.constant(int(extent), np.int64) if is_static(extent) else self.evaluate(extent)

    def describe(self, shape: Sequence[Extent]) -> Value:
        """`shape` as the operand of an op."""
        if is_static(*shape):
            return self.constant([*map(int, shape)], np.int64)
        return self.op(
            "tensor.from_elements", [*map(self.measure, shape)], [Type([len(shape)], np.int64)]
        )[0]

    def make_value(self, like: Type | Value) -> Value:
        """A value with a new name. Wherever a type is wanted, a `Value` may lend its own."""
        type, spelling = (like.type, like.spelling) if isinstance(like, Value) else (like, "")
        return Value(self, type, f"%v{next(self._numbers)}", spelling=spelling)

    def refer(self, value: Value) -> str:
        """The name of `value` in the current function."""
        if (array := value.known) is None:
            return value.name
        if array.size and not any(array.strides):
            array = np.asarray(array.flat[0])
        spelled = value.spell_type()
        key = spelled, array.tobytes()
        if key not in self._scope.names:
            if spelled.startswith("tensor"):
                text = f"arith.constant dense<{spell_elements(array) * bool(array.size)}> : "
            elif array.dtype.kind == "c":
                part = Type((), array.real.dtype)
                parts = (f"{spell_number(x.copy())} : {part}" for x in (array.real, array.imag))
                text = f"complex.constant [{', '.join(parts)}] : "
            else:
                text = f"arith.constant {spell_number(array)}{' : ' * (spelled != 'i1')}"
                spelled *= spelled != "i1"
            name = self._scope.names[key] = f"%c{next(self._numbers)}"
            self._scope.constants.append(f"{name} = {text}{spelled} loc({self.place})")
        return self._scope.names[key]

    def list_values(self, values: Sequence[Value]) -> str:
        return ", ".join(map(self.refer, values))

    def emit(self, text: str, results: Sequence[Type | Value] = ()) -> list[Value]:
        """Appends an op in any syntax."""
        made = [self.make_value(result) for result in results]
        assignment = f"{self.list_values(made)} = " * bool(made)
        self._scope.lines.append(f"{assignment}{text} loc({self.place})")
        return made

    def op(
        self,
        name: str,
        operands: Sequence[Value],
        results: Sequence[Type | Value],
        regions: Sequence[str] = (),
        **attributes: Any,
    ) -> list[Value]:
        """Appends any op, in the generic syntax. An attribute of None is left out."""
        given = ", ".join(x.spell_type() for x in operands)
        types = ", ".join(r.spell_type() if isinstance(r, Value) else str(r) for r in results)
        nested = f"({', '.join(regions)}) " * bool(regions)
        head = f'"{name}"({self.list_values(operands)}) {nested}{spell_attributes(attributes)}'
        return self.emit(f"{head} : ({given}) -> ({types})", results)

    def tensor_op(
        self, name: str, operands: Sequence[Value], results: Sequence[Type], **attributes: Any
    ) -> list[Value]:
        """The same for an op of the autodiff dialect that has tensors in the place of scalars."""
        wanted = [Value(self, t, spelling=t.spell_tensor()) for t in results]
        made = self.op(f"autodiff.{name}", [*map(self.as_tensor, operands)], wanted, **attributes)
        return [
            Value(self, x.type, x.name) if x.shape else self.op("tensor.extract", [x], [x.type])[0]
            for x in made
        ]

    def as_tensor(self, x: Value) -> Value:
        if x.shape or x.spelling:
            return x
        like = Value(self, x.type, known=x.known, spelling=x.type.spell_tensor())
        return like if x.known is not None else self.op("tensor.from_elements", [x], [like])[0]

    def region(self, body: Body, arguments: Sequence[Value], terminator: str) -> str:
        """The text of a region, whose `terminator` takes what `body` returns."""
        outer, self._scope.lines = self._scope.lines, []
        try:
            self.op(terminator, body(*arguments), [])
            declared = ", ".join(f"{x.name}: {x.spell_type()}" for x in arguments)
            return "\n".join([f"{{ ^bb0({declared}):", *self._scope.lines, "}"])
        finally:
            self._scope.lines = outer

    def function(
        self,
        body: Body,
        arguments: Sequence[Type | Value],
        name: str = "",
        labels: Sequence[str] = (),
        **attributes: Any,
    ) -> Function:
        """Adds a function, which is private unless it has a `name`. It may be begun anywhere.

        `labels` name the leading arguments. The attributes are those of the autodiff dialect, such
        as `bprop`, without their prefix.
        """
        outer, self._scope = self._scope, Scope()
        try:
            values = [self.make_value(t) for t in arguments]
            results = body(*values)
            self.op("func.return", results, [])
            lines = self._scope.constants + self._scope.lines
        finally:
            self._scope = outer
        symbol = Attribute(f"@{quote(name)}" if name else f"@f{next(self._numbers)}")
        names = [f" {{autodiff.name = {quote(label)}}}" for label in labels]
        pairs = zip(values, itertools.chain(names, itertools.repeat("")), strict=False)
        declared = ", ".join(f"{x.name}: {x.spell_type()}{n} loc({self.place})" for x, n in pairs)
        marks = spell_attributes({f"autodiff.{key}": x for key, x in attributes.items()})
        head = f"func.func {'private ' * (not name)}{symbol}({declared})"
        head += f" -> ({', '.join(x.spell_type() for x in results)}) attributes {marks} {{"
        self._functions.append("\n".join([head, *lines, f"}} loc({self.place})"]))
        return Function(symbol, tuple(x.type for x in values), tuple(x.type for x in results))

    def call(self, function: Function, arguments: Sequence[Value]) -> list[Value]:
        return self.op("func.call", arguments, function.results, callee=function)
