"""A `linalg.generic` on sparse tensors, as text and as an interpreter that visits every point.

The interpreter is the reference. It knows nothing of patterns: a missing value is None.
"""

import itertools
import math
import struct
from dataclasses import dataclass

import numpy as np
from formats import encoding

# Finite differences need comparisons to be decided by this much.
MARGIN = 0.01


class NearKink(Exception):
    """A comparison is too close for finite differences."""


def less(x, y):
    """Constants are Python's floats, and may tie. What depends on an input is NumPy's."""
    if (type(x) is not float or type(y) is not float) and abs(x - y) < less.margin:
        raise NearKink
    return x < y


less.margin = 0


def constant(name, value):
    return f"{name} = arith.constant 0x{struct.pack('>d', value).hex()} : f64"


@dataclass(frozen=True)
class Region:
    """`text` makes `%r` of `%p` and `%q`. `function` takes the point's first index, then those."""

    text: str
    function: object

    def emit(self, count):
        arguments = ", ".join(["%p: f64", "%q: f64"][:count])
        label = f"^bb0({arguments}):" if count else ""
        kind = "i1" if self.text.splitlines()[-1].startswith("%r = arith.cmp") else "f64"
        return f"{{\n{label}\n{self.text}\nsparse_tensor.yield %r : {kind}\n}}"


def simple(name, function):
    return Region(f"%r = arith.{name} %p, %q : f64", lambda _, p, q: function(p, q))


ADD = simple("addf", lambda p, q: p + q)
SUBTRACT = simple("subf", lambda p, q: p - q)
MULTIPLY = simple("mulf", lambda p, q: p * q)
MAXIMUM = simple("maximumf", lambda p, q: q if less(p, q) else p)
MINIMUM = simple("minimumf", lambda p, q: q if less(q, p) else p)
MAXNUM = simple("maxnumf", lambda p, q: q if less(p, q) else p)
LESSER = Region(
    "%t = arith.cmpf olt, %p, %q : f64\n%r = arith.select %t, %p, %q : f64", lambda _, p, q: p if less(p, q) else q
)
# This one is neither commutative nor associative.
HORNER = Region("%t = arith.mulf %p, %half : f64\n%r = arith.addf %t, %q : f64", lambda _, p, q: p * 0.5 + q)
EITHER = Region(
    "%s = arith.addf %p, %q : f64\n%t = arith.mulf %p, %q : f64\n%r = arith.subf %s, %t : f64",
    lambda _, p, q: p + q - p * q,
)
COSINE = Region("%r = math.cos %p : f64", lambda _, p: np.cos(p))
SHIFT = Region("%r = arith.addf %p, %half : f64", lambda _, p: p + 0.5)
SQUARE = Region("%r = arith.mulf %p, %p : f64", lambda _, p: p * p)
BY_INDEX = Region(
    "%s = arith.index_cast %index : index to i64\n%t = arith.sitofp %s : i64 to f64\n%r = arith.subf %p, %t : f64",
    lambda i, p: p - i,
)
IDENTITY = Region("", lambda _, p: p)
ABOVE = Region("%r = arith.cmpf ogt, %p, %half : f64", lambda _, p: less(0.5, p))
BELOW = Region("%r = arith.cmpf olt, %p, %half : f64", lambda _, p: less(p, 0.5))
LATER = Region("%r = arith.cmpi ne, %index, %first : index", lambda i, _: i != 0)


def _apply(region, index, *arguments):
    return None if region is None else region.function(index, *arguments)


def _emit(region, count):
    return "identity" if region is IDENTITY else "{}" if region is None else region.emit(count)


@dataclass(frozen=True)
class Element:
    operand: int

    def evaluate(self, _, elements):
        return elements[self.operand]

    def emit(self, _):
        return f"%e{self.operand}"


@dataclass(frozen=True)
class Ordinary:
    """`mulf`, `addf` or `subf` of `x` and `y`, or `sin` of `x`."""

    name: str
    x: object
    y: object = None

    def evaluate(self, index, elements):
        x = self.x.evaluate(index, elements)
        if self.name == "sin":
            return None if x is None else np.sin(x)
        y = self.y.evaluate(index, elements)
        if self.name == "mulf":
            return None if x is None or y is None else x * y
        if y is None:
            return x
        return (0.0 if x is None else x) + (y if self.name == "addf" else -y)

    def emit(self, define):
        if self.name == "sin":
            return define(f"math.sin {self.x.emit(define)} : f64")
        return define(f"arith.{self.name} {self.x.emit(define)}, {self.y.emit(define)} : f64")


@dataclass(frozen=True)
class Unary:
    x: object
    present: Region | None
    # Whether a missing value becomes 0.5.
    absent: bool = False

    def evaluate(self, index, elements):
        x = self.x.evaluate(index, elements)
        if x is None:
            return 0.5 if self.absent else None
        return _apply(self.present, index, x)

    def emit(self, define):
        absent = "{\nsparse_tensor.yield %half : f64\n}" if self.absent else "{}"
        x = self.x.emit(define)
        return define(f"sparse_tensor.unary {x} : f64 to f64 present = {_emit(self.present, 1)} absent = {absent}")


@dataclass(frozen=True)
class Binary:
    x: object
    y: object
    overlap: Region | None
    left: Region | None = None
    right: Region | None = None

    def evaluate(self, index, elements):
        x, y = self.x.evaluate(index, elements), self.y.evaluate(index, elements)
        if y is None:
            return None if x is None else _apply(self.left, index, x)
        return _apply(self.right, index, y) if x is None else _apply(self.overlap, index, x, y)

    def emit(self, define):
        return define(
            f"sparse_tensor.binary {self.x.emit(define)}, {self.y.emit(define)} : f64, f64 to f64"
            f" overlap = {_emit(self.overlap, 2)} left = {_emit(self.left, 1)} right = {_emit(self.right, 1)}"
        )


@dataclass(frozen=True)
class Select:
    x: object
    test: Region

    def evaluate(self, index, elements):
        x = self.x.evaluate(index, elements)
        return x if x is not None and self.test.function(index, x) else None

    def emit(self, define):
        return define(f"sparse_tensor.select {self.x.emit(define)} : f64 {self.test.emit(1)}")


@dataclass(frozen=True)
class Format:
    """Each level is `d`ense, `c`ompressed or, after a compressed one, a `s`ingleton."""

    levels: str
    axes: tuple

    @property
    def sparse_axes(self):
        return self.axes[: len(self.levels.rstrip("d"))]

    def type(self, shape):
        dense = "".join(f"{n}x" for n in shape) + "f64"
        if not self.sparse_axes:
            return f"tensor<{dense}>"
        kinds = {"d": "dense", "s": "singleton", "c": "compressed(nonunique)" if "s" in self.levels else "compressed"}
        levels = ", ".join(f"a{axis} : {kinds[level]}" for axis, level in zip(self.axes, self.levels, strict=True))
        return f"tensor<{dense}, {encoding(levels, ', '.join(f'a{axis}' for axis in sorted(self.axes)))}>"

    def complete(self, places, shape):
        """All the places of the entries that `places` lie in, in the order of storage."""
        entries = {tuple(place[axis] for axis in self.sparse_axes) for place in places}
        stored = [
            place
            for place in np.ndindex(*shape)
            if not self.sparse_axes or tuple(place[axis] for axis in self.sparse_axes) in entries
        ]
        return sorted(stored, key=lambda place: [place[axis] for axis in self.axes])

    def arrays(self, places, shape):
        """The positions and coordinates that `sparse_tensor.assemble` takes."""
        paths = [tuple(place[axis] for axis in self.axes) for place in places]
        if "s" in self.levels:
            return [[0, len(paths)], [list(path) for path in paths]]
        arrays, parents = [], [()]
        for depth, (axis, level) in enumerate(zip(self.axes, self.levels, strict=True)):
            if level == "d":
                parents = [(*parent, i) for parent in parents for i in range(shape[axis])]
                continue
            children = [sorted({path[: depth + 1] for path in paths if path[:depth] == parent}) for parent in parents]
            parents = [child for siblings in children for child in siblings]
            arrays += [[0, *itertools.accumulate(map(len, children))], [parent[-1] for parent in parents]]
        return arrays


def dense_format(rank):
    return Format("d" * rank, tuple(range(rank)))


def _emit_finite(dense, start):
    """Makes `%result` of `%whole`, with 0 for an infinite identity, which would swamp finite differences."""
    if math.isfinite(start):
        return [f"%result = tensor.cast %whole : {dense} to {dense}"]
    return [
        f"%result = linalg.map ins(%whole : {dense}) outs(%whole : {dense}) (%x: f64, %unused: f64) {{",
        constant("%zero", 0.0),
        "%untouched = arith.cmpf oeq, %x, %start : f64",
        "%finite = arith.select %untouched, %zero, %x : f64",
        "linalg.yield %finite : f64\n}",
    ]


@dataclass
class Kernel:
    """`@f` takes each input's stored values. It gives the output and the number of its values."""

    # As an einsum's.
    maps: str
    extents: dict
    # Of each input, and then of the output.
    formats: list
    # Each input's stored places, in the order of storage.
    places: list
    term: object
    # The region and identity of a `sparse_tensor.reduce`, if there is one.
    reduction: tuple | None = None
    dynamic: bool = False

    @property
    def operands(self):
        return self.maps.replace("->", ",").split(",")

    @property
    def loops(self):
        return sorted(self.extents)

    @property
    def start(self):
        return self.reduction[1] if self.reduction else 0.0

    def shape(self, operand):
        return tuple(self.extents[loop] for loop in self.operands[operand])

    def evaluate(self, *values):
        stored = [dict(zip(places, own, strict=True)) for places, own in zip(self.places, values, strict=True)]
        output, start = {}, self.start
        for point in np.ndindex(*map(self.extents.get, self.loops)):
            *places, place = (tuple(point[self.loops.index(loop)] for loop in own) for own in self.operands)
            value = self.term.evaluate(point[0], [own.get(at) for own, at in zip(stored, places, strict=True)])
            if value is not None:
                output[place] = (self.reduction[0] if self.reduction else ADD).function(
                    point[0], output.get(place, start), value
                )
        is_dense = not self.formats[-1].sparse_axes
        result = np.full(self.shape(-1), start if is_dense and math.isfinite(start) else 0.0)
        for place, value in output.items():
            result[place] = value
        return result, np.asarray(len(self.formats[-1].complete(output, self.shape(-1))))

    def check_margins(self, values):
        less.margin = MARGIN
        try:
            self.evaluate(*values)
        finally:
            less.margin = 0

    def _type(self, operand):
        return self.formats[operand].type(["?" if self.dynamic else n for n in self.shape(operand)])

    def _emit_input(self, i):
        form, shape, values = self.formats[i], self.shape(i), f"tensor<{len(self.places[i])}xf64>"
        static = form.type(shape)
        if not form.sparse_axes:
            yield f"%shape{i} = arith.constant dense<{list(shape)}> : tensor<{len(shape)}xindex>"
            yield f"%s{i} = tensor.reshape %v{i}(%shape{i}) : ({values}, tensor<{len(shape)}xindex>) -> {static}"
            yield f"%in{i} = tensor.cast %s{i} : {static} to {self._type(i)}"
            return
        arrays = {f"%l{i}_{n}": array for n, array in enumerate(form.arrays(self.places[i], shape))}
        types = [f"tensor<{'x'.join(map(str, np.shape(array)))}xindex>" for array in arrays.values()]
        for (name, array), of_array in zip(arrays.items(), types, strict=True):
            yield f"{name} = arith.constant dense<{array}> : {of_array}"
        yield f"%s{i} = sparse_tensor.assemble ({', '.join(arrays)}), %v{i} : ({', '.join(types)}), {values} to {static}"
        yield f"%in{i} = sparse_tensor.convert %s{i} : {static} to {self._type(i)}"

    def _emit_generic(self):
        lines = []

        def define(text):
            lines.append(f"%b{len(lines)} = {text}")
            return f"%b{len(lines) - 1}"

        value = self.term.emit(define)
        if self.reduction:
            value = define(f"sparse_tensor.reduce %out, {value}, %start : f64 {self.reduction[0].emit(2)}")
        elif len(self.operands[-1]) < len(self.loops):
            value = define(f"arith.addf %out, {value} : f64")
        inputs = range(len(self.places))
        maps = ", ".join(f"affine_map<({', '.join(self.loops)}) -> ({', '.join(own)})>" for own in self.operands)
        kinds = ", ".join('"parallel"' if loop in self.operands[-1] else '"reduction"' for loop in self.loops)
        yield f"%g = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
        yield f"ins({', '.join(f'%in{i}' for i in inputs)} : {', '.join(map(self._type, inputs))})"
        yield f"outs(%init : {self._type(-1)}) {{"
        yield f"^bb0({''.join(f'%e{i}: f64, ' for i in inputs)}%out: f64):"
        yield "%index = linalg.index 0 : index"
        yield from lines
        yield f"linalg.yield {value} : f64\n}} -> {self._type(-1)}"

    def emit(self):
        shape, output = self.shape(-1), self._type(-1)
        dense = dense_format(len(shape)).type(shape)
        arguments = ", ".join(f"%v{i}: tensor<{len(places)}xf64>" for i, places in enumerate(self.places))
        lines = [
            f"func.func @f({arguments}) -> ({dense}, tensor<i64>) {{",
            constant("%half", 0.5),
            constant("%start", self.start),
            "%first = arith.constant 0 : index",
            *(f"%n{axis} = arith.constant {n} : index" for axis, n in enumerate(shape)),
            *(line for i in range(len(self.places)) for line in self._emit_input(i)),
        ]
        sizes = ", ".join(f"%n{axis}" for axis in range(len(shape)) if self.dynamic)
        if self.formats[-1].sparse_axes:
            lines += [
                f"%init = tensor.empty({sizes}) : {output}",
                *self._emit_generic(),
                f"%count = sparse_tensor.number_of_entries %g : {output}",
                f"%whole = sparse_tensor.convert %g : {output} to {output.partition(',')[0]}>",
                f"%result = tensor.cast %whole : {output.partition(',')[0]}> to {dense}",
            ]
        else:
            lines += [
                f"%empty = tensor.empty({sizes}) : {output}",
                f"%init = linalg.fill ins(%start : f64) outs(%empty : {output}) -> {output}",
                *self._emit_generic(),
                f"%count = arith.constant {math.prod(shape)} : index",
                f"%whole = tensor.cast %g : {output} to {dense}",
                *_emit_finite(dense, self.start),
            ]
        lines += [
            "%number = arith.index_cast %count : index to i64",
            "%stored = tensor.from_elements %number : tensor<i64>",
            f"return %result, %stored : {dense}, tensor<i64>\n}}",
        ]
        return "\n".join(lines)
