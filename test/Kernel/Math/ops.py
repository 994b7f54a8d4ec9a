# RUN: %python %s
"""Runs the ops that are not approximations, the narrow types, and vectors of awkward widths."""

import numpy as np
from Inputs.maps import DTYPES, Compiled, Map, get_targets, same_bits

np.seterr(all="ignore")
X = np.array([0, 1e-40, 1e-6, 0.3, 1, 1.5, 2, 7.25, 1e4, 1e30, np.inf, np.nan])
X = np.concatenate([X, -X])
cases = []


def add(body, types, operands, function, ulps=0, widths=(0, 4)):
    """`function` gets floats in double precision. The last of `types` is the result's."""
    *inputs, result = types.split()
    operands = [np.asarray(x).astype(DTYPES[t]) for x, t in zip(operands, inputs, strict=True)]
    wide = [x.astype(float) if x.dtype.kind == "f" else x for x in operands]
    want = np.asarray(function(*wide)).astype(DTYPES[result])
    cases.extend((Map(body, (*inputs,), result, n), operands, want, ulps) for n in widths)


def integer_power(x, y):
    return [int(a) ** int(b % 2) * (abs(a) == 1) if b < 0 else int(a) ** int(b) for a, b in zip(x, y, strict=True)]


for t in "f16", "f32":
    least = np.finfo(DTYPES[t]).smallest_normal
    tests = {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite}
    tests["isnormal"] = lambda x, least=least: np.isfinite(x) & (np.abs(x) >= least)
    for name, test in tests.items():
        add(f"%b = math.{name} %x0 : <{t}>\n%r = arith.extui %b : <i1> to <i8>", f"{t} i8", [X], test)
    add(f"%r = math.rsqrt %x0 : <{t}>", f"{t} {t}", [X], lambda x: 1 / np.sqrt(x), 2)
    add(f"%r = math.clampf %x0 to [%x1, %x2] : <{t}>", f"{t} " * 4, [X, [-1] * 24, [2] * 24], np.clip)

for name, function in ("exp", np.exp), ("log1p", np.log1p), ("atan", np.arctan):
    add(f"%r = math.{name} %x0 : <f16>", "f16 f16", [X], function, 1)
for name, function in ("exp", np.exp), ("log", np.log), ("sin", np.sin), ("sinh", np.sinh):
    add(f"%r = math.{name} %x0 : <f64>", "f64 f64", [X], function, 4, (1, 3, 13, 16))
add("%r, %c = math.sincos %x0 : <f32>", "f32 f32", [X], np.sin, 4)
add("%s, %r = math.sincos %x0 : <f32>", "f32 f32", [X], np.cos, 4)

for y in 0, 1, 2, 3, 4, 0.5, -0.5, -1, -2, 1.5, 2.5, -1.5, 3.5:
    body = f"%y = arith.constant dense<{float(y)}> : <f32>\n%r = math.powf %x0, %y : <f32>"
    add(body, "f32 f32", [X], lambda x, y=y: np.power(x, np.full_like(x, y)), 3, [4])

bases, powers = (grid.ravel() for grid in np.meshgrid(X, [0, 1, -1, 2, -3, 7, 2**53 + 1]))
exact = lambda x, n: np.where(n % 2, np.copysign(np.abs(x) ** n, x), np.abs(x) ** n)
add("%r = math.fpowi %x0, %x1 : <f32>, <i64>", "f32 i64 f32", [bases, powers], exact, 1)
bases, powers = (grid.ravel() for grid in np.meshgrid([-3, -1, 1, 2], [-3, -2, 0, 1, 2, 5, 19]))
add("%r = math.ipowi %x0, %x1 : <i32>", "i32 i32 i32", [bases, powers], integer_power)

for target in get_targets():
    program = Compiled([each for each, *_ in cases], target)
    for each, operands, want, ulps in cases:
        got = program.apply(each, *operands)
        good = same_bits(got, want)
        if ulps:
            good |= (want != 0) & (np.abs(got - want) <= ulps * np.spacing(np.abs(want)))
        assert good.all(), f"{target.name}: {each} gives {got[~good]}, not {want[~good]}"
