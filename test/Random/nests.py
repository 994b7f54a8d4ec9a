# RUN: %python %s --count 15
"""Random affine loop nests on buffers, against the same loops in Python.

The indices are drawn from few forms, so that accesses often meet. That tests which nests may become linalg.
"""

import argparse
import itertools
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from buffer_kernels import check_kernel

# A loop's index is at most 3, and `n` is 4, so every access is in range.
ARGUMENTS = {"a": "memref<7x7xf64>", "b": "memref<?x?xf64>", "c": "memref<7xf64>", "d": "memref<?xf64>", "s": "memref<f64>"}
SHAPES = [(7, 7), (7, 7), (7,), (7,), (), 4]
TYPES = ARGUMENTS | {"row": "memref<7xf64, strided<[1], offset: 7>>", "local": "memref<f64>"}
RANKS = {"a": 2, "b": 2, "c": 1, "d": 1, "s": 0, "row": 1, "local": 0}
INDICES = ["{i}"] * 12 + ["{i} + 1", "{i} + 2", "3 - {i}", "{i} * 2", "{i} + {j}", "{i} - {j} + 3", "{i} floordiv 2", "{i} mod 2", "0", "1"]
CONDITIONS = ["{i} - {j} >= 0", "{i} - {j} - 1 >= 0", "{i} - {j} == 0", "{i} - 1 >= 0", "{i} mod 2 == 0"]


def in_python(expression):
    return expression.replace("%", "").replace("floordiv", "//").replace("mod", "%")


class Kernel:
    """Writes each line in MLIR and in Python."""

    def __init__(self, seed):
        self.rng, self.numbers, self.depth = random.Random(seed), itertools.count(), 1
        self.mlir = ["CONSTANTS", f"%row = memref.subview %a[1, 0] [1, 7] [1, 1] : {TYPES['a']} to {TYPES['row']}",
                     "%local = memref.alloca() : memref<f64>", "affine.store %zero, %local[] : memref<f64>"]
        self.python = ["def kernel(a, b, c, d, s, n):", " row, local, zero = a[1], np.zeros((), complex), 0"]
        for _ in range(self.rng.randint(1, 2)):
            self.loop([], [])

    def emit(self, mlir, python=None):
        self.mlir.append(mlir)
        if python:
            self.python.append(" " * self.depth + python)

    def define(self, mlir, python):
        name = f"v{next(self.numbers)}"
        self.emit(f"%{name} = {mlir}", f"{name} = {python}")
        return name

    def place(self, loops):
        buffer = self.rng.choice([*TYPES, *"abcd"])
        forms = [self.rng.choice(INDICES) if loops else "0" for _ in range(RANKS[buffer])]
        names = [f"%{loop}" for loop in self.rng.sample(loops, len(loops))] or [""]
        indices = ", ".join(form.format(i=names[k % len(names)], j=self.rng.choice(names)) for k, form in enumerate(forms))
        return f"%{buffer}[{indices}] : {TYPES[buffer]}", f"{buffer}[{in_python(indices) or '()'}]"

    def load(self, place):
        return self.define(f"affine.load {place[0]}", place[1])

    def combine(self, sign, x, y):
        op = {"+": "addf", "-": "subf", "*": "mulf"}[sign]
        return self.define(f"arith.{op} %{x}, %{y} : f64", f"{x} {sign} {y}")

    def term(self, loops, values):
        """A value between -1 and 1."""
        x, y = (self.rng.choice(values) if values and self.rng.random() < 0.4 else self.load(self.place(loops)) for _ in "xy")
        product = self.combine("*", x, y)
        return self.define(f"math.sin %{product} : f64", f"np.sin({product})")

    def update(self, old, term):
        operands = self.rng.sample([old, term], 2) if self.rng.random() < 0.2 else [old, term]
        return self.combine(self.rng.choice("+++-*"), *operands)

    def store(self, loops, values):
        place, value = self.place(loops), self.term(loops, values)
        if self.rng.random() < 0.6:
            value = self.update(self.load(place), value)
        self.emit(f"affine.store %{value}, {place[0]}", f"{place[1]} = {value}")
        return value

    def branch(self, loops, values):
        condition = self.rng.choice(CONDITIONS).format(i=self.rng.choice(loops), j=self.rng.choice(loops))
        head = f"affine.if affine_set<({', '.join(loops)}) : ({condition})>(%{', %'.join(loops)}) {{"
        for opening in [(head, f"if {in_python(condition)}:"), ("} else {", "else:")][: self.rng.randint(1, 2)]:
            self.emit(*opening)
            self.depth += 1
            self.store(loops, values)
            self.depth -= 1
        self.emit("}")

    def loop(self, loops, values):
        """Returns the loop's result, if it has one."""
        index, total, carried = (f"{prefix}{next(self.numbers)}" for prefix in "itu")
        bounds = [("0", "0")] * 4 + [("1", "1")], [("4", "4"), ("3", "3"), ("%n", "n"), ("%n", "n")]
        if loops and self.rng.random() < 0.25:
            self.rng.choice(bounds)[:] = [(f"affine_map<(i) -> (i)>(%{loops[-1]})", loops[-1])]
        (start, first), (stop, end), step = *map(self.rng.choice, bounds), self.rng.choice([1] * 7 + [2])
        head, reduces = f"affine.for %{index} = {start} to {stop} step {step}", bool(loops) and self.rng.random() < 0.35
        if reduces:
            init = self.rng.choice(["zero", *values])
            self.emit("", f"{carried} = {init}")
            head = f"%{total} = {head} iter_args(%{carried} = %{init}) -> f64"
        self.emit(head + " {", f"for {index} in range({first}, {end}, {step}):")
        self.depth += 1
        loops, values = [*loops, index], values + [carried] * (reduces and self.rng.random() < 0.15)
        for _ in range(self.rng.choice([0, 0, 1] if reduces else [1, 1, 2])):
            kind = self.rng.random()
            if kind < 0.7 - 0.2 * len(loops) and len(loops) < 3:
                if result := self.loop(loops, values):
                    values = [*values, result]
                    self.store(loops, [result])
            elif kind < 0.85:
                values = values + [self.store(loops, values)] * (self.rng.random() < 0.3)
            else:
                self.branch(loops, values)
        if reduces:
            last = self.update(carried, self.term(loops, values))
            self.emit(f"affine.yield %{last} : f64", f"{carried} = {last}")
        self.depth -= 1
        self.emit("}", f"{total} = {carried}" if reduces else None)
        return total if reduces else None

    def get_source(self):
        arguments = "".join(f"%{name}: {written}, " for name, written in ARGUMENTS.items())
        return "\n".join([f"func.func private @kernel({arguments}%n: index) {{", *self.mlir, "return }"])


def attempt(seed):
    kernel, scope = Kernel(seed), {"np": np}
    exec("\n".join(kernel.python), scope)
    try:
        check_kernel(kernel.get_source(), SHAPES, scope["kernel"])
    except AssertionError as error:
        return f"seed {seed}: {error}\n{kernel.get_source()}"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--first", type=int, default=0)
parser.add_argument("--count", type=int, default=1)
options = parser.parse_args()
with ThreadPoolExecutor(2) as pool:
    failures = [report for report in pool.map(attempt, range(options.first, options.first + options.count)) if report]
sys.exit("\n".join(failures) or 0)
