# RUN: %python %s
"""Measures the error of every function against libm's in `long double`.

With `--table [functions]`, prints the largest errors from more samples.
"""

import ctypes
import ctypes.util
import sys
import timeit
from pathlib import Path

import numpy as np
from Inputs.maps import DTYPES, Compiled, Map, get_targets, load_library, pointers, same_bits

# The largest error of each inline function, in units in the last place, and its busiest range.
INLINE = {
    "exp": (1.2, 10),
    "expm1": (2.2, 10),
    "log": (1.5, 10),
    "log1p": (2.8, 10),
    "log2": (2.5, 10),
    "pow": (2.0, 4),
    "tanh": (2.8, 4),
    "erf": (2.5, 3),
    "erfc": (4.5, 3),
    "sin": (2.5, 10),
    "cos": (2.5, 10),
    "tan": (3.0, 10),
    "asin": (2.5, 1),
    "acos": (2.0, 1),
    "atan": (2.0, 10),
    "atan2": (2.5, 4),
    "exp2": (1.2, 10),
    "log10": (0.6, 10),
    "cbrt": (0.6, 10),
    "sinh": (2.8, 4),
    "cosh": (2.0, 4),
    "asinh": (2.5, 10),
    "acosh": (2.5, 1),
    "atanh": (2.8, 1),
    "fmod": (0, 10),
}
# glibc's libm stays below this.
LIBRARY_BOUND = 5
HUGE_ANGLES = {"f32": 2**16, "f64": 2**32}
BINARY = {"pow": "math.powf", "atan2": "math.atan2", "fmod": "arith.remf"}
FUNCTIONS = [*(INLINE | BINARY)]

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
REFERENCE = load_library([Path(__file__).parent / "Inputs" / "reference.c"])


def reference(name, operands):
    arrays = [x.astype(np.longdouble) for x in [*operands, operands[0]]]
    apply = REFERENCE.applyBinary if name in BINARY else REFERENCE.applyUnary
    apply(getattr(LIBM, name + "l"), *pointers(arrays), ctypes.c_long(len(arrays[0])))
    return arrays[-1]


def get_map(name, element, lanes):
    if name in BINARY:
        return Map(f"%r = {BINARY[name]} %x0, %x1 : <{element}>", (element,) * 2, element, lanes)
    return Map(f"%r = math.{name} %x0 : <{element}>", (element,), element, lanes)


def sample(name, element, count):
    """Special values, points where a method changes, every binade, and ever wider intervals."""
    dtype, rng = DTYPES[element], np.random.default_rng(0)
    info = np.finfo(dtype)
    ends = np.array([info.smallest_subnormal, info.smallest_normal, info.max], np.longdouble)
    special = np.array([0, 0.5, 1, 2, 3, np.inf, np.nan, *ends], dtype)
    special = np.concatenate([special, -special])
    edges = [0.25, 0.5, 0.75, 1, 1.5, 4, 6, 10, 20, 40, 2**16, 2**32, *ends[:2], *np.log(ends)]
    edges += [*np.sqrt(-np.log(ends[:2])), np.log(ends[0] / 2), np.log(2) / 2]
    near = np.outer(edges, 1 + np.arange(-8, 9) * np.longdouble(info.eps)).ravel()
    zeros = np.round(2 ** rng.uniform(0, 34, count)) * np.arctan(np.longdouble(1)) * 2
    wide = [rng.uniform(-limit, limit, count) for limit in (0.5, 1, 2, 6, 28, 105, 750, 7e4)]
    patterns = np.frombuffer(rng.bytes(count * info.bits // 8), dtype)
    x = np.concatenate([near, -near, zeros, *wide, patterns]).astype(dtype)
    if name not in BINARY:
        return [np.concatenate([special, x])]
    pairs = np.meshgrid(special, special)
    y = np.where(rng.random(len(x)) < 0.2, np.round(rng.permutation(x)), rng.permutation(x))
    if name == "pow":  # Half of the results spread over the whole range.
        y[::2] = rng.uniform(*np.log(ends[::2]).astype(float), len(y[::2])) / np.log(abs(x[::2]))
        x[::4] = abs(x[::4])
    if name == "fmod":  # Half of the quotients are all but whole, and may round up.
        x[::2] = y[::2] * np.round(2 ** rng.uniform(0, info.nmant + 2, len(y[::2])))
    return [np.concatenate([pairs[0].ravel(), x]), np.concatenate([pairs[1].ravel(), y])]


def measure(got, exact):
    """The errors in ULP. A wrong NaN or sign is infinitely wrong."""
    info = np.finfo(got.dtype)
    beyond = np.ldexp(np.longdouble(1), info.maxexp)
    clipped = np.clip(exact, -beyond, beyond)
    binade = np.frexp(np.clip(np.abs(exact), info.smallest_normal, info.max))[1]
    unit = np.ldexp(np.longdouble(info.eps), binade - 1)
    error = np.abs(np.clip(got.astype(np.longdouble), -beyond, beyond) - clipped) / unit
    is_exact = (exact == 0) | ~np.isfinite(exact)
    error[is_exact | np.isnan(got) | (np.signbit(got) != np.signbit(exact))] = np.inf
    error[same_bits(got, exact)] = 0
    return error


def get_lanes(target, element):
    return target.bits // np.finfo(DTYPES[element]).bits


def compile_all(target):
    maps = [get_map(f, e, get_lanes(target, e)) for f in FUNCTIONS for e in ("f32", "f64")]
    maps += [get_map(f, e, 0) for f in INLINE for e in ("f32", "f64")]
    return Compiled(maps, target)


def check(name, element, count, programs):
    """Gives the largest error on each target."""
    operands = sample(name, element, count)
    exact = reference(name, operands)
    largest, inline = [], []
    for target, program in programs.items():
        got = program.apply(get_map(name, element, get_lanes(target, element)), *operands)
        is_inline = name in INLINE and target.name not in ("sse2", "libm")
        errors = measure(got, exact)
        bounds = np.full(len(got), INLINE[name][0] if is_inline else LIBRARY_BOUND)
        is_huge = (name in ("sin", "cos", "tan")) & (np.abs(operands[0]) > HUGE_ANGLES[element])
        bounds[is_huge] = LIBRARY_BOUND
        at = np.argmax(errors - bounds)
        if not errors[at] <= bounds[at]:
            FAILURES.append(
                f"{target.name}: {element} {name}{[x[at] for x in operands]} is {got[at]},"
                f" not {exact[at]} ({errors[at]:.2f} ULP)"
            )
        largest.append(float(errors.max()))
        if is_inline:
            inline += [got, program.apply(get_map(name, element, 0), *operands)]
    if not all((same_bits(got, inline[0]) | is_huge).all() for got in inline):
        FAILURES.append(f"{element} {name} depends on the vector's width")
    return largest


def time_element(name, element, target, program):
    """Nanoseconds for one element of arrays that stay in the cache."""
    count, limit = 16384, INLINE.get(name, (0, 1))[1]
    low = 0.01 if name.startswith("log") or name in BINARY else -limit
    x = np.random.default_rng(0).uniform(low, limit, (2, count)) + 2 * (name == "acosh")
    each = get_map(name, element, get_lanes(target, element))
    run, _ = program.bind(each, *x[: len(each.operands)])
    idle, _ = program.bind(each, *x[: len(each.operands), :1])
    busy, empty = (min(timeit.repeat(f, number=2, repeat=100)) for f in (run, idle))
    return (busy - empty) / 2 / count * 1e9


FAILURES = []
np.seterr(all="ignore")
PROGRAMS = {target: compile_all(target) for target in get_targets()}
IS_TABLE = "--table" in sys.argv
for ELEMENT in "f32", "f64":
    if IS_TABLE:
        NAMES = [target.name for target in PROGRAMS]
        HEADS = [f"{unit} {name}" for unit in ("ULP", "ns") for name in NAMES]
        print(f"\n| {ELEMENT} |", " | ".join(HEADS), "|\n|---|" + "--:|" * len(HEADS))
    for NAME in sys.argv[2:] or FUNCTIONS:
        COUNT = (300_000 if NAME in INLINE else 20_000) if IS_TABLE else 1500
        CELLS = [f"{error:.1f}" for error in check(NAME, ELEMENT, COUNT, PROGRAMS)]
        if IS_TABLE:
            CELLS += [f"{time_element(NAME, ELEMENT, *each):.2f}" for each in PROGRAMS.items()]
            print(f"| `{NAME}` |", " | ".join(CELLS), "|", flush=True)
    for TARGET, PROGRAM in PROGRAMS.items():
        N = np.arange(10, dtype=DTYPES[ELEMENT])
        for NAME, X, EXACT in ("log10", 10**N, N), ("exp2", N, 2**N), ("cbrt", N**3, N):
            GOT = PROGRAM.apply(get_map(NAME, ELEMENT, 0), X)
            if TARGET.name not in ("sse2", "libm") and (GOT != EXACT).any():
                FAILURES.append(f"{TARGET.name}: {ELEMENT} {NAME}({X}) is not exact: {GOT}")
assert not FAILURES, "\n".join(FAILURES)
