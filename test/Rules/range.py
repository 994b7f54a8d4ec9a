# RUN: %python %s
"""Sweeps the rule of each elementwise op against mpmath, over the range of each type and of the cotangent.

A gradient that fits its type must be accurate, one that is too large must be infinite, and one that
is too small must be tiny. An argument gives the number of points for each op and type.
"""

import sys
from dataclasses import dataclass

import mpmath as mp
import numpy as np
from floats import FORMATS
from harness import run

mp.mp.prec = 200
COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 60
# The error allowed, in units of the precision that a rule computes in, beside one rounding of its result.
ULPS = 8


@dataclass
class Case:
    """`slopes` takes the operands, and gives the derivative in each. `domains` draw the operands."""

    ops: str
    domains: list
    slopes: callable
    # Whether the error may grow as the slope's sensitivity to its operands does.
    conditioned: bool = False
    types: tuple = tuple(FORMATS)


def anywhere(rng, form):
    """Evenly in the exponent, subnormal numbers included, and more often near 1."""
    low, high = (form.least_exponent, form.most_exponent + 0.99) if rng.random() < 0.7 else (-6, 6)
    return rng.choice([-1, 1]) * 2.0 ** rng.uniform(low, high)


def positive(rng, form):
    return abs(anywhere(rng, form))


def within(low, high):
    return lambda rng, form: rng.uniform(low, high) * (1 if rng.random() < 0.7 else 2.0 ** rng.uniform(-30, 0))


def growing(power):
    """As far out as exp(x^power) times some cotangent fits."""
    return lambda rng, form: within(-1, 1)(rng, form) * (1.35 * form.most_exponent) ** (1 / power)


def inside_unit(rng, form):
    return rng.choice([-1, 1]) * rng.choice([1 - form.eps * 2.0 ** rng.uniform(0, 6), 2.0 ** rng.uniform(form.least_exponent, -0.1)])


def above_one(rng, form):
    return 1 + 2 * form.eps + positive(rng, form) / 2


def gaussian(x):
    return 2 / mp.sqrt(mp.pi) * mp.exp(-x * x)


def logistic(x):
    return 1 / (1 + mp.exp(-x))


def exponent(rng, form):
    return rng.choice([within(-3, 3), within(-40, 40), lambda *_: rng.integers(-5, 6)])(rng, form)


BELOW_F64 = ("f16", "bf16", "f32")
CASES = [
    Case("autodiff.neg arith.negf", [anywhere], lambda x: [-1]),
    Case("autodiff.abs math.absf", [anywhere], lambda x: [mp.sign(x)]),
    Case("autodiff.relu", [anywhere], lambda x: [int(x > 0)]),
    Case("autodiff.square", [anywhere], lambda x: [2 * x]),
    Case("autodiff.reciprocal", [lambda rng, form: form.tiny + positive(rng, form)], lambda x: [-1 / x**2]),
    Case("autodiff.sqrt math.sqrt", [positive], lambda x: [0.5 / mp.sqrt(x)]),
    Case("autodiff.rsqrt math.rsqrt", [positive], lambda x: [-0.5 * x**-1.5]),
    Case("math.cbrt", [anywhere], lambda x: [1 / (3 * mp.cbrt(x * x))]),
    Case("autodiff.exp math.exp autodiff.expm1 math.expm1", [growing(1)], lambda x: [mp.exp(x)]),
    Case("math.exp2", [growing(1)], lambda x: [mp.ln2 * 2**x]),
    Case("autodiff.log math.log", [positive], lambda x: [1 / x]),
    Case("math.log2", [positive], lambda x: [1 / (x * mp.ln2)]),
    Case("math.log10", [positive], lambda x: [1 / (x * mp.ln10)]),
    Case("autodiff.log1p math.log1p", [positive], lambda x: [1 / (1 + x)]),
    Case("autodiff.sin math.sin", [anywhere], lambda x: [mp.cos(x)]),
    Case("autodiff.cos math.cos", [anywhere], lambda x: [-mp.sin(x)]),
    Case("autodiff.tan math.tan", [anywhere], lambda x: [mp.sec(x) ** 2]),
    Case("autodiff.asin math.asin", [inside_unit], lambda x: [1 / mp.sqrt(1 - x * x)]),
    Case("autodiff.acos math.acos", [inside_unit], lambda x: [-1 / mp.sqrt(1 - x * x)]),
    Case("autodiff.atan math.atan", [anywhere], lambda x: [1 / (1 + x * x)]),
    Case("autodiff.sinh math.sinh", [growing(1)], lambda x: [mp.cosh(x)]),
    Case("autodiff.cosh math.cosh", [growing(1)], lambda x: [mp.sinh(x)]),
    Case("autodiff.tanh math.tanh", [growing(1)], lambda x: [mp.sech(x) ** 2]),
    Case("autodiff.sech", [growing(1)], lambda x: [-mp.sech(x) * mp.tanh(x)]),
    Case("autodiff.asinh math.asinh", [anywhere], lambda x: [1 / mp.sqrt(1 + x * x)]),
    Case("autodiff.acosh math.acosh", [above_one], lambda x: [1 / mp.sqrt(x * x - 1)]),
    Case("autodiff.atanh math.atanh", [inside_unit], lambda x: [1 / (1 - x * x)]),
    Case("autodiff.half_sech", [lambda rng, form: 2 * growing(1)(rng, form)], lambda x: [-mp.sech(x / 2) * mp.tanh(x / 2) / 4]),
    Case("autodiff.sigmoid", [growing(1)], lambda x: [logistic(x) * logistic(-x)]),
    Case("autodiff.softplus", [growing(1)], lambda x: [logistic(x)]),
    Case("autodiff.gelu", [growing(2)], lambda x: [mp.ncdf(x) + x * mp.npdf(x)], conditioned=True),
    Case("autodiff.erf math.erf", [growing(2)], lambda x: [gaussian(x)], conditioned=True),
    Case("autodiff.erfc math.erfc", [growing(2)], lambda x: [-gaussian(x)], conditioned=True),
    Case("autodiff.logit", [lambda rng, form: abs(inside_unit(rng, form))], lambda x: [1 / (x * (1 - x))]),
    Case("autodiff.add arith.addf", [anywhere] * 2, lambda x, y: [1, 1]),
    Case("autodiff.sub arith.subf", [anywhere] * 2, lambda x, y: [1, -1]),
    Case("autodiff.mul arith.mulf autodiff.mul_no_nan", [anywhere] * 2, lambda x, y: [y, x]),
    Case("autodiff.div arith.divf autodiff.div_no_nan", [anywhere] * 2, lambda x, y: [1 / y, -x / y**2]),
    Case("autodiff.pow math.powf", [positive, exponent], lambda x, y: [y * x ** (y - 1), x**y * mp.log(x)]),
    Case("autodiff.pow", [anywhere, lambda rng, form: rng.integers(-9, 10)], lambda x, y: [y * x ** (y - 1), None]),
    Case("autodiff.atan2 math.atan2", [anywhere] * 2, lambda y, x: [x / (x * x + y * y), -y / (x * x + y * y)]),
    Case("autodiff.hypot", [anywhere] * 2, lambda x, y: [x / mp.hypot(x, y), y / mp.hypot(x, y)]),
    Case("autodiff.xlogy", [anywhere, positive], lambda x, y: [mp.log(y), x / y]),
    Case("autodiff.logaddexp", [growing(1)] * 2, lambda x, y: [logistic(x - y), logistic(y - x)], conditioned=True),
    Case("autodiff.maximum autodiff.fmax arith.maximumf arith.maxnumf", [positive, within(-2, -1)], lambda x, y: [1, 0]),
    Case("autodiff.minimum autodiff.fmin arith.minimumf arith.minnumf", [positive, within(-2, -1)], lambda x, y: [0, 1]),
    Case("math.fma", [anywhere] * 3, lambda x, y, z: [y, x, 1]),
    Case("autodiff.lerp", [anywhere] * 3, lambda x, y, w: [1 - w, w, y - x]),
    Case("autodiff.addcmul", [anywhere] * 4, lambda x, a, b, v: [1, v * b, v * a, a * b]),
    Case("autodiff.addcdiv", [anywhere] * 4, lambda x, a, b, v: [1, v / b, -v * a / b**2, a / b]),
    Case("autodiff.ratio", [anywhere] * 3, lambda x, y, z: [y * z, x * z, x * y]),
    # These take their derivatives in f64, whose own range and digits tools/accuracy.py measures.
    Case("autodiff.lgamma", [positive], lambda x: [mp.digamma(x)], types=BELOW_F64),
    Case("autodiff.digamma", [positive], lambda x: [mp.polygamma(1, x)], types=BELOW_F64),
    Case("autodiff.erfinv", [inside_unit], lambda x: [1 / gaussian(mp.erfinv(x))], types=BELOW_F64),
    Case("autodiff.bessel_i0", [growing(1)], lambda x: [mp.besseli(1, x)], types=BELOW_F64),
    Case("autodiff.bessel_i1", [growing(1)], lambda x: [mp.besseli(1, x, derivative=1)], types=BELOW_F64),
    Case("autodiff.bessel_j0", [within(-50, 50)], lambda x: [-mp.besselj(1, x)], types=BELOW_F64),
    Case("autodiff.bessel_j1", [within(-50, 50)], lambda x: [mp.besselj(1, x, derivative=1)], types=BELOW_F64),
]


def draw_cotangent(rng, form, slopes):
    """Mostly one with which some gradient fits, wherever in the range that is."""
    slope = abs(rng.choice([mp.mpf(s) for s in slopes if s] or [mp.mpf(1)]))
    shift = float(mp.log(slope, 2))
    low, high = form.least_normal_exponent, form.most_exponent
    if rng.random() < 0.8 and abs(shift) < high - low:
        low, high = max(low, low - shift), min(high, high - shift)
    return rng.choice([-1, 1]) * 2.0 ** rng.uniform(low, high)


@dataclass
class Point:
    operands: list
    cotangent: float
    gradients: list
    tolerances: list


def draw_point(rng, form, case):
    operands = [float(form.round(domain(rng, form))) for domain in case.domains]
    if 0 in operands[:1] or (0 in operands and "pow" not in case.ops):
        return draw_point(rng, form, case)
    slopes = case.slopes(*map(mp.mpf, operands))
    cotangent = float(form.round(draw_cotangent(rng, form, slopes)))
    eps = ULPS * min(form.eps, FORMATS["f32"].eps)
    errors = [0 if s is None else (eps + form.eps) * abs(s) for s in slopes]
    for i in range(len(operands) if case.conditioned else 0):
        moved = case.slopes(*(mp.mpf(x) * (1 + eps / 4 * (i == j)) for j, x in enumerate(operands)))
        errors = [e + abs(m - s) for e, m, s in zip(errors, moved, slopes, strict=True)]
    return Point(operands, cotangent, [s if s is None else s * mp.mpf(cotangent) for s in slopes], [e * abs(cotangent) for e in errors])


def is_right(form, got, want, tolerance):
    if np.isinf(got):
        return abs(want) + tolerance >= form.largest and (got > 0) == (want > 0)
    # A subnormal gradient may have been rounded once for each factor.
    return abs(mp.mpf(float(got)) - want) <= tolerance + ULPS * 2.0**form.least_exponent


def write_module(name, sweeps, strong_zero):
    t, text, declared, calls, results = f"tensor<{COUNT}x{name}>", "", [], "", []
    for k, (op, case, _) in enumerate(sweeps):
        count = len(case.domains)
        own, given = [f"%x{i}" for i in range(count)], [f"%x{k}_{i}" for i in range(count + 1)]
        text += f"""func.func private @f{k}({", ".join(f"{x}: {t}" for x in own)}) -> {t} {{
  %y = {op} {", ".join(own)} : {t}
  return %y : {t}
}}\n"""
        types = ", ".join([t] * (count + 1))
        flag = ", strong_zero" * strong_zero
        calls += f"  %r{k}:{count + 1} = autodiff.vjp @f{k}({', '.join(given)}), wrt = {list(range(count))}{flag} : ({types}) -> ({types})\n"
        declared += [f"{x}: {t}" for x in given]
        results += [f"%r{k}#{i + 1}" for i in range(count)]
    types = ", ".join([t] * len(results))
    return f"{text}func.func @main({', '.join(declared)}) -> ({types}) {{\n{calls}  return {', '.join(results)} : {types}\n}}"


def find_faults(name, form):
    rng, sweeps = np.random.default_rng(0), []
    for case in CASES:
        if name in case.types:
            points = [draw_point(rng, form, case) for _ in range(COUNT)]
            sweeps += [(op, case, points) for op in case.ops.split()]
    inputs = [np.array(column, form.dtype) for *_, points in sweeps for column in zip(*([*p.operands, p.cotangent] for p in points), strict=True)]
    for strong_zero in [False, True] if name == "f32" else [False]:
        for configuration, results in run(write_module(name, sweeps, strong_zero), inputs).items():
            remaining = iter(results)
            for op, case, points in sweeps:
                for i in range(len(case.domains)):
                    for got, point in zip(next(remaining), points, strict=True):
                        want = point.gradients[i]
                        if want is not None and not is_right(form, got, want, point.tolerances[i]):
                            where = f"{configuration}{', strong_zero' * strong_zero}: {op} in {name}"
                            yield f"{where} at {point.operands} with {point.cotangent}: gradient {i} is {got}, not {mp.nstr(want, 17)}"


faults = [fault for name, form in FORMATS.items() for fault in find_faults(name, form)]
assert not faults, "\n".join([f"{len(faults)} faults", *faults])
