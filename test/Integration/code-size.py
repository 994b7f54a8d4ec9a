# RUN: %python %s
"""LLVM takes time quadratic in a function's size, so no function may grow with the program."""

import re

import numpy as np
from harness import assert_all_close, expect, invoke

CONSTANTS = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%zero = arith.constant 0.0 : f64"


def sines(n):
    steps = "\n".join(f"%a{i + 1} = math.sin %a{i} : f64" for i in range(n))
    x, slope = 0.5, 1.0
    for _ in range(n):
        x, slope = np.sin(x), slope * np.cos(x)
    return f"func.func @f(%a0: f64) -> f64 {{\n{steps}\nreturn %a{n} : f64\n}}", [0.5], [x, slope]


def carried(n, loop):
    """Three trips, in each of which every value is multiplied by the next."""

    def each(form):
        return ", ".join(form.format(i) for i in range(n))

    starts = "\n".join(f"%k{i} = arith.constant {1 + i / 1024} : f64\n%x{i} = arith.mulf %x, %k{i} : f64" for i in range(n))
    steps = "\n".join(f"%t{i} = arith.mulf %s{i}, %s{(i + 1) % n} : f64" for i in range(n))
    if loop == "for":
        text = f"""%r:{n} = scf.for %i = %c0 to %n step %c1 iter_args({each("%s{0} = %x{0}")}) -> ({each("f64")}) {{
          {steps}
          scf.yield {each("%t{}")} : {each("f64")}
        }}"""
    else:
        types = f"{each('f64')}, index"
        text = f"""%r:{n + 1} = scf.while ({each("%b{0} = %x{0}")}, %j = %c0) : ({types}) -> ({types}) {{
          %more = arith.cmpi slt, %j, %n : index
          scf.condition(%more) {each("%b{}")}, %j : {types}
        }} do {{
        ^bb0({each("%s{}: f64")}, %i: index):
          {steps}
          %next = arith.addi %i, %c1 : index
          scf.yield {each("%t{}")}, %next : {types}
        }}"""
    factor = np.prod((1 + np.arange(4) / 1024) ** [1, 3, 3, 1])
    source = f"func.func @f(%x: f64, %n: index) -> f64 {{\n{CONSTANTS}\n{starts}\n{text}\nreturn %r#0 : f64\n}}"
    return source, [0.5, 3], [factor * 0.5**8, factor * 8 * 0.5**7]


for source, inputs, expected in sines(300), carried(250, "for"), carried(200, "while"):
    process, results = invoke(source, inputs, ["--grad", "--print-llvm"])
    assert_all_close(results, expected)
    longest = max(body.count("\n") for body in re.findall(r"^define .*?^}", process.stderr, re.M | re.S))
    assert longest < 6000, f"a function has {longest} lines"

source, inputs, expected = carried(40, "for")
expect(source, inputs, expected, flags=["--grad"])

# Each loop changes the extent. To analyze the inner one afresh for each guess would take 2^40 visits.
DEPTH, VECTOR = 40, "tensor<?xf64>"
loops = "\n".join(f"%r{i} = scf.for %i{i} = %c0 to %n step %c1 iter_args(%s{i + 1} = %s{i}) -> {VECTOR} {{" for i in range(DEPTH))
ends = "\n".join(f"scf.yield %r{i} : {VECTOR}\n}}" for i in range(DEPTH, 0, -1))
expect(
    f"""func.func @f(%s0: {VECTOR}, %n: index) -> {VECTOR} {{
      {CONSTANTS}
      {loops}
      %r{DEPTH} = autodiff.pad %s{DEPTH}, %zero, low = [1], high = [0] : {VECTOR}, f64
      {ends}
      return %r0 : {VECTOR}
    }}""",
    [np.ones(2), 1],
    [np.array([0.0, 1, 1])],
)
